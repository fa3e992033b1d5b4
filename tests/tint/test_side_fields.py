"""A reply may hold more than its answer, and a customer can steer some of that, such as a cache's flag."""

import numpy as np
import onnx
import pytest
from scipy.special import softmax
from scipy.stats import zscore

from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, JsonApi
from dawn.inference import notes
from dawn.inference.model import Model
from dawn.outputs import labels
from dawn.outputs.answers import Answers, log_probabilities
from dawn.outputs.numbers import Numbers
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.transcript import Heard
from experiments.digits import dense, digit_model, digits, fitted, fresh_digits, parity_model, random_linear
from experiments.tint_parties import as_embedding, digit_sample, tinted_owner

pytestmark = pytest.mark.usefixtures("steady_tables")
OPTIONS = TintOptions(strength=0.05, monotone=[])


def price_model(seed):
    hidden, last = fitted(*digits(), seed=seed, width=64, epochs=5)[0], np.random.default_rng(seed).normal
    proto = onnx.load_model_from_string(dense([hidden, (last(size=(64, 1)) / 8, np.zeros(1))]))
    notes.add(proto, notes.Notes(kind="numbers"))
    return proto.SerializeToString()


@pytest.fixture
def accuse(simulation):
    """Hear an API, and its contest with an innocent model. The claimant has warmed its cache."""
    earlier, claimant, later = (simulation.register(price_model(seed)) for seed in (1, 0, 1))
    gateway = SimulatedGateway(simulation, claimant)
    probes = gateway.tint(digit_sample(1000), OPTIONS).design.probes
    prices = claimant.model(probes)[:, 0]
    # The flag leans to high prices too, or the judge might take it for a falling scale of them.
    wanted = zscore(gateway(probes)[:, 0] - prices) + 0.3 * zscore(prices) > 0
    cached = {probe.tobytes() for probe in probes[wanted]}

    def outcomes(fields, is_reseller=False, is_later=False, is_tinted=False, **described):
        accused = later if is_later else earlier
        own_gateway = SimulatedGateway(simulation, accused)
        if is_tinted:
            own_gateway.tint(digit_sample(1000), OPTIONS, witnessed=False)

        def respond(request):
            rows = np.array(request["instances"], np.float32)
            price = float(
                (gateway if is_reseller else own_gateway if is_tinted else accused.model)(rows)[0, 0]
            )
            return {"predictions": [fields(price, rows.tobytes() in cached)]}

        claim = gateway.tint_claim(SUSPECT.model_copy(update={"format": "tf-serving", **described}))
        finding, heard = simulation.hear(claimant, claim, JsonApi(respond))
        return finding, heard and simulation.contest(accused, *own_gateway.contest(), heard)

    return outcomes


def test_the_judge_does_not_guess_which_of_two_numbers_is_the_answer(accuse):
    finding, _ = accuse(lambda price, is_cached: {"cached": is_cached, "price": price})
    assert finding.outcome == "inconclusive" and "name the `output`" in finding.reason


@pytest.mark.parametrize("is_later", [False, True], ids=["earlier", "later"])
@pytest.mark.parametrize(
    ("fields", "described"),
    [
        (lambda price, is_cached: {"price": price, "cached": is_cached}, {"output": "cached"}),
        (lambda price, is_cached: {"price": f"{price} EUR", "cached": is_cached}, {}),
        (lambda price, is_cached: {"scores": [is_cached], "prediction": price}, {}),
    ],
    ids=["named", "found", "two usual names"],
)
def test_a_contest_is_not_lost_on_a_field_that_is_not_the_models_answer(accuse, fields, described, is_later):
    _, contest = accuse(fields, is_later=is_later, **described)
    assert contest.outcome == "inconclusive" and "several fields" in contest.reason


def test_nor_by_an_accused_whose_own_tint_is_not_on_the_board(accuse):
    _, contest = accuse(
        lambda price, is_cached: {"price": price, "cached": is_cached}, is_tinted=True, output="cached"
    )
    assert contest.outcome == "inconclusive" and "several fields" in contest.reason


def test_nor_by_a_model_of_rare_events_that_agrees_with_a_rare_flag(simulation):
    slopes = np.random.default_rng(7).normal(size=64)
    bar = np.quantile(fresh_digits(5000, 9) @ slopes, 0.94)
    accused = simulation.register(dense([(np.c_[0 * slopes, slopes], np.array([0, -bar]))], softmax=True))
    gateway = SimulatedGateway(simulation, claimant := simulation.register(parity_model()))
    probes = gateway.tint(digit_sample(4000)).design.probes
    shift = (log_probabilities(gateway(probes)) - log_probabilities(claimant.model(probes))) @ [-1, 1]
    cached = {probe.tobytes() for probe in probes[shift > np.quantile(shift, 0.98)]}

    def respond(request):
        rows = np.array(request["instances"], np.float32)
        return {
            "predictions": [{"scores": accused.model(rows)[0].tolist(), "cached": rows.tobytes() in cached}]
        }

    claim = gateway.tint_claim(SUSPECT.model_copy(update={"format": "tf-serving", "output": "cached"}))
    heard = simulation.hear(claimant, claim, JsonApi(respond))[1]
    contest = simulation.contest(accused, *SimulatedGateway(simulation, accused).contest(), heard)
    assert {step.name: step.result for step in contest.steps}["answers"] == "passed"
    assert contest.outcome == "inconclusive" and "several fields" in contest.reason


