"""What clients get: from the tinter, and from an exported model."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from scipy.special import expit, log_softmax, softmax
from skl2onnx import to_onnx
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from attacks.simulated_gateway import SimulatedGateway
from dawn import limits
from dawn.errors import InvalidInput
from dawn.inference import onnx_file
from dawn.inference.model import Model
from dawn.inference.sessions import open_session
from dawn.outputs.answers import log_probabilities
from dawn.schemes.tint import NAME, export, serving
from dawn.schemes.tint.classes import cost, strength
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.tinter import Tinter
from experiments.digits import dense, digit_model, digits, fresh_digits, parity_model, random_linear
from tests.tint.cases import SAMPLE, tinted
from victim_api.intake.training_sample import TrainingSample

pytestmark = pytest.mark.usefixtures("steady_tables")
ROWS = fresh_digits(1000, 7)


@pytest.mark.parametrize("file", [lambda: digit_model(0), parity_model])
@pytest.mark.parametrize("given", [0.3, 100])
def test_no_label_changes_at_any_strength_or_on_odd_inputs(simulation, file, given):
    owner, gateway = tinted(simulation, file(), strength=given)
    rows = np.concatenate([ROWS, ROWS[:50] * 1e6, 0 * ROWS[:1]])
    plain, served = owner.model(rows), gateway(rows)
    assert np.array_equal(plain.argmax(axis=1), served.argmax(axis=1))
    assert np.abs(np.exp(log_probabilities(served)) - np.exp(log_probabilities(plain))).mean() > 1e-3


@pytest.mark.parametrize(("file", "index"), [(lambda: digit_model(0), 3), (parity_model, 1)])
def test_no_score_crosses_a_threshold_that_is_kept(simulation, file, index):
    def crossed(thresholds):
        owner, gateway = tinted(simulation, file(), strength=3, floor=0, thresholds=thresholds)
        plain, served = (
            np.exp(log_probabilities(each(ROWS)))[:, index, None] for each in (owner.model, gateway)
        )
        return ((plain > [0.05, 0.8]) != (served > [0.05, 0.8])).sum()

    assert crossed([(index, 0.05), (index, 0.8)]) == 0 < crossed([])


def test_a_budget_of_labels_is_spent_and_kept(simulation):
    gateway = SimulatedGateway(simulation, simulation.register(parity_model()))
    found = gateway.tint(TrainingSample(SAMPLE), TintOptions(label_budget=0.1)).cost
    assert 0.03 < found.labels_changed / found.rows < 0.18


def test_a_budget_of_accuracy_is_spent_and_kept(simulation):
    """As if the model's own probabilities were true."""
    gateway = SimulatedGateway(simulation, owner := simulation.register(parity_model()))
    gateway.tint(TrainingSample(SAMPLE), TintOptions(accuracy_budget=2))
    chances = owner.model(rows := fresh_digits(5000, 8))
    points = 100 * (chances.max(axis=1) - chances[np.arange(len(rows)), gateway(rows).argmax(axis=1)]).mean()
    assert 1.2 < points < 2.8


def test_the_truth_keeps_the_tint_of_a_model_that_is_too_sure_within_its_cost(simulation):
    def auc_lost(sample_truth):
        gateway = SimulatedGateway(simulation, owner := simulation.register(file))
        gateway.tint(TrainingSample(rows, sample_truth, rows[:250]), TintOptions(monotone=()))
        served = (log_probabilities(api(rows)) @ [-1, 1] for api in (owner.model, gateway))
        return np.subtract(*(strength.expected_auc(scores, chances) for scores in served))

    rows, weights = fresh_digits(4000, 3), np.random.default_rng(0).normal(size=64)
    weights /= (rows @ weights).std()
    # Its log-odds leap by 10 at the boundary, and rise gently beside it. The truth's are a third of them.
    ramps = np.outer(weights, [1, 1, 1]), np.array([0.05, -0.05, 10]) - (rows @ weights).mean()
    file = dense([ramps, (np.outer([100, -100, 3], [0, 1]), np.array([0, -35]))], softmax=True)
    chances = expit(log_probabilities(Model(file)(rows)) @ [-1, 1] / 3)
    truth = (np.random.default_rng(1).random(len(rows)) < chances).astype(int)
    assert auc_lost(truth) < 1.1 * strength.AUC_LOST < auc_lost(None)


def test_an_answer_does_not_depend_on_its_batch(simulation):
    _, gateway = tinted(simulation)
    assert np.allclose(
        gateway(ROWS)[:20], np.concatenate([gateway(row[None]) for row in ROWS[:20]]), atol=1e-4
    )


def test_the_form_of_the_scores_is_kept_and_their_offset_tells_nothing(simulation):
    owner, gateway = tinted(simulation)
    (tint, signs), logits = serving.shared(gateway.kept(NAME), gateway.card), owner.model(ROWS)

    def served(scores):
        own = serving.shared(gateway.kept(NAME), gateway.card, like=scores)[0]
        return own(ROWS, scores, tint.weights(signs))

    chances = softmax(served(logits), axis=1)
    assert np.allclose(served(softmax(logits, axis=1)), chances, atol=1e-4)
    assert np.allclose(np.exp(served(log_softmax(logits, axis=1))), chances, atol=1e-4)
    assert np.allclose(served(logits - logits[:, :1]), served(logits), atol=1e-3)


def test_a_missing_value_is_tinted_like_a_small_one(simulation):
    owner, gateway = tinted(simulation)
    tint, signs = serving.shared(gateway.kept(NAME), gateway.card)
    gaps, small = (np.where(np.arange(64) == 20, np.float32(each), ROWS) for each in (np.nan, -100))
    assert np.array_equal(*(tint(each, owner.model(ROWS), tint.weights(signs)) for each in (gaps, small)))


