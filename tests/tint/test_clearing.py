"""An API is cleared of a tint only if the test could have worked."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax
from skl2onnx import to_onnx
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from attacks import reselling
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT
from dawn import charges
from dawn.inference import notes
from dawn.inputs.spec import InputSpec
from dawn.outputs.answers import log_probabilities
from dawn.outputs.embedding import unit
from dawn.outputs.kind import OutputSpec
from dawn.schemes.tint import control, fields, reseller, reworking
from dawn.schemes.tint.embedding import parts
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.probing import Probing
from dawn.schemes.tint.tinter import Tinter
from experiments import resellers, tint_parties
from experiments.digits import dense, digit_model, digits, fresh_digits, parity_model, random_linear
from experiments.tinted import answering
from tests.judge.findings import ROBUST
from tests.tint.cases import SAMPLE, tinted
from victim_api.intake.training_sample import TrainingSample

pytestmark = pytest.mark.usefixtures("steady_tables")
PROBES = fresh_digits(1000, 2)
BLURS = {
    "whole logits": np.round,
    "noise": lambda logits: logits + np.random.default_rng(0).normal(0, 3, logits.shape),
    "clipped probabilities": lambda logits: softmax(logits, axis=1).clip(0.05, 0.95).round(2),
    "a second softmax": lambda logits: softmax(3 * softmax(logits, axis=1), axis=1).round(2),
    "two scores": lambda logits: softmax(logits, axis=1) * (logits >= np.sort(logits)[:, [-2]]),
}


@pytest.mark.parametrize("blur", BLURS.values(), ids=BLURS)
def test_a_reseller_that_blurs_a_faint_tint_away_is_not_cleared(simulation, blur):
    owner, gateway = tinted(simulation, strength=0.01)
    api = answering(lambda rows: blur(gateway(rows)), PROBES)
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0]
    assert finding.outcome == "inconclusive" and finding.bits + finding.logs[0].charge < charges.UNCLEARED


def test_a_label_among_faint_noise_does_not_pass_for_a_steep_response(simulation):
    owner, gateway = tinted(simulation, parity_model())
    noise = np.random.default_rng(0).normal(0, 0.01, (len(PROBES), 2))
    api = answering(lambda rows: 5 * gateway(rows).round() + noise[: len(rows)], PROBES)
    assert simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].reason == control.FAILED


@pytest.mark.parametrize(
    ("strength", "outcome"), [({}, "not-demonstrated"), ({"strength": 0.01}, "inconclusive")]
)
def test_an_independent_model_is_cleared_if_the_tint_would_have_shown_among_its_errors(
    simulation, strength, outcome
):
    owner, gateway = tinted(simulation, **strength)
    assert (
        simulation.hear(owner, gateway.tint_claim(SUSPECT), simulation.model(digit_model(1)))[0].outcome
        == outcome
    )


def test_an_api_that_dresses_a_label_as_scores_is_not_cleared(simulation):
    owner, gateway = tinted(simulation)
    smoothed = simulation.hear(
        owner, gateway.tint_claim(SUSPECT), lambda rows: 0.01 + 0.9 * np.eye(10)[gateway(rows).argmax(axis=1)]
    )[0]
    assert smoothed.outcome == "inconclusive" and "little more than a label" in smoothed.reason


def test_an_embedding_that_is_cut_to_two_numbers_is_not_cleared(simulation):
    notes.add(proto := onnx.load_model_from_string(random_linear([64], 64)), notes.Notes(embedding=True))
    owner, gateway = tinted(simulation, proto.SerializeToString())
    outcomes = [
        simulation.hear(
            owner, gateway.tint_claim(SUSPECT), lambda rows, width=width: owner.model(rows)[:, :width]
        )[0].outcome
        for width in (2, 64)
    ]
    assert outcomes == ["inconclusive", "not-demonstrated"]


@pytest.mark.parametrize(
    ("rate", "cause"), [(0.05, control.FAILED), (1, "other classes")], ids=["few", "all"]
)
def test_a_reseller_is_not_cleared_because_marks_bury_a_faint_tint(simulation, rate, cause):
    owner, gateway = tinted(simulation, parity_model(), rate=rate, strength=0.01)
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), gateway)[0]
    assert finding.outcome == "inconclusive" and cause in finding.reason


def test_a_tint_too_weak_to_convict_a_reseller_clears_nobody(simulation):
    owner, design = simulation.register(parity_model()), tint_parties.fitted_design(parity_model(), 250)
    weak = replace(design, probes=design.probes[:40], references=design.references[:, :40])
    gateway = tint_parties.serving_with(simulation, owner, weak)
    assert simulation.hear(owner, gateway.tint_claim(SUSPECT), gateway)[0].outcome == "inconclusive"
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), owner.model)[0]
    assert finding.outcome == "inconclusive" and finding.reason == control.FAILED


@pytest.mark.parametrize(
    "shown",
    [
        np.sign,
        lambda code: np.float32(code > 0),
        lambda code: np.float32(np.packbits(code > 0, axis=1)),
    ],
    ids=["signs", "bits", "packed bits"],
)
def test_a_reseller_of_a_model_of_binary_codes_is_not_cleared(simulation, shown):
    slopes = np.random.default_rng(0).normal(size=(64, 512))
    owner = simulation.register_function(
        lambda rows: np.float32(np.sign((rows - SAMPLE.mean(axis=0)) @ slopes)),
        InputSpec(name="input", datatype="float32", shape=(64,)),
        512,
        ROBUST,
        answers=OutputSpec(kind="embedding", width=512),
    )
    (gateway := SimulatedGateway(simulation, owner)).tint(TrainingSample(SAMPLE, probes=PROBES))
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), lambda rows: shown(gateway(rows)))[0]
    assert finding.outcome == "inconclusive"


def test_a_reseller_that_rounds_a_forests_votes_back_is_not_cleared(simulation, monkeypatch):
    rows, labels = digits()
    labels = (labels + (np.random.default_rng(0).random(len(labels)) < 0.3)) % 3  # so that it is seldom sure
    forest = RandomForestClassifier(20, random_state=0).fit(rows, labels)
    file = to_onnx(forest, rows[:1], options={"zipmap": False}).SerializeToString()
    owner, gateway = tinted(simulation, file, probes=4000, strength=0.02)
    api = answering(lambda rows: (20 * gateway(rows)).round() / 20, fresh_digits(4000, 2))
    monkeypatch.setattr(reseller, "bits_as_shown", lambda *_: np.inf)  # which happens to catch this one too
    assert "who rounds to them" in simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].reason


def test_a_reseller_that_clips_a_sure_models_probabilities_is_not_cleared(simulation, monkeypatch):
    monkeypatch.setattr(control, "bits", lambda *_: np.inf)  # these two catch it as well
    monkeypatch.setattr(charges, "FAINT_TINT", np.inf)
    rows, labels = digits()
    fitted = LogisticRegression(max_iter=300).fit(rows, labels)
    owner, gateway = tinted(simulation, dense([(30 * fitted.coef_.T, 30 * fitted.intercept_)], softmax=True))
    api = answering(lambda rows: softmax(np.log(gateway(rows).clip(0.05, 0.95)), axis=1), PROBES)
    assert "even a reseller" in simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].reason


def test_nobody_is_cleared_by_probes_that_a_format_has_clipped(simulation):
    random = np.random.default_rng(0)
    file = dense([(random.normal(size=(64, 10)) / 4, np.zeros(10))], shape=(1, 8, 8), softmax=True)
    owner, images = (
        simulation.register(file, scale="unit"),
        random.standard_normal((2500, 1, 8, 8), np.float32),
    )
    (gateway := SimulatedGateway(simulation, owner)).tint(TrainingSample(images[:2000], probes=images[2000:]))
    claim = gateway.tint_claim(SUSPECT.model_copy(update={"scale": "signed"}))
    assert (
        "clips or rounds" in simulation.hear(owner, claim, lambda rows: owner.model(rows / 2 + 0.5))[0].reason
    )


def test_a_reseller_whose_lowest_score_is_the_best_is_not_cleared(simulation):
    owner, gateway = tinted(simulation)
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), lambda rows: -gateway(rows))[0]
    assert finding.outcome == "inconclusive" and "the opposite of the tint" in finding.reason


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_a_reseller_whose_rare_classes_have_changed_places_is_not_cleared(simulation, monkeypatch):
    monkeypatch.setattr(charges, "FAINT_TINT", np.inf)  # under some tables that doubt would come first
    random = np.random.default_rng(3)
    labels = random.choice(3, 6000, p=[0.8, 0.1, 0.1])
    centres = random.normal(random.normal(0, 0.7, 20), 0.3, (3, 20)) * [[0], [1], [1]]  # two faults are alike
    rows = np.float32(random.normal(centres[labels]))
    network = MLPClassifier((32,), max_iter=60, random_state=0).fit(rows, labels)
    owner = simulation.register(
        dense(list(zip(network.coefs_, network.intercepts_, strict=True)), softmax=True)
    )
    probes = (gateway := SimulatedGateway(simulation, owner)).tint(TrainingSample(rows[:3000])).design.probes
    api = answering(lambda rows: gateway(rows)[:, [0, 2, 1]], probes)
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0]
    assert finding.outcome == "inconclusive" and "other classes of the model" in finding.reason


def test_a_reseller_that_rounds_whole_logits_back_is_not_cleared(simulation):
    fitted = LogisticRegression(max_iter=300).fit(*digits())
    proto = onnx.load_model_from_string(dense([(fitted.coef_.T, fitted.intercept_)]))
    proto.graph.node[-1].op_type = "Round"
    owner, gateway = tinted(simulation, proto.SerializeToString(), strength=0.05)
    api = answering(lambda rows: gateway(rows).round(), PROBES)
    assert "who rounds to them" in simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].reason


@pytest.mark.parametrize("temperature", [5, 6])
def test_a_reseller_that_smooths_each_class_over_its_neighbours_is_not_cleared(simulation, temperature):
    owner, gateway = tinted(simulation)
    logits = owner.model(fresh_digits(2000, 7))
    soft, labels = softmax(logits / temperature, axis=1), logits.argmax(axis=1)
    mixture = np.array([soft[labels == label].mean(axis=0) for label in range(10)])
    api = answering(lambda rows: (softmax(gateway(rows), axis=1) @ mixture).round(2), PROBES)
    assert simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].outcome == "inconclusive"


@pytest.fixture(params=["the positive control", "answers of its own"])
def only_doubt(request, monkeypatch):
    """Each of the two stops these resellers without the other, and without the doubts that come before."""
    monkeypatch.setattr(charges, "FAINT_TINT", np.inf)
    monkeypatch.setattr(Probing, "shows_enough", lambda *_: True)
    monkeypatch.setattr(fields, "are_followed", lambda *_: False)
    if request.param == "the positive control":
        return control.FAILED
    monkeypatch.setattr(control, "bits", lambda *_: np.inf)
    return reworking.POSSIBLE


def from_stock(stock, answers):
    return stock[cdist(answers, stock).argmin(axis=1)]


def test_a_reseller_that_gives_the_nearest_of_a_stock_of_answers_is_not_cleared(simulation, only_doubt):
    owner, gateway = tinted(simulation, resellers.OWNERS["resellers-of-a-sure-model"].file())
    stock = owner.model(fresh_digits(40, 5))
    api = answering(lambda rows: from_stock(stock, gateway(rows)), PROBES)
    assert simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].reason == only_doubt


def test_nor_is_one_that_also_has_a_rule_about_the_input(simulation):
    owner, gateway = tinted(simulation, resellers.OWNERS["resellers-of-a-sure-model"].file())
    stock = owner.model(fresh_digits(40, 5))

    def api(rows):
        scores = from_stock(stock, gateway(rows)) + 1e-9
        scores[rows[:, 36] > np.quantile(PROBES[:, 36], 0.75), 0] /= 1000
        return scores / scores.sum(axis=1, keepdims=True)

    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), answering(api, PROBES))[0]
    assert finding.reason == control.FAILED


@pytest.mark.parametrize("floors", [(0.001, 0.001), (0.001, 0.0002)])
def test_nor_is_one_that_cuts_off_the_small_scores_in_which_a_sure_models_tint_lies(simulation, floors):
    owner, gateway = tinted(simulation, resellers.classifier(sureness=15))
    priors = np.random.default_rng(0).lognormal(0, 0.2, (2, 10))

    def api(rows):
        served, group = gateway(rows).astype(float), np.int64(rows[:, 36] > 0.6)
        scores = (served * (served >= 0.1) + np.array(floors)[group, None]) * priors[group]
        return scores / scores.sum(axis=1, keepdims=True)

    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), answering(api, PROBES))[0]
    assert finding.reason == control.FAILED


def test_nor_is_one_whose_cache_repeats_its_noise_for_repeated_probes(simulation, only_doubt):
    owner = simulation.register(resellers.OWNERS["resellers-of-a-sure-model"].file())
    probes, random = np.repeat(PROBES[:800], 2, axis=0), np.random.default_rng(0)
    (gateway := SimulatedGateway(simulation, owner)).tint(TrainingSample(SAMPLE, probes=probes))
    stock = np.log(owner.model(fresh_digits(40, 5)) + 1e-12)
    api = answering(
        lambda rows: random.normal(stock[cdist(gateway(rows), np.exp(stock)).argmin(1)], 0.01), probes
    )
    assert simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].reason == only_doubt


def clustered_embeddings(simulation, clusters, centres, spread_of_lengths):
    """The owner, its gateway, the probes, and so many centres of its answers' directions."""
    random = np.random.default_rng(1)
    rows = random.normal(random.choice(random.normal(size=(clusters, 64)), 4000), 0.25)
    sample, probes = np.split(np.float32(rows * random.lognormal(0, spread_of_lengths, (4000, 1))), 2)
    owner = simulation.register(tint_parties.as_embedding(random_linear([64], 48)))
    (gateway := SimulatedGateway(simulation, owner)).tint(TrainingSample(sample, probes=probes))
    return (
        owner,
        gateway,
        probes,
        KMeans(centres, n_init=1, random_state=0).fit(unit(gateway(sample))).cluster_centers_,
    )


