"""LightGBM's, XGBoost's and CatBoost's own files, as ONNX. Each is checked against its own library."""

import hashlib
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from dawn import limits
from dawn.errors import InvalidInput, TooLarge, one_line
from dawn.graphs import Graph
from dawn.inference import notes, onnx_file, onnx_tables
from dawn.inference.model import Runner
from dawn.inference.notes import Notes
from dawn.service import cache, files
from dawn_judge.conversion.folders import name_of

INPUT, OPSET = "input", 15
_TRIED = 500  # rows, which reach both sides of the splits
_PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth")


@dataclass(frozen=True)
class Trees:
    """A library's model, as its converter gives it."""

    proto: onnx.ModelProto  # of one tensor of numbers
    predict: Callable[[np.ndarray], np.ndarray]  # the library's own answers to those
    width: int
    names: list[str] | None
    categories: dict[int, list[Any]] = field(default_factory=dict)  # of a column that holds their places


def is_model(path: Path) -> bool:
    return _reader(path) is not None


def onnx_of(path: Path, progress: Callable[[str], None]) -> Path:
    """The file itself, if it is no library's own. The converted one is named after it, and is made once."""
    if (reader := _reader(path)) is None:
        return path
    if path.stat().st_size > limits.MODEL_BYTES:
        raise TooLarge(f"a model may have at most {limits.MODEL_BYTES // limits.MIB} MiB")
    content = path.read_bytes()
    place = cache.folder() / "converted-1" / hashlib.sha256(content).hexdigest()[:32]
    if not (target := place / f"{name_of(Path(path.stem))}.onnx").exists():
        progress(f"converting {path} to ONNX")
        files.write(target, converted(lambda: reader(content), str(path)), replace=False)
    return target


def converted(read: Callable[[], Trees], what: str) -> bytes:
    try:
        trees = read()
        rows = _rows_around_splits(trees)
        theirs = np.asarray(trees.predict(rows), float).reshape(len(rows), -1)
    except ImportError as error:
        raise InvalidInput(
            f"{what} needs {error.name}: run `pip install '.[tables]'` with the model's library"
        ) from None
    except Exception as error:  # each library has its own
        raise InvalidInput(f"{what} cannot be converted: {one_line(error)}") from None
    proto, is_classifier = trees.proto, len(trees.proto.graph.output) > 1
    proto.graph.name, output = "trees", proto.graph.output[-1]
    if not is_classifier:  # converters declare one output, however many there are
        output.type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, None))
    ours = Runner(onnx_file.without_zip_maps(onnx_file.parse(proto.SerializeToString()))).run(
        rows, output.name
    )
    if not agrees(ours[:, 1:] if is_classifier and theirs.shape[1] == 1 else ours, theirs).all():
        raise InvalidInput(f"{what} cannot be converted: the converter's model does not give its answers")
    if trees.categories:
        _take_named_columns(proto, trees)
    notes.add(proto, Notes(kind=None if is_classifier else "numbers", columns=trees.names))
    return file_of(proto)


def file_of(proto: onnx.ModelProto) -> bytes:
    """The same in every process. Converters list operator sets in the order of a Python set."""
    proto.opset_import.sort(key=lambda opset: opset.domain)
    return proto.SerializeToString(deterministic=True)


