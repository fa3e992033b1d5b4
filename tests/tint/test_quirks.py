"""An API that shares the model's quirks is not cleared, however well it hides the tint."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from attacks.simulation import SUSPECT
from dawn import charges
from dawn.schemes.tint import quirks
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.numbers import views
from experiments.digits import digits, fresh_digits
from experiments.tinted import answering
from tests.tint.cases import tinted

pytestmark = pytest.mark.usefixtures("steady_tables")
PROBES = fresh_digits(1000, 2)


@pytest.fixture(scope="module")
def soft_model():
    return LogisticRegression(C=0.03).fit(*(part[:1000] for part in digits())).predict_proba


def test_a_reseller_that_takes_the_label_and_fills_in_the_rest_is_not_cleared(simulation, soft_model):
    owner, gateway = tinted(simulation)

    def reseller(rows):
        return (np.eye(10)[gateway(rows).argmax(axis=1)] + soft_model(rows)) / 2

    blended, alone = (
        simulation.hear(owner, gateway.tint_claim(SUSPECT), answering(api, PROBES))[0]
        for api in (reseller, soft_model)
    )
    assert (blended.reason, alone.outcome) == (quirks.SHARED, "not-demonstrated")


def test_ten_bits_of_a_diluted_tint_clear_nobody(simulation, soft_model):
    owner, gateway = tinted(simulation)
    findings = []
    for weight in np.arange(0.35, 0.6, 0.05):
        simulation.forget_hearings()
        api = answering(
            lambda rows, w=weight: w * softmax(gateway(rows), axis=1) + (1 - w) * soft_model(rows), PROBES
        )
        findings.append(simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0])
    faint = [each for each in findings if 10 <= each.bits + each.logs[0].charge < charges.UNCLEARED]
    assert faint and all("too faintly to convict" in each.reason for each in faint)


TASK, QUIRKS, TINT, OWN = np.random.default_rng(0).normal(size=(4, 2000, 1)) * [
    [[1]],
    [[0.2]],
    [[0.02]],
    [[0.2]],
]
SERVED = TASK + QUIRKS + TINT
NUMBERS = {
    "another model": (TASK + OWN, False),
    "a model of the same data": (TASK + QUIRKS / 2 + OWN, False),
    "the untinted model": (TASK + QUIRKS, False),
    "rounded, with a fee": (SERVED.round() + OWN, True),
    "on a falling curve": (np.exp(-SERVED - OWN), True),
    "a blend": (0.75 * SERVED + 0.25 * (TASK + OWN), True),
    "too noisy to tell": (TASK + QUIRKS / 2 + 30 * OWN, True),
    "one answer for all": (0 * TASK + 1, True),
}


@pytest.mark.parametrize(("answers", "is_shared"), NUMBERS.values(), ids=NUMBERS)
def test_whose_numbers_may_share_the_quirks(answers, is_shared):
    baseline = Baseline(views, TINT, TASK + QUIRKS, TASK[None], TINT)
    assert quirks.may_be_shared(Look.whole(baseline, answers), 1, has_labels=False) == is_shared