def test_a_reseller_that_gives_the_centres_of_clustered_embeddings_is_not_cleared(simulation, only_doubt):
    owner, gateway, probes, centres = clustered_embeddings(simulation, 60, 30, 0)
    api = answering(lambda rows: from_stock(centres, unit(gateway(rows))), probes)
    assert simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].reason == only_doubt


def test_nor_is_one_that_keeps_their_lengths(simulation):
    owner, gateway, probes, centres = clustered_embeddings(simulation, 20, 20, 0.25)

    def api(rows):
        served = gateway(rows)
        return from_stock(centres, unit(served)) * np.linalg.norm(served, axis=1, keepdims=True) - 1

    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), answering(api, probes))[0]
    assert finding.reason == control.FAILED


def test_a_reseller_that_joins_larger_numbers_to_an_embedding_is_not_cleared(simulation):
    owner, gateway = tinted(simulation, resellers.OWNERS["resellers-of-embeddings"].file())
    turn, stock = np.linalg.qr(np.random.default_rng(0).normal(size=(68, 68)))[0], owner.model(SAMPLE[:20])

    def heard(part, turn):
        api = answering(lambda rows: np.hstack([16 * rows[:, 18:38], unit(part(rows))]) @ turn, PROBES)
        return simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0]

    assert heard(gateway, turn).reason == parts.FOUND
    assert heard(owner.model, turn).outcome == "not-demonstrated"
    assert heard(lambda rows: from_stock(stock, gateway(rows)), np.eye(68)).reason == fields.FOLLOWED


