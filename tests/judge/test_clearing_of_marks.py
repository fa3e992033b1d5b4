"""An API is cleared of marks only if a reseller would have been convicted."""

from unittest.mock import Mock

import numpy as np
import pytest
from scipy.special import softmax
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from attacks import simulated_gateway
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT
from dawn import inputs
from dawn.errors import Unavailable
from dawn.inference.model import Model
from dawn.inputs import pixels
from dawn.inputs.mapping import MappingSpec
from dawn.inputs.spec import Column, InputSpec
from dawn.schemes.marks import doubts, nearby, response
from experiments.digits import dense, digit_model, digits, fresh_digits, random_linear
from tests.judge.cases import theft
from tests.judge.findings import ROBUST

IDENTITY = MappingSpec(name="identity")


@pytest.fixture
def only_the_candidates_in_doubt(monkeypatch):
    """With many classes, each of these two checks stops some resellers too."""
    monkeypatch.setattr(doubts, "bits_for_true_labels", lambda _: np.inf)
    monkeypatch.setattr(doubts, "shows_scores", lambda _: True)


@pytest.fixture
def labels_as_blurred_scores(monkeypatch):
    """Bare labels clear nobody. With this they stand for scores too blurred to be known as the model's."""
    monkeypatch.setattr(doubts, "shows_scores", lambda _: True)
    monkeypatch.setattr(doubts, "gives_unmarked_answers", lambda _: False)
    monkeypatch.setattr(doubts, "may_pass_marks_on", lambda _: False)


@pytest.mark.parametrize(
    ("mapping", "rate", "queries", "cause"),
    [
        (IDENTITY, 0.1, 1000, "no near copy"),
        (IDENTITY, 1, 200, "no near copy"),
        (ROBUST, 0.1, 100, "has only"),
    ],
)
def test_a_live_reseller_of_the_owners_gateway_is_never_cleared(simulation, mapping, rate, queries, cause):
    owner = simulation.register(digit_model(0), mapping=mapping)
    (gateway := SimulatedGateway(simulation, owner, rate=rate))(fresh_digits(queries, 0), "thief")
    claim = gateway.claim(SUSPECT, "thief")
    finding = simulation.hear(owner, claim, lambda rows: gateway(rows, "thief"))[0]
    assert finding.outcome == "inconclusive" and cause in finding.reason


@pytest.mark.parametrize(
    ("shown", "cause"), [(2, "a few scores"), (7, "without its marks"), (10, "without its marks")]
)
def test_the_owners_unmarked_answers_are_not_cleared(simulation, shown, cause):
    case = theft(simulation, 100, owner=simulation.register(digit_model(0), mapping=ROBUST))

    def api(rows):
        chances = softmax(case.owner.model(rows), axis=1)
        return chances * (chances >= np.sort(chances)[:, [-shown]])

    finding = simulation.hear(case.owner, case.claim(), api)[0]
    assert finding.outcome == "inconclusive" and cause in finding.reason


@pytest.mark.parametrize("classes", [2, 3, 10])
def test_an_independent_model_is_still_cleared(simulation, classes):
    rows, labels = digits()
    files = [
        to_onnx(learner.fit(rows, labels % classes), rows[:1], options={"zipmap": False}).SerializeToString()
        for learner in (LogisticRegression(max_iter=300), RandomForestClassifier(50, random_state=0))
    ]
    case = theft(simulation, 400, owner=simulation.register(files[0], mapping=ROBUST))
    finding = simulation.hear(case.owner, case.claim(), simulation.model(files[1]))[0]
    assert finding.outcome == "not-demonstrated", finding.reason


def test_a_reseller_is_convicted_where_a_column_lies_far_from_zero(simulation):
    """As a city's latitudes do. A thousandth of their size is most of their spread."""
    rows = np.float32(40 + np.random.default_rng(0).normal(0, 0.05, (1500, 8)))
    matrix = np.random.default_rng(1).normal(0, 20, (8, 4))
    file = dense([(matrix, -40 * matrix.sum(axis=0))], softmax=True)
    owner = simulation.register(file, mapping=Model(file).input_kind.calibrate(rows, None))
    (gateway := SimulatedGateway(simulation, owner, rate=0.1))(rows, "thief")
    finding = simulation.hear(owner, gateway.claim(SUSPECT, "thief"), lambda asked: gateway(asked, "thief"))[
        0
    ]
    assert finding.outcome == "demonstrated"


