"""Tables with named columns."""

import json

import numpy as np
import pytest
from onnx import TensorProto as T
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from attacks.simulated_gateway import SimulatedGateway
from dawn.inference.model import Model
from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.schemes.tint import NAME, export
from tests.kinds.cases import Served, graph, people, pipeline
from tests.support import scripted
from victim_api.intake.training_sample import TrainingSample

pytestmark = pytest.mark.usefixtures("steady_tables")
FRAME = people()[0][:60]
RECORDS = json.loads(FRAME.to_json(orient="records"))
BACKWARDS = {name: [each[name] for each in RECORDS] for name in reversed(RECORDS[0])}
W = np.float32([[1, 0], [0, 2], [-3, 1]])
PLAIN = graph([("MatMul", "x w", "scores")], [("x", T.FLOAT, ["n", 3])], [("scores", T.FLOAT, ["n", 2])], w=W)


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    return Served(tmp_path_factory.mktemp("columns"), pipeline()[1])


@pytest.mark.parametrize(
    "document",
    [
        {"dataframe_records": RECORDS},
        {"dataframe_records": [dict(sorted(each.items())) | {"id": 7} for each in RECORDS]},
        {
            "dataframe_split": {
                "columns": list(BACKWARDS),
                "data": list(zip(*BACKWARDS.values(), strict=True)),
            }
        },
        {"dataframe_split": {"data": [list(each.values()) for each in RECORDS]}},
        {"inputs": BACKWARDS},
        {
            "inputs": {
                name.upper().replace("-", "_"): [[each] for each in own] for name, own in BACKWARDS.items()
            }
        },
        {"instances": RECORDS},
    ],
)
def test_columns_match_by_name_in_any_order(served, document):
    given = served.predict(**document)
    assert FRAME.isna().any().any() and given["output_label"] == pipeline()[0].predict(FRAME).tolist()
    assert np.allclose(given["output_probability"], pipeline()[0].predict_proba(FRAME), atol=1e-4)


@pytest.mark.parametrize("format", ["oip", "oip-binary", "mlflow", "tf-serving"])
def test_the_judge_speaks_columns_in_each_format(served, format):
    model = served.prepared.model
    with scripted(served.relay) as url:
        answers = Remote(Suspect(url=url, model="m", format=format), sent=model.input)(
            model.input_kind.from_columns(BACKWARDS)
        )
    assert np.allclose(answers.scores, pipeline()[0].predict_proba(FRAME), atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"age": [None] * 60}, "age: it takes whole numbers, and so no missing value"),
        ({"age": [1.5] * 60}, "age: the model takes whole numbers"),
        ({"debt": ["much"] * 60}, "the column debt"),
        ({"debt": [1]}, "one value for each row"),
        ({"job": [0.5] * 60}, "job: it takes text"),
        ({"job": ["x" * 129] * 60}, "at most 128 bytes"),
        ({"job": None}, "the column job is missing"),
        ({"job": None, "JOB": ["a"] * 60, "Job": ["b"] * 60}, "the column job is ambiguous"),
        ({"job": [""] * 1025}, "at most 1024 rows"),
    ],
)
def test_a_bad_column_is_named(served, change, message):
    assert message in served.refuses(inputs={name: own for name, own in (BACKWARDS | change).items() if own})


def test_a_rows_own_bytes_are_no_request(served):
    assert "takes the columns" in served.refuses(inputs=served.prepared.model.input_kind.examples().tolist())


def test_blocks_of_columns_and_a_category_that_the_model_refuses(tmp_path):
    table = np.array([[at % 7, at % 3, "ab"[at % 2], "xyz"[at % 3]] for at in range(42)], object)
    steps = ColumnTransformer([("numbers", "passthrough", [0, 1]), ("texts", OneHotEncoder(), [2, 3])])
    fitted = make_pipeline(steps, LogisticRegression()).fit(table, np.arange(42) % 2)
    file = convert_sklearn(
        fitted, initial_types=[("n", FloatTensorType([None, 2])), ("t", StringTensorType([None, 2]))]
    )
    served, expected = Served(tmp_path, file, columns=["p", "q", "r", "s"]), fitted.predict(table).tolist()
    assert served.prepared.model.input.columns[1].known == (("a", "b"), ("x", "y", "z"))
    for columns in ({"t": table[:, 2:], "n": table[:, :2]}, dict(zip("srqp", table.T[::-1], strict=True))):
        assert (
            served.predict(inputs={name: own.tolist() for name, own in columns.items()})["output_label"]
            == expected
        )
    assert "category that it does not know" in served.refuses(inputs=[[1, 1, "a", "q"]])


def test_one_tensor_takes_names_from_its_owner(tmp_path):
    served = Served(tmp_path, PLAIN, columns=["a", "b", "c"])
    assert (
        served.predict(dataframe_records=[{"c": 3, "a": 1, "b": 2}])
        == served.predict(inputs=[[1, 2, 3]])
        == [[-8, 7]]
    )
    tensors = [
        {"name": name, "datatype": "FP64", "shape": [1], "data": [value]}
        for name, value in zip("bca", (2, 3, 1), strict=True)
    ]
    assert served.post("/v2/models/m/infer", {"inputs": tensors})["outputs"][0]["data"] == [-8, 7]
    assert "the column c is missing" in served.refuses(dataframe_records=[{"a": 1, "b": 2, "d": 3}])


def test_a_model_without_names_refuses_named_columns_and_sorts_numbered_ones(tmp_path):
    served = Served(tmp_path, PLAIN)
    for names in ("zyx", ["2019", "2020", "2021"]):
        assert "--columns" in served.refuses(dataframe_records=[dict(zip(names, (1, 2, 3), strict=True))])
    assert served.predict(dataframe_records=[{"2": 3, "0": 1, "1": 2}]) == [[-8, 7]]


def test_marks_hold_under_noise_but_not_for_another_category(served, simulation):
    kind = served.prepared.model.input_kind
    rows, random = kind.from_columns(people()[0][:400].to_dict("list")), np.random.default_rng(0)
    gateway = SimulatedGateway(
        simulation, simulation.register(served.prepared.file, mapping=kind.calibrate(rows, None)), rate=0.3
    )
    given, plain = gateway(rows).argmax(axis=1), served.prepared.model(rows).argmax(axis=1)
    marked, mapping = given != plain, gateway.registration.mapping()
    moved = np.stack([kind.perturbed(row, random) for row in rows[marked]])
    assert marked.sum() > 40 and (moved != rows[marked]).any(axis=1).all()
    assert np.array_equal(gateway(moved).argmax(axis=1), given[marked])
    other = kind.from_columns(kind.to_columns(rows[:1]) | {"job": ["new"]})
    assert not mapping.confirms(other[0], rows[0])


@pytest.mark.slow
def test_an_export_has_the_gateways_tint_and_the_same_inputs(served, simulation):
    kind, file = served.prepared.model.input_kind, served.prepared.file
    rows, gateway = (
        kind.from_columns(people()[0][:2000].to_dict("list")),
        SimulatedGateway(simulation, simulation.register(file)),
    )
    assert gateway.tint(TrainingSample(rows, probes=rows[:250])).cost.labels_changed == 0
    exported = Model(export.tinted_model(file, gateway.card, gateway.kept(NAME)))
    assert exported.input == served.prepared.model.input
    assert np.allclose(exported(rows), gateway(rows), atol=1e-5)
    assert np.abs(exported(rows) - served.prepared.model(rows)).mean() > 0.01
