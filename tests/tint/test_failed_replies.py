"""A failure that comes with status 200 is a missing answer, so a claimant gains nothing by causing it."""

import itertools

import numpy as np
import pytest

from attacks.simulation import SUSPECT, JsonApi
from dawn import charges
from dawn.outputs.answers import log_probabilities
from dawn.schemes.tint import NAME, serving
from dawn.schemes.tint.classes import views
from dawn.schemes.tint.tinter import Tinter
from experiments.digits import digit_model, parity_model, random_linear
from experiments.tint_parties import as_embedding, fitted_design, tinted_owner

pytestmark = pytest.mark.usefixtures("steady_tables")


@pytest.mark.parametrize(
    ("stand_in", "cause"),
    [
        (np.zeros(10), "all zeros"),
        ("busy", "none of the model's classes"),
        ("", "was empty"),
        (-1, "none of the model's classes"),
        (0, "was shorter"),
        (np.array([503.0, 5.0]), "was shorter"),
    ],
    ids=["zeros", "a word", "no word", "no class's number", "a bare 0", "a status and a wait"],
)
def test_a_claimant_who_makes_the_unlucky_probes_fail_convicts_nobody(simulation, stand_in, cause):
    (owner, gateway), design = (
        tinted_owner(simulation, digit_model(0), 4000),
        fitted_design(digit_model(0), 4000),
    )
    innocent = simulation.model(digit_model(1))
    own = log_probabilities(innocent(design.probes))
    baseline = Tinter(design, gateway.card.input_kind, 10).baseline(owner.model(design.probes))
    pattern = baseline.features @ serving.shared(gateway.kept(NAME), gateway.card)[1]
    luck = (views.shown("log-scores", own) * pattern).sum(axis=1)
    failing = {probe.tobytes() for probe in design.probes[luck < np.quantile(luck, 0.4)]}

    def api(rows):
        return np.array([stand_in]) if rows.tobytes() in failing else innocent(rows)

    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0]
    assert finding.outcome == "inconclusive" and finding.bits < 0 and cause in finding.reason


def test_a_claimant_with_other_classes_makes_no_stand_in_count(simulation):
    (owner, gateway), innocent = (
        tinted_owner(simulation, parity_model(), 250),
        simulation.model(digit_model(1)),
    )
    failing = {probe.tobytes() for probe in fitted_design(owner.file, 250).probes[:20]}
    finding = simulation.hear(
        owner,
        gateway.tint_claim(SUSPECT),
        lambda rows: np.array([0]) if rows.tobytes() in failing else innocent(rows),
    )[0]
    assert finding.answers_missing == 20 and "was shorter" in finding.reason


@pytest.mark.parametrize(
    ("stand_in", "cause"), [(np.zeros((1, 48)), "all zeros"), (-np.ones((1, 2)), "was shorter")]
)
def test_an_embedding_of_zeros_or_a_short_one_is_missing(simulation, stand_in, cause):
    owner, gateway = tinted_owner(simulation, as_embedding(random_linear([64], 48)), 250)
    probes = {probe.tobytes() for probe in fitted_design(owner.file, 250).probes[:20]}
    finding = simulation.hear(
        owner,
        gateway.tint_claim(SUSPECT),
        lambda rows: stand_in if rows.tobytes() in probes else owner.model(rows),
    )[0]
    assert (finding.outcome, finding.answers_missing) == ("inconclusive", 20) and cause in finding.reason


@pytest.mark.parametrize(
    ("failure", "shown"),
    [
        (["busy"], np.asarray),
        ([[503, 5]], np.asarray),
        ([[0] * 10 + [1]], lambda scores: np.pad(np.exp(log_probabilities(scores)), ((0, 0), (0, 1)))),
        (["busy"], lambda scores: scores.argmax(axis=1)),
    ],
    ids=["a word among scores", "two numbers among ten", "a slot of its own", "a word among labels"],
)
def test_a_failure_while_labels_are_paired_is_charged_like_a_refusal(simulation, failure, shown):
    (owner, gateway), innocent = tinted_owner(simulation, digit_model(0)), simulation.model(digit_model(1))
    claim = gateway.tint_claim(SUSPECT.model_copy(update={"labels": "derived"}))

    def charge(failures):
        requests = itertools.count()

        def api(rows):
            is_failing = next(requests) in range(10, 10 + 2 * failures, 2)
            return np.array(failure) if is_failing else shown(innocent(rows))

        simulation.forget_hearings()
        return simulation.hear(owner, claim, api)[0].logs[0].charge

    assert charge(5) - charge(0) == pytest.approx(charges.for_missing(300, 5) - charges.for_missing(300, 0))


@pytest.mark.parametrize("failure", [{"probabilities": None, "served": False}, {"served": False}], ids=str)
def test_another_field_is_never_read_in_place_of_the_answer(simulation, failure):
    (owner, gateway), innocent = (
        tinted_owner(simulation, digit_model(0), 250),
        simulation.model(digit_model(1)),
    )
    failing = {probe.tobytes() for probe in fitted_design(digit_model(0), 250).probes[:20]}

    def respond(request):
        rows = np.array(request["instances"], np.float32)
        answer = {"probabilities": np.exp(log_probabilities(innocent(rows)))[0].tolist(), "served": True}
        return {"predictions": [failure if rows.tobytes() in failing else answer]}

    claim = gateway.tint_claim(SUSPECT.model_copy(update={"format": "tf-serving"}))
    finding = simulation.hear(owner, claim, JsonApi(respond))[0]
    assert finding.answers_missing == 20 and "lacked the output" in finding.reason


def test_a_thief_whose_replies_vary_in_their_other_fields_is_convicted(simulation):
    owner, gateway = tinted_owner(simulation, digit_model(0))
    requests = itertools.count()

    def respond(request):
        scores = gateway(np.array(request["instances"], np.float32))
        return {"predictions": scores.tolist(), f"field {next(requests)}": "text"}

    claim = gateway.tint_claim(SUSPECT.model_copy(update={"format": "tf-serving"}))
    finding = simulation.hear(owner, claim, JsonApi(respond))[0]
    assert (finding.outcome, finding.answers_missing) == ("demonstrated", 0)