def agrees(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each row, up to float32's rounding."""
    if ours.shape != theirs.shape:
        return np.zeros(len(theirs), bool)
    return (np.abs(ours - theirs) <= 1e-3 * theirs.std(axis=0) + 1e-4 * np.abs(theirs) + 1e-6).all(axis=1)


def _reader(path: Path) -> Callable[[bytes], Trees] | None:
    with path.open("rb") as file:
        start = file.read(200)
    if path.suffix.lower() in _PICKLES or start.startswith(b"\x80"):
        raise InvalidInput(
            f"{path} is a pickle, which can run code and is never loaded: save the model in its library's "
            "own format or as ONNX, or give the fitted estimator to `Owner.protect` in Python"
        )
    if re.match(rb"(\xef\xbb\xbf)?tree\r?\nversion=", start):
        return _read_lightgbm
    if re.match(rb'\{(\s*"|L\0{7}\x07)learner', start):  # JSON, or its binary form
        return _read_xgboost
    return _read_catboost if start.startswith(b"CBM1") else None


def _read_lightgbm(content: bytes) -> Trees:
    import lightgbm

    text = content.decode("utf-8-sig").replace("\r\n", "\n")
    if "\nend of trees\n" not in text or (
        "\npandas_categorical:" not in text and "\nend of parameters" not in text
    ):
        raise ValueError("the file is cut short")  # on which the library would end the process
    return of_lightgbm(lightgbm.Booster(model_str=text))


def of_lightgbm(booster: Any) -> Trees:
    from onnxmltools import convert_lightgbm

    names, known = booster.feature_name(), booster.pandas_categorical or []
    listed = re.search(
        r"^\[categorical_feature: (.*)\]$", booster.model_to_string(num_iteration=1), re.MULTILINE
    )
    places = sorted(map(int, re.findall(r"\d+", listed[1]))) if listed and known else []
    if len(places) != len(known):
        raise ValueError(
            "it does not say which columns its pandas categories are in; name them all as categorical"
        )
    proto = convert_lightgbm(booster, initial_types=_taken(len(names)), zipmap=False, target_opset=OPSET)
    is_named = names != [f"Column_{at}" for at in range(len(names))]
    return Trees(
        proto, booster.predict, len(names), names if is_named else None, dict(zip(places, known, strict=True))
    )


def _read_xgboost(content: bytes) -> Trees:
    import xgboost

    return of_xgboost(xgboost.Booster(model_file=bytearray(content)))


def of_xgboost(booster: Any) -> Trees:
    """After early stopping it has the trees up to the best round, as its scikit-learn interface uses."""
    import xgboost
    from onnxmltools import convert_xgboost

    best, names, width = booster.attr("best_iteration"), booster.feature_names, booster.num_features()
    if "c" in (booster.feature_types or ()):
        raise ValueError("its converter does not keep native categories: encode them before training")
    own = booster[: int(best) + 1] if best else booster.copy()
    own.feature_names = own.feature_types = None  # the converter knows columns only by number
    proto = convert_xgboost(own, initial_types=_taken(width), target_opset=OPSET)
    return Trees(proto, lambda rows: own.predict(xgboost.DMatrix(rows)), width, names)


def _read_catboost(content: bytes) -> Trees:
    import catboost

    return of_catboost(catboost.CatBoost().load_model(blob=content))


def of_catboost(model: Any) -> Trees:
    if model.get_cat_feature_indices():
        raise ValueError("CatBoost does not export native categories: encode them before training")
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(path := f"{folder}/model.onnx", format="onnx")
        proto = onnx.load(path)
    names, loss = model.feature_names_, model.get_all_params().get("loss_function", "")
    kind = "Probability" if len(proto.graph.output) > 1 else "RawFormulaVal"
    if loss.startswith(("Poisson", "Tweedie")):  # its file gives the logarithm
        graph, kind, name = Graph.within(proto, "link"), "Exponent", proto.graph.output[0].name
        graph("Exp", graph.set_aside(proto.graph, [name])[name], output=name)
        graph.add_to(proto)
    is_named = names != list(map(str, range(len(names))))
    return Trees(
        proto,
        lambda rows: type(model).predict(model, rows, prediction_type=kind),
        len(names),
        names if is_named else None,
    )


def _taken(width: int) -> list[tuple[str, Any]]:
    from onnxmltools.convert.common.data_types import FloatTensorType

    return [(INPUT, FloatTensorType([None, width]))]


def _rows_around_splits(trees: Trees) -> np.ndarray:
    """Each value lies between two of its column's splits, or is 0, a category, or missing."""
    own = [
        onnx_tables.attributes(node)
        for node in trees.proto.graph.node
        if node.op_type.startswith("TreeEnsemble")
    ]
    columns, cuts, modes = (
        np.concatenate([tree[f"nodes_{part}"] for tree in own]) for part in ("featureids", "values", "modes")
    )
    random, rows = np.random.default_rng(0), np.zeros((_TRIED, trees.width), np.float32)
    for at, values in enumerate(rows.T):
        splits = np.unique(cuts[(columns == at) & (modes != b"LEAF")].clip(-1e30, 1e30))
        edges = np.concatenate([splits[:1] - 1, splits, splits[-1:] + 1])
        is_category = at in trees.categories or (modes[columns == at] == b"BRANCH_EQ").any()
        is_wide = np.diff(edges) > 1e-5 * np.abs(edges[1:]) + 1e-30
        tried = [0, *(splits if is_category else (edges[1:] + edges[:-1])[is_wide] / 2)]
        values[:] = np.where(random.random(_TRIED) < 0.03, np.nan, random.choice(tried, _TRIED))
    return rows


def _take_named_columns(proto: onnx.ModelProto, trees: Trees) -> None:
    """An input for each column. A category becomes its place, and one that is not known is missing."""
    graph, parts, taken = Graph.within(proto, "columns"), [], []
    whole = graph.set_aside(proto.graph, [INPUT])[INPUT]
    for at in range(trees.width):
        known, name = trees.categories.get(at), trees.names[at] if trees.names else str(at)
        is_text = any(isinstance(category, str) for category in known or ())
        taken.append(
            helper.make_tensor_value_info(
                name, TensorProto.STRING if is_text else TensorProto.FLOAT, [None, 1]
            )
        )
        if known:
            keys: dict[str, Any] = (
                {"keys_strings": list(map(str, known))}
                if is_text
                else {"keys_floats": list(map(float, known))}
            )
            places = list(map(float, range(len(known))))
            name = graph(
                "LabelEncoder", name, domain="ai.onnx.ml", values_floats=places, default_float=np.nan, **keys
            )
        parts.append(name)
    graph("Concat", *parts, axis=1, output=whole)
    for node in reversed(graph.nodes):
        proto.graph.node.insert(0, node)
    del proto.graph.input[:]
    proto.graph.input.extend(taken)
    for opset in proto.opset_import:
        opset.version = max(opset.version, 2)  # the first of ai.onnx.ml in which an encoder gives floats