def test_a_reseller_that_joins_a_little_of_the_request_to_coarse_vectors_is_not_cleared(
    simulation, monkeypatch
):
    monkeypatch.setattr(control, "bits", lambda *_: np.inf)  # each of these two catches some such resellers
    monkeypatch.setattr(charges, "FAINT_TINT", np.inf)
    owner, gateway = tinted(simulation, resellers.OWNERS["resellers-of-embeddings"].file())
    centres = KMeans(16, n_init=1, random_state=0).fit(gateway(SAMPLE)).cluster_centers_
    matrix = np.random.default_rng(0).normal(size=(64, 32))
    matrix *= 0.2 * centres.std(axis=0).mean() / (SAMPLE @ matrix).std(axis=0).mean()
    api = answering(lambda rows: np.hstack([from_stock(centres, gateway(rows)), rows @ matrix]), PROBES)
    assert "less detail" in simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].reason


def test_a_reseller_that_passes_on_few_requests_is_not_cleared(simulation):
    (owner, gateway), own = tinted(simulation), simulation.model(digit_model(1))

    def heard(count):
        passed_on = set(map(bytes, PROBES[:count]))
        claim = gateway.tint_claim(SUSPECT)
        return simulation.hear(
            owner, claim, lambda rows: (gateway if bytes(rows[0]) in passed_on else own)(rows)
        )[0]

    assert heard(20).reason == reworking.VERBATIM and heard(0).outcome == "not-demonstrated"