def test_a_sweep_that_drops_the_only_long_log_clears_no_reseller(simulation):
    owner = simulation.register(digit_model(0), mapping=ROBUST)
    (gateway := SimulatedGateway(simulation, owner, rate=1))(fresh_digits(60, 0), "thief")
    gateway.erase_older_than(0)
    gateway(fresh_digits(100, 1), "thief")
    for number in range(80):
        gateway(fresh_digits(3, 200 + number), f"client{number}")
    finding = simulation.hear(owner, gateway.sweep(SUSPECT, (1, 2)), lambda rows: gateway(rows, "thief"))[0]
    assert finding.outcome == "inconclusive" and "dropped" in {log.state for log in finding.logs}


@pytest.mark.usefixtures("labels_as_blurred_scores")
def test_a_reseller_of_labels_is_not_cleared_where_the_gateways_index_is_crowded(simulation, monkeypatch):
    """Outliers widen the mapping's noise, so the ordinary rows share a few cells."""
    monkeypatch.setattr(nearby, "_CROWD", 4)
    random, file = np.random.default_rng(0), random_linear([100], 10)

    def table(count):
        return np.float32(
            random.normal(size=(count, 100)) * np.where(random.random((count, 1)) < 0.005, 170, 1)
        )

    owner = simulation.register(file, mapping=Model(file).input_kind.calibrate(table(20_000), None))
    (gateway := SimulatedGateway(simulation, owner, rate=0.05))(table(4000), "early")
    gateway(table(1500), "thief")
    claim = gateway.claim(SUSPECT, "thief")
    finding = simulation.hear(owner, claim, lambda rows: gateway(rows, "thief").argmax(axis=1))[0]
    assert finding.outcome == "inconclusive" and "does not now serve" in finding.reason


@pytest.mark.parametrize("others", [0, 50])
@pytest.mark.usefixtures("labels_as_blurred_scores")
def test_a_reseller_is_not_cleared_of_marks_that_were_withheld_while_the_witness_was_away(
    simulation, monkeypatch, others
):
    owner = simulation.register(digit_model(0), mapping=ROBUST)
    gateway = SimulatedGateway(simulation, owner, rate=0.05)
    with monkeypatch.context() as patch:
        patch.setattr(simulated_gateway._Judge, "draw", Mock(side_effect=Unavailable("timed out")))
        gateway(fresh_digits(1000, 0), "thief")
    gateway._witness.reconnect()
    gateway._witness.settle(gateway._database)  # as `dawn claim` does
    for number in range(others):  # whose short logs hold most of a sweep's triggers
        gateway(fresh_digits(200, 1 + number), f"client{number}")
    assert gateway.sweep(SUSPECT, (1, 1))[0].is_unserved
    claim = gateway.claim(SUSPECT, "thief")
    finding = simulation.hear(owner, claim, lambda rows: gateway(rows, "thief").argmax(axis=1))[0]
    assert finding.outcome == "inconclusive" and "does not now serve" in finding.reason


@pytest.mark.parametrize(
    ("described", "reach", "cause"), [({"size": 32}, 1, "resized"), ({"scale": "bytes"}, 3, "no near copy")]
)
@pytest.mark.usefixtures("labels_as_blurred_scores")
def test_a_reseller_whose_images_were_resized_or_clipped_is_not_cleared(
    simulation, monkeypatch, described, reach, cause
):
    """There and back again, a trigger is past the mapping's reach."""
    # These images are noise, and lose their labels too. Real ones would keep them.
    monkeypatch.setattr(doubts, "bits_for_true_labels", lambda _: np.inf)
    random = np.random.default_rng(0)
    file = dense([(random.normal(size=(784, 10)) / 10, np.zeros(10))], shape=(1, 28, 28), softmax=True)
    mapping = inputs.of(Model(file).input.model_copy(update={"scale": "signed"})).calibrate(None, None)
    owner = simulation.register(file, scale="signed", mapping=mapping)
    gateway = SimulatedGateway(simulation, owner, rate=0.1)
    gateway(np.float32(random.uniform(-reach, reach, (800, 1, 28, 28))), "thief")

    def api(rows):
        fitted = pixels.resize(pixels.to_pixels(rows, described.get("scale", "signed")), 28)
        relayed = np.float32(pixels.from_pixels(fitted, "signed", "channels-first"))
        return gateway(relayed, "thief").argmax(axis=1)

    finding = simulation.hear(owner, gateway.claim(SUSPECT.model_copy(update=described), "thief"), api)[0]
    assert finding.outcome == "inconclusive" and cause in finding.reason


