"""A thief who refuses some inputs, so that their answers must be bounded."""

from attacks.simulation import SUSPECT
from experiments.digits import fresh_digits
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