@pytest.mark.parametrize("shown", [np.asarray, expit], ids=["logits", "probabilities"])
def test_tags_that_are_passed_on_are_known_in_either_form(shown):
    victim, tint, errors = np.random.default_rng(0).normal(0, [[[2]], [[0.1]], [[1]]], (3, 1000, 5))
    baseline = Baseline(None, victim, victim, victim[None], tint)
    for count in (0, 20):
        given = np.float32(shown(victim + np.vstack([tint[:count], errors[count:]])))
        assert reworking.has_verbatim_answers(Look.whole(baseline, given), True) == bool(count)


def test_an_independent_embedding_of_another_width_is_cleared(simulation):
    owner, gateway = tinted(simulation, resellers.OWNERS["resellers-of-embeddings"].file())
    widening = np.linalg.qr(np.random.default_rng(0).normal(size=(64, 48)))[0].T
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), lambda rows: owner.model(rows) @ widening)[
        0
    ]
    assert finding.outcome == "not-demonstrated"


def test_another_model_has_answers_of_its_own_and_no_reworking_has(simulation):
    owner, gateway = tinted(simulation)
    design, plain = tint_parties.fitted_design(digit_model(0), 1000), owner.model(PROBES)
    baseline = Tinter(design, gateway.card.input_kind, 10).baseline(plain)
    served = log_probabilities(gateway(PROBES))
    baseline = replace(baseline, shared=served - baseline.victim, lengths=np.linalg.norm(served, axis=1))
    for other in (plain, simulation.model(digit_model(1))(PROBES)):
        assert reworking.is_ruled_out(Look.whole(baseline, log_probabilities(other)))
    for name, step in reselling.FOR_CLASSES.items():
        rework = step(np.exp(baseline.victim), np.random.default_rng(0))
        assert not reworking.is_ruled_out(Look.whole(baseline, rework(np.exp(served)))), name


@pytest.mark.parametrize("name", resellers.OWNERS)
def test_no_reseller_that_is_drawn_at_random_is_cleared(name):
    for steps, finding in resellers.heard(name, 6):
        assert finding.outcome in ("demonstrated", "inconclusive"), steps
