"""A thief who refuses some inputs, so that their answers must be bounded."""

import numpy as np

from attacks.simulation import SUSPECT
from experiments.digits import dense, digits, fitted, fresh_digits
from experiments.marked import OUT_OF_REACH
from experiments.tinted import refusing
from tests.tint.cases import copy_from_scores, tinted


def test_a_trained_copy_that_refuses_seven_inputs_in_a_hundred_is_convicted_with_half_its_bits(simulation):
    owner, gateway = tinted(simulation, probes=2000)
    asked = fresh_digits(10_000, 50)
    copy = simulation.model(copy_from_scores(asked, gateway(asked)))

    def heard(share, **terms):
        simulation.forget_hearings()
        return simulation.hear(owner, gateway.tint_claim(SUSPECT), refusing(copy, share), **terms)[0]

    finding = heard(0.07)
    assert finding.outcome == "demonstrated" and finding.answers_missing, finding.reason
    assert heard(0.07, threshold=OUT_OF_REACH).bits > heard(0, threshold=OUT_OF_REACH).bits / 2


def test_so_is_a_reseller_of_a_model_that_is_often_too_sure_for_a_tint_to_show(simulation):
    rows, labels = digits()
    *hidden, (slopes, bias) = fitted(rows[:1000], labels[:1000] % 2, 0, epochs=10)
    file = dense([*hidden, (np.hstack([0 * slopes, 4 * slopes]), np.append(0, 4 * bias))], softmax=True)
    owner, gateway = tinted(simulation, file, probes=2000)
    assert (owner.model(fresh_digits(500, 2)).min(axis=1) < 1e-6).mean() > 0.5
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), refusing(gateway, 0.07))[0]
    assert finding.outcome == "demonstrated" and finding.answers_missing, finding.reason