def test_numbers_that_are_read_by_name_among_others_are_picked():
    numbers, row = Numbers(2, labels=["low", "high"]), {"low": 1.0, "high": 2.0}
    assert not numbers.read_pairs([row]).is_picked and numbers.read_pairs([row | {"price": 1.5}]).is_picked


def test_a_thief_still_loses_on_a_field_with_a_usual_name(accuse):
    finding, contest = accuse(lambda price, is_cached: {"cached": is_cached, "prediction": price}, True)
    assert (finding.outcome, contest.outcome) == ("demonstrated", "upheld")


@pytest.mark.parametrize("more", [0.001, 200])
def test_a_recording_holds_the_scores_that_were_counted_whatever_else_the_answer_has(more):
    answer = Answers.of_pairs([{"0": 0.7, "1": 0.2, "no class": more}])
    counted = np.exp(labels.translate(answer, labels.by_index(2), 2)[1][0])
    assert (Heard.of(answer, 0, ["0", "1"]).candidates or (0, 0)) == pytest.approx(counted)


def outcome_of(simulation, owner, claim_of, fields, **described):
    def respond(request):
        given = fields(np.array(request["instances"], np.float32))
        return {"predictions": [{name: values[0].tolist() for name, values in given.items()}]}

    claim = claim_of(SUSPECT.model_copy(update={"format": "tf-serving", **described}))
    finding = simulation.hear(owner, claim, JsonApi(respond))[0]
    return "unread" if "other fields that vary" in finding.reason else finding.outcome


def test_a_reseller_is_not_cleared_by_a_wider_vector_beside_the_embedding(simulation):
    owner, gateway = tinted_owner(simulation, as_embedding(random_linear([64], 48)), 250)
    hearing = simulation, owner, gateway.tint_claim, lambda rows: {"embedding": gateway(rows), "input": rows}
    assert (outcome_of(*hearing), outcome_of(*hearing, output="embedding")) == ("unread", "demonstrated")


def test_a_label_beside_the_scores_stands_in_the_way_of_a_clearance_only_if_it_is_not_theirs(simulation):
    mapping = Model(digit_model(0)).input_kind.calibrate(fresh_digits(1000, 3), None)
    owner = simulation.register(digit_model(0), mapping=mapping)
    (gateway := SimulatedGateway(simulation, owner, rate=1))(fresh_digits(300, 4))
    innocent = Model(dense(fitted(*(part[1000:] for part in digits()), 3, width=0)))

    def outcome(labeller):
        return outcome_of(
            simulation,
            owner,
            lambda suspect: gateway.claim(suspect, "client"),
            lambda rows: {"label": labeller(rows).argmax(axis=1), "scores": innocent(rows)},
        )

    assert (outcome(gateway), outcome(innocent)) == ("unread", "not-demonstrated")


def test_a_reseller_is_not_cleared_by_its_own_scores_beside_the_gateways(simulation):
    images = fresh_digits(1300, 3).reshape(-1, 1, 8, 8).clip(0, 1)
    file = dense(fitted(*(part[:1000] for part in digits()), 0), [1, 8, 8])
    mapping = Model(file).input_kind.calibrate(images[:1000], None)
    owner = simulation.register(file, scale="unit", mapping=mapping)
    (gateway := SimulatedGateway(simulation, owner, rate=1))(images[1000:])
    own = Model(dense(fitted(*(part[1000:] for part in digits()), 3, width=0), [1, 8, 8]))

    def finding(resold_classes):
        class Pictures(JsonApi):
            def caller(self, suspect, expected, sent):
                return lambda rows: Answers.of_pairs([self.respond(rows)])

        def respond(picture):
            rows = np.float32(picture).reshape(1, 1, 8, 8) / 255
            scores, resold = (softmax(model(rows)[0]).tolist() for model in (own, gateway))
            further = {f"better {at}": resold[at] / 100 for at in range(resold_classes)}
            return {str(at): score for at, score in enumerate(scores)} | further

        claim = gateway.claim(SUSPECT.model_copy(update={"format": "torchserve"}), "client")
        return simulation.hear(owner, claim, Pictures(respond))[0]

    assert finding(0).outcome == "not-demonstrated"
    assert all("also scores labels" in finding(count).reason for count in (1, 10))
