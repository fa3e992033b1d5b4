from functools import partial

import numpy as np
import onnx
import pytest
from onnx import helper
from onnxruntime.capi._pybind_state import get_all_operator_schema
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression

from dawn.errors import InvalidInput
from dawn.inference import onnx_file, onnx_tables
from dawn.inference.model import Model
from dawn.inference.sessions import open_session
from experiments.digits import digit_model, digits, onnx_of, random_linear


def test_the_owner_folds_a_side_file_in_and_the_judge_refuses_one(tmp_path):
    path, rows = tmp_path / "model.onnx", digits()[0][:4]
    onnx.save(
        onnx.load_from_string(digit_model(0)), path, save_as_external_data=True, location="model.onnx.data"
    )
    with pytest.raises(InvalidInput, match="another file"):
        onnx_file.check_self_contained(path.read_bytes())
    folded = onnx_file.read(path)
    onnx_file.check_self_contained(folded)
    assert np.array_equal(Model(folded)(rows), Model(digit_model(0))(rows))
    (tmp_path / "model.onnx.data").unlink()
    with pytest.raises(InvalidInput, match="side file"):
        onnx_file.read(path)


@pytest.mark.parametrize("batch", [1, 4])
def test_a_fixed_batch_size_takes_any_number_of_rows(batch):
    rows = digits()[0][:7]
    assert Model(random_linear([64], 5, batch=batch))(rows) == pytest.approx(
        Model(random_linear([64], 5))(rows), abs=1e-5
    )


def test_a_scikit_learn_model_with_a_label_beside_its_scores(tmp_path):
    rows, labels = digits()
    fitted = LogisticRegression().fit(rows[:300], np.array(["a", "b", "c"])[labels[:300] % 3])
    (tmp_path / "model.onnx").write_bytes(to_onnx(fitted, rows[:1]).SerializeToString())
    file = onnx_file.read(tmp_path / "model.onnx")
    assert onnx_tables.class_labels(file) == ["a", "b", "c"]
    assert Model(file)(rows[:5]) == pytest.approx(fitted.predict_proba(rows[:5]), abs=1e-4)


@pytest.mark.parametrize(
    "content", [b"", b"not a model", random_linear([64], 5)[:500]], ids=["empty", "text", "cut"]
)
def test_a_damaged_file_is_named(tmp_path, content):
    (tmp_path / "broken.onnx").write_bytes(content)
    with pytest.raises(InvalidInput, match=r"broken\.onnx is not an ONNX file"):
        onnx_file.read(tmp_path / "broken.onnx")


@pytest.mark.parametrize(("switch", "varies"), [([], False), (["half"], False), (["half", "on"], True)])
def test_a_dropout_has_chance_only_with_a_switch_for_training(switch, varies):
    node = helper.make_node("Dropout", ["input", *switch], ["scores"])
    file = onnx_of([node], {"half": np.float32(0.5), "on": True}, [64], 64)
    run = partial(open_session(file).run, None, {"input": np.ones((1, 64), np.float32)})
    assert onnx_file.has_chance(file) == varies == (not np.array_equal(run(), run()))


def test_a_switch_that_seems_to_be_off_is_not_trusted_even_in_an_inner_graph():
    inner = helper.make_graph(
        [helper.make_node("Dropout", ["input", "half", "off"], ["kept"])], "inner", [], []
    )
    for node in (
        inner.node[0],
        helper.make_node("If", ["off"], ["scores"], then_branch=inner, else_branch=inner),
    ):
        assert onnx_file.has_chance(onnx_of([node], {"half": np.float32(0.5), "off": False}, [64], 64))


def test_every_operator_of_the_runtime_that_takes_a_seed_has_chance():
    seeded = {
        (schema.domain, schema.name)
        for schema in get_all_operator_schema()
        if "seed" in (*schema.attributes, *(given.name for given in schema.inputs))
    }
    assert len(seeded) > 9
    for domain, name in seeded - {("com.microsoft", "MurmurHash3")}:  # a hash, which keeps no state
        node = helper.make_node(name, ["input"] * 3, ["scores"], domain=domain)
        assert onnx_file.has_chance(onnx_of([node], {}, [64], 64)), name
