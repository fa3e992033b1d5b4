"""Outputs and inputs that are not one float for each class in a batch."""

from types import SimpleNamespace

import numpy as np
import pytest
from onnx import TensorProto as T
from scipy.special import expit, softmax

from attacks.simulated_gateway import SimulatedGateway
from dawn.errors import InvalidInput
from dawn.inference.model import Model, Runner
from dawn.schemes.tint import NAME, export
from dawn.schemes.tint.options import TintOptions
from tests.kinds.cases import Served, graph
from victim_api import registry
from victim_api.intake.training_sample import TrainingSample

pytestmark = pytest.mark.usefixtures("steady_tables")
RANDOM = np.random.default_rng(0)
ROWS, W = np.float32(RANDOM.normal(size=(2000, 30))), np.float32(RANDOM.normal(0, 0.3, (30, 3)))
X = [("x", T.FLOAT, ["n", 30])]


def one_number(last, flat):
    weights = W[:, 0] if flat else W[:, :1]
    return graph(
        [("MatMul", "x w", "z"), (last, "z", "p")],
        X,
        [("p", T.FLOAT, ["n"] if flat else ["n", 1])],
        w=weights,
    )


def unbatched(shape):
    nodes = [("Reshape", "x flat", "f"), ("MatMul", "f w", "scores")]
    return graph(nodes, [("x", T.FLOAT, shape)], [("scores", T.FLOAT, [3])], w=W, flat=np.array([30]))


def tinted(simulation, served):
    gateway = SimulatedGateway(simulation, simulation.register(served.prepared.file))
    gateway.tint(TrainingSample(ROWS, probes=ROWS[:250]), TintOptions(monotone=[]))
    return gateway, export.tinted_model(served.prepared.file, gateway.card, gateway.kept(NAME))


@pytest.mark.parametrize(("last", "flat"), [("Sigmoid", False), ("Identity", True)])
@pytest.mark.slow
def test_one_number_for_two_classes_is_served_and_exported_as_one(tmp_path, simulation, last, flat):
    (labels := tmp_path / "labels.txt").write_text("no\nyes")
    served, logits = Served(tmp_path, one_number(last, flat), labels=labels), ROWS[:50] @ W[:, :1]
    assert np.allclose(
        served.predict(inputs=ROWS[:50].tolist()), expit(logits) if last == "Sigmoid" else logits, atol=1e-5
    )

    gateway, file = tinted(simulation, served)
    given, both = Runner(file).run(ROWS[:50], "p"), gateway(ROWS[:50])
    assert np.allclose(given[:, 0], both[:, 1] if last == "Sigmoid" else both[:, 1] - both[:, 0], atol=1e-5)
    assert Runner(file).first_row("p").ndim == 2 - flat
    assert np.allclose(Served(tmp_path, file).predict(inputs=ROWS[:50].tolist()), given, atol=1e-5)


def test_one_number_that_may_be_a_regression_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match="name the two with --labels"):
        Served(tmp_path, one_number("Identity", False))


@pytest.mark.parametrize(("kind", "datatype"), [(T.INT8, "int8"), (T.UINT8, "uint8")])
def test_quantised_inputs_and_outputs(tmp_path, kind, datatype):
    nodes = [
        ("DequantizeLinear", "x step zero", "f"),
        ("MatMul", "f w", "z"),
        ("Softmax", "z", "p"),
        ("QuantizeLinear", "p fine low", "scores"),
    ]
    limits = np.iinfo(datatype)
    numbers = {
        "step": np.array(0.02, "f"),
        "fine": np.array(1 / 256, "f"),
        "low": np.array(limits.min, datatype),
    }
    file = graph(
        nodes,
        [("x", kind, ["n", 30])],
        [("scores", kind, ["n", 3])],
        w=W,
        zero=np.array(9, datatype),
        **numbers,
    )
    served, rows = Served(tmp_path, file), RANDOM.integers(limits.min, limits.max, (20, 30))
    assert np.allclose(
        served.predict(inputs=rows.tolist()), softmax((rows - 9) * 0.02 @ W, axis=1), atol=0.01
    )
    assert f"fit {datatype}" in served.refuses(inputs=[[300] * 30])


@pytest.mark.slow
def test_half_precision_changes_no_label_under_a_tint(tmp_path, simulation):
    nodes = [("MatMul", "x w", "scores")]
    served = Served(
        tmp_path,
        graph(nodes, [("x", T.FLOAT16, ["n", 30])], [("scores", T.FLOAT16, ["n", 3])], w=np.float16(W)),
    )
    plain = np.array(served.predict(inputs=ROWS[:1000].tolist()))
    assert np.allclose(plain, ROWS[:1000] @ W, atol=0.02)
    gateway, file = tinted(simulation, served)
    assert np.array_equal(gateway(np.float16(ROWS[:1000])).argmax(axis=1), plain.argmax(axis=1))
    assert np.allclose(Model(file)(np.float16(ROWS[:9])), gateway(np.float16(ROWS[:9])), atol=0.01)


@pytest.mark.parametrize("shape", [[30], [5, 6], [2, 3, 5], ["n", 30], [1, 5, 6]], ids=str)
@pytest.mark.slow
def test_a_model_without_a_batch_or_that_takes_only_one_row(tmp_path, simulation, shape):
    served, rows = Served(tmp_path, unbatched(shape)), ROWS[:7].reshape(7, *shape[shape[0] in ("n", 1) :])
    assert np.allclose(served.predict(inputs=rows.tolist()), ROWS[:7] @ W, atol=1e-5)
    assert served.prepared.model.input.shape == rows.shape[1:]
    if shape == [30]:
        gateway, file = tinted(simulation, served)
        assert np.allclose(Model(file)(rows), gateway(rows), atol=1e-4)


def test_a_label_that_runs_against_the_scores_is_refused_at_registration(tmp_path):
    nodes = [("MatMul", "x w", "scores"), ("ArgMin", "scores", "label", {"axis": 1})]
    file = graph(nodes, X, [("label", T.INT64, ["n", 1]), ("scores", T.FLOAT, ["n", 3])], w=W)
    served = Served(tmp_path, file)
    assert served.predict(inputs=ROWS[:9].tolist())["label"] == (ROWS[:9] @ W).argmin(axis=1).tolist()
    with pytest.raises(InvalidInput, match="does not name the class with the best score"):
        registry.card_of(served.prepared)


def test_an_ordinary_file_is_registered_as_it_is(tmp_path):
    file = graph([("MatMul", "x w", "scores")], X, [("scores", T.FLOAT, ["n", 3])], w=W)
    assert Served(tmp_path, file).prepared.file == file.SerializeToString()


@pytest.mark.slow
def test_a_slow_model_gets_no_more_probes_than_a_judge_has_time_for(tmp_path, simulation, monkeypatch):
    clock = SimpleNamespace(process_time=iter([0, 800]).__next__)  # half a second for each fitted row
    monkeypatch.setattr("victim_api.tint.protection.time", clock)
    gateway = SimulatedGateway(
        simulation, simulation.register(Served(tmp_path, unbatched([30])).prepared.file)
    )
    assert len(gateway.tint(TrainingSample(ROWS)).design.probes) == pytest.approx(300, abs=1)