@pytest.mark.parametrize(("classes", "marks"), [(43, 45), (100, 60), (1000, 100)])
def test_a_reseller_whose_many_classes_come_in_another_order_is_not_cleared(simulation, classes, marks):
    owner = simulation.register(random_linear([64], classes), mapping=ROBUST)
    gateway, random = SimulatedGateway(simulation, owner, rate=0.1), np.random.default_rng(0)
    gateway(random.random((10 * marks, 64), np.float32), "thief")
    claim, order = gateway.claim(SUSPECT, "thief"), random.permutation(classes)
    assert simulation.hear(owner, claim, gateway)[0].outcome == "demonstrated"
    finding = simulation.hear(owner, claim, lambda rows: gateway(rows)[:, order])[0]
    assert finding.outcome == "inconclusive" and "another order" in finding.reason


def test_a_reseller_is_not_cleared_where_a_flat_row_rounds_a_column_of_times(simulation):
    random = np.random.default_rng(0)
    values = {f"x{at}": random.normal(size=1000).tolist() for at in range(8)}
    columns = (
        *(Column(name=name, datatype="float32") for name in values),
        Column(name="at", datatype="int64"),
    )
    values["at"] = (1_718_000_000 + random.integers(1800, size=1000)).tolist()
    kind = inputs.of(spec := InputSpec(name="input", datatype="uint8", shape=(8 * 9,), columns=columns))
    rows, slopes = kind.from_columns(values), random.normal(size=(8, 10))
    owner = simulation.register_function(
        lambda rows: np.float32(kind.flat(rows, {})[:, :8] @ slopes), spec, 10, kind.calibrate(rows, None)
    )
    (gateway := SimulatedGateway(simulation, owner, rate=0.1))(rows, "thief")
    claim = gateway.claim(SUSPECT.model_copy(update={"layout": "flat"}), "thief")
    finding = simulation.hear(owner, claim, lambda flat: gateway(kind.rows(flat)).argmax(axis=1))[0]
    assert finding.outcome == "inconclusive" and "no near copy" in finding.reason


def test_a_reseller_whose_threshold_nearly_always_gives_the_commonest_label_is_not_cleared(simulation):
    random = np.random.default_rng(0)
    rows, file = (
        random.standard_normal((5000, 20), np.float32),
        dense([(random.normal(0, 0.1, (20, 2)), np.array([0.8, 0]))], softmax=True),
    )
    owner = simulation.register(file, mapping=Model(file).input_kind.calibrate(rows, None))
    (gateway := SimulatedGateway(simulation, owner, rate=0.05))(rows, "thief")
    claim = gateway.claim(SUSPECT, "thief")
    finding = simulation.hear(owner, claim, lambda rows: np.int64(gateway(rows)[:, 1] > 0.9))[0]
    assert finding.outcome == "inconclusive" and "a threshold of its own" in finding.reason


def test_a_threshold_that_only_one_class_ever_passes_is_no_evidence_against_the_marks(
    simulation, monkeypatch
):
    """The model is sure of its rarer class alone, so the reseller is always right about the other."""
    slopes, rows = np.eye(20)[:, :1], np.random.default_rng(0).standard_normal((3600, 20), np.float32)
    file = dense([(slopes, np.array([-0.4])), (np.array([[0, 60.0]]), np.array([1.4, 0]))], softmax=True)
    owner = simulation.register(file, mapping=Model(file).input_kind.calibrate(rows, None))
    (gateway := SimulatedGateway(simulation, owner, rate=0.05))(rows, "thief")
    monkeypatch.setattr(doubts, "about", doubt := Mock(return_value="spied on"))
    simulation.hear(owner, gateway.claim(SUSPECT, "thief"), lambda rows: np.int64(gateway(rows)[:, 1] > 0.9))
    assert doubts.bits_for_true_labels(doubt.call_args.args[1]) < 5


@pytest.mark.parametrize("offered", [(0, 1), (3, 8)])
def test_a_reseller_that_offers_only_two_of_the_classes_is_not_cleared(simulation, offered):
    owner, rows, offered = (
        simulation.register(digit_model(0), mapping=ROBUST),
        fresh_digits(10_000, 0),
        np.array(offered),
    )
    gateway = SimulatedGateway(simulation, owner, rate=0.1)
    gateway(rows[np.isin(owner.model(rows).argmax(axis=1), offered)], "thief")
    claim = gateway.claim(SUSPECT, "thief")
    finding = simulation.hear(owner, claim, lambda rows: offered[gateway(rows)[:, offered].argmax(axis=1)])[0]
    assert finding.outcome == "inconclusive" and "agree too little" in finding.reason