def test_the_cost_is_what_scikit_learn_measures():
    random = np.random.default_rng(0)
    logs = log_softmax(np.round(random.normal(size=(500, 3))), axis=1)  # with ties
    truth = (logs + random.gumbel(size=logs.shape)).argmax(axis=1)
    found = cost.quality(logs, truth)
    assert found.log_loss == pytest.approx(metrics.log_loss(truth, np.exp(logs)))
    assert found.auc == pytest.approx(metrics.roc_auc_score(truth, np.exp(logs), multi_class="ovr"))
    assert (
        found.calibration_error < 0.1 < cost.quality(log_softmax(9 * logs, axis=1), truth).calibration_error
    )


def exported(simulation, file, *dropped, sample=SAMPLE, zip_maps=None):
    gateway = SimulatedGateway(simulation, simulation.register(file))
    gateway.tint(
        TrainingSample(sample, probes=sample[:250], zip_maps=zip_maps or {}),
        TintOptions(strength=1, dimensions=200),
    )
    return gateway, export.tinted_model(file, gateway.card, gateway.kept(NAME), dropped)


def signature(file):
    session = open_session(file)
    return [(each.name, each.type) for each in (*session.get_inputs(), *session.get_outputs())]


@pytest.mark.parametrize(
    ("classifier", "names"),
    [
        (RandomForestClassifier(8, max_depth=5, random_state=0), np.array(["even", "odd"])),
        (LogisticRegression(), np.array([5, 7, 9])),
    ],
)
def test_a_scikit_learn_model_is_exported_with_its_labels_and_its_map(
    simulation, tmp_path, classifier, names
):
    classifier.fit(digits()[0], names[digits()[1] % len(names)])
    (path := tmp_path / "model.onnx").write_bytes(to_onnx(classifier, ROWS[:1]).SerializeToString())
    gateway, file = exported(simulation, onnx_file.read(path), zip_maps=onnx_file.zip_maps(path))
    assert signature(file) == signature(path.read_bytes())
    labels, maps = open_session(file).run(None, {"X": ROWS})
    chances = np.array([[each[name] for name in names.tolist()] for each in maps])
    assert np.allclose(chances, gateway(ROWS), atol=1e-5) and not np.allclose(
        chances, classifier.predict_proba(ROWS), atol=0.01
    )
    assert labels.tolist() == names[chances.argmax(axis=1)].tolist()


def test_every_output_is_tinted_and_one_that_would_leak_is_refused(simulation):
    model = onnx.load_model_from_string(digit_model(0))
    model.graph.node.extend(
        [
            helper.make_node("Softmax", ["scores"], ["chances"]),
            helper.make_node("ArgMax", ["scores"], ["label"], axis=1),
        ]
    )
    model.graph.output.extend(
        helper.make_tensor_value_info(name, kind, ["n", width])
        for name, kind, width in (
            ("chances", TensorProto.FLOAT, 10),
            ("label", TensorProto.INT64, 1),
            ("x1", TensorProto.FLOAT, 32),
        )
    )
    with pytest.raises(InvalidInput, match="x1 is neither"):
        exported(simulation, model.SerializeToString())
    gateway, file = exported(simulation, model.SerializeToString(), "x1")
    onnx.checker.check_model(file, full_check=True)
    scores, chances, label = open_session(file).run(None, {"input": ROWS})
    assert np.allclose(scores, gateway(ROWS), atol=1e-4) and np.allclose(
        chances, softmax(scores, axis=1), atol=1e-5
    )
    assert np.array_equal(label, scores.argmax(axis=1)[:, None])


@pytest.mark.parametrize(
    ("shape", "opset", "batch"), [((3, 20, 24), 8, "n"), ((24, 20, 3), 13, 1), ((28, 28), 20, "n")]
)
def test_images_of_each_layout_are_exported_in_old_and_new_operator_sets(simulation, shape, opset, batch):
    model = onnx.load_model_from_string(random_linear(shape, 4, batch=batch))
    model.opset_import[0].version = opset
    sample = np.random.default_rng(0).uniform(-1, 1, (2000, *shape)).astype(np.float32)
    gateway, file = exported(simulation, model.SerializeToString(), sample=sample)
    assert np.allclose(Model(file)(sample[:50]), gateway(sample[:50]), atol=1e-4)


def test_a_design_that_does_not_suit_the_input_is_refused(simulation):
    owner, gateway = tinted(simulation)
    design = serving.shared(gateway.kept(NAME), gateway.card)[0].design
    for features in ({}, design.features | {"columns": design.features["columns"] + 64}):
        with pytest.raises(InvalidInput, match="features"):
            Tinter(replace(design, features=features), gateway.card.input_kind, 10).baseline(
                owner.model(design.probes)
            )


def test_the_probes_leave_room_for_the_model_in_a_claim(simulation, monkeypatch):
    gateway = SimulatedGateway(simulation, simulation.register(digit_model(0)))
    beside = 80 * limits.MIB + len(digit_model(0))
    monkeypatch.setattr(limits, "FILING_BYTES", beside + 100 * SAMPLE[0].nbytes)
    with pytest.raises(InvalidInput, match="room for 100 inputs"):
        gateway.tint(TrainingSample(SAMPLE))
    monkeypatch.setattr(limits, "FILING_BYTES", beside + 300 * SAMPLE[0].nbytes)
    assert len(gateway.tint(TrainingSample(SAMPLE)).design.probes) == 300