def test_a_reseller_that_allows_each_input_only_two_classes_is_not_cleared(simulation):
    owner, rows = simulation.register(random_linear([64], 40), mapping=ROBUST), fresh_digits(2000, 0)
    (gateway := SimulatedGateway(simulation, owner, rate=0.1))(rows, "thief")

    def api(rows):
        department = owner.model(rows).argmax(axis=1, keepdims=True) // 2
        return np.where(np.arange(40) // 2 == department, gateway(rows), -np.inf).argmax(axis=1)

    finding = simulation.hear(owner, gateway.claim(SUSPECT, "thief"), api)[0]
    assert finding.outcome == "inconclusive" and "agree too little" in finding.reason


@pytest.mark.parametrize("confidence", [None, 0.7])
def test_a_reseller_that_puts_impossible_labels_right_is_not_cleared(simulation, confidence):
    """Its catalogue allows each input two classes, and names the usual one, which is mostly true."""
    owner, rows = simulation.register(random_linear([64], 40), mapping=ROBUST), fresh_digits(2000, 0)
    (gateway := SimulatedGateway(simulation, owner, rate=0.1))(rows, "thief")

    def api(rows):
        usual, given = owner.model(rows).argmax(axis=1), gateway(rows).argmax(axis=1)
        labels = np.where(given // 2 == usual // 2, given, usual)
        return np.where(np.eye(40)[labels], confidence, (1 - confidence) / 39) if confidence else labels

    finding = simulation.hear(owner, gateway.claim(SUSPECT, "thief"), api)[0]
    assert finding.outcome == "inconclusive" and "little but labels" in finding.reason


@pytest.mark.parametrize(("size", "queries"), [(40, 5000), (33, 2500)])
@pytest.mark.usefixtures("only_the_candidates_in_doubt")
def test_a_reseller_that_pools_families_of_classes_is_not_cleared(simulation, size, queries):
    """All of a trigger's candidates lie in its family, or all but one. Its commonest class is mostly true."""
    random, family = np.random.default_rng(0), np.arange(classes := 5 * size) // size
    centres = random.normal(random.normal(0, 0.8, (5, 64))[family], 0.4)
    usual = np.where(np.arange(classes) % size, 0.15 / size, 0.85) * random.lognormal(0, 0.3, classes)
    rows = np.float32(random.normal(centres[random.choice(classes, queries, p=usual / usual.sum())]))
    file = dense([(centres.T, np.log(usual) - np.square(centres).sum(axis=1) / 2)], softmax=True)
    owner = simulation.register(file, mapping=Model(file).input_kind.calibrate(rows, None))
    (gateway := SimulatedGateway(simulation, owner, rate=0.05))(rows, "thief")
    shares = (family == family[:, None]) * usual
    shares /= shares.sum(axis=1, keepdims=True)
    finding = simulation.hear(owner, gateway.claim(SUSPECT, "thief"), lambda rows: gateway(rows) @ shares)[0]
    assert finding.outcome == "inconclusive" and "only the likeliest classes" in finding.reason


@pytest.mark.usefixtures("only_the_candidates_in_doubt")
def test_a_reseller_that_recalibrates_many_scores_is_not_cleared(simulation):
    """It offers 30 of 300 classes, by a regression on all the scores. A mark leaves most in their order."""
    random = np.random.default_rng(0)
    centres, labels = random.normal(0, 0.5, (300, 64)), random.integers(30, size=8000)
    rows = np.float32(random.normal(centres[labels]))
    file = dense([(centres.T, -np.square(centres).sum(axis=1) / 2)])
    owner = simulation.register(file, mapping=Model(file).input_kind.calibrate(rows, None))
    served = (gateway := SimulatedGateway(simulation, owner, rate=0.03))(rows, "thief")
    head = LogisticRegression(C=0.001, max_iter=300).fit(served[:2000], labels[:2000])

    def api(rows):
        return np.pad(head.predict_proba(gateway(rows)), [(0, 0), (0, 270)])

    finding = simulation.hear(owner, gateway.claim(SUSPECT, "thief"), api)[0]
    assert finding.outcome == "inconclusive" and "only the likeliest classes" in finding.reason


@pytest.mark.parametrize("least", [0, 1e-4])
def test_a_reseller_that_scores_only_the_classes_that_suit_a_request_is_not_cleared(simulation, least):
    owner = simulation.register(digit_model(0), mapping=ROBUST)
    (gateway := SimulatedGateway(simulation, owner, rate=1))(fresh_digits(300, 4), "thief")
    catalogue = simulation.model(digit_model(1))

    def api(rows):
        places = (-catalogue(rows)).argsort(axis=1).argsort(axis=1)
        served, base_rates = softmax(gateway(rows), axis=1), np.select([places == 0, places == 1], [0.8, 0.2])
        is_likely = served[places == 0][:, None] > 0.5
        scores = np.where(is_likely, served, 1) * base_rates + least
        return scores / scores.sum(axis=1, keepdims=True)

    finding = simulation.hear(owner, gateway.claim(SUSPECT, "thief"), api)[0]
    assert finding.outcome == "inconclusive" and "a few scores" in finding.reason


def test_a_reseller_that_recalibrates_a_model_which_is_sure_of_one_class_only_is_not_cleared(simulation):
    """A mark keeps the scores, so it finds the true label: whatever is sure is negative."""
    rows = np.random.default_rng(0).standard_normal((400, 20), np.float32)
    hidden = np.column_stack([np.eye(20)[0], np.eye(20)[0]]) * -1000, np.array([1.0, 0.0])
    file = dense([hidden, (np.array([[0, 4.5], [0, -4.5]]), np.array([0, -4.0]))], softmax=True)
    owner = simulation.register(file, mapping=Model(file).input_kind.calibrate(rows, None))
    (gateway := SimulatedGateway(simulation, owner, rate=1))(rows, "thief")

    def api(rows):
        return np.where(gateway(rows).max(axis=1, keepdims=True) > 0.9, [0.7, 0.3], [0.1, 0.9])

    assert (api(rows).argmax(axis=1) == owner.model(rows).argmax(axis=1)).mean() > 0.99
    finding = simulation.hear(owner, gateway.claim(SUSPECT, "thief"), api)[0]
    assert finding.outcome == "inconclusive" and "agree too little" in finding.reason


def test_a_reseller_whose_lowest_score_is_the_best_of_three_is_not_cleared(simulation):
    """The rare middle class is always the runner-up. A mark on one common class gives the other away."""
    rows = np.random.default_rng(0).standard_normal((600, 20), np.float32)
    file = dense([(np.outer(np.eye(20)[0], [-3, 0, 3]), np.array([0, 0.1, 0]))], softmax=True)
    owner = simulation.register(file, mapping=Model(file).input_kind.calibrate(rows, None))
    (gateway := SimulatedGateway(simulation, owner, rate=1))(rows, "thief")

    def api(rows):
        return softmax([0, -9, 0] - gateway(rows), axis=1)

    finding = simulation.hear(owner, gateway.claim(SUSPECT, "thief"), api)[0]
    assert finding.outcome == "inconclusive" and "agree too little" in finding.reason


@pytest.mark.parametrize("temperature", [1, 20])
def test_a_reseller_whose_rule_about_a_field_drowns_each_mark_is_not_cleared(simulation, temperature):
    rows = np.random.default_rng(0).standard_normal((200, 20), np.float32)
    file = dense([(np.outer(np.eye(20)[0] + 0.1, [0, 1]), np.zeros(2))], softmax=True)
    owner = simulation.register(file, mapping=Model(file).input_kind.calibrate(rows, None))
    (gateway := SimulatedGateway(simulation, owner, rate=1))(rows, "thief")

    def api(rows):
        logits = np.log(gateway(rows)) + np.outer(np.sign(rows[:, 0]), [0, np.log(50)])
        return softmax(logits / temperature, axis=1)

    finding = simulation.hear(owner, gateway.claim(SUSPECT, "thief"), api)[0]
    assert finding.outcome == "inconclusive" and "may rise with the marks" in finding.reason


@pytest.mark.parametrize("temperature", [2, 50])
@pytest.mark.parametrize(
    ("share", "noise", "is_ruled_out"), [(0, 0.3, True), (0, 15, False), (-0.2, 0.3, False)]
)
def test_no_temperature_hides_a_response_to_marks_or_a_lack_of_power(temperature, share, noise, is_ruled_out):
    random = np.random.default_rng(0)
    margins, drawn = random.normal(size=400), random.integers(2, size=400)
    records = np.zeros(
        400, [("label", int), ("candidates", int, 2), ("weights", float, 2), ("scores", float, 2)]
    )
    records["label"], records["candidates"], records["weights"] = margins > 0, [0, 1], 1
    records["scores"] = np.log(softmax(np.outer(margins, [0, 1]), axis=1))
    given = margins + share * np.abs(margins) * (2 * drawn - 1) + random.normal(0, noise, 400)
    chances = softmax(np.outer(given, [0, 1]) / temperature, axis=1)
    assert response.is_ruled_out(records, drawn, chances) == is_ruled_out
