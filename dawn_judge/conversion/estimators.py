"""A fitted scikit-learn estimator or pipeline, as ONNX. It is checked against its own answers."""

import hashlib
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from dawn.errors import InvalidInput, one_line
from dawn.inference import notes, onnx_file, onnx_tables
from dawn.inference.model import Runner
from dawn.inference.notes import Notes
from dawn.service import cache, files
from dawn_judge.conversion import native
from victim_api.intake import samples

_TRIED = 500  # rows of the sample
_LEAST_AGREEING = 0.99  # of them, since float32 can put a value on the other side of a tree's split
_WHAT = "the estimator"


def onnx_of(estimator: Any, sample: Any) -> Path:
    """`sample` is what it takes: a data frame, an array or a list of texts."""
    if not hasattr(estimator, "predict"):
        raise InvalidInput("a model is a path, or a fitted scikit-learn estimator")
    library = type(estimator).__module__.partition(".")[0]
    if library in ("lightgbm", "xgboost", "catboost"):
        file = _of_booster(estimator, library)
    elif isinstance(sample, str | Path):
        raise InvalidInput(
            "with an estimator, give the sample as it takes it: a data frame, an array or texts"
        )
    else:
        try:
            with warnings.catch_warnings(action="ignore"):
                file = _converted(estimator, sample)
        except ImportError as error:
            raise InvalidInput(f"{_WHAT} needs {error.name}: run `pip install '.[tables]'`") from None
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise InvalidInput(f"{_WHAT} cannot be converted: {one_line(error)}") from None
    target = cache.folder() / "converted-1" / hashlib.sha256(file).hexdigest()[:32] / "model.onnx"
    files.write(target, file, replace=False)
    return target


def _of_booster(estimator: Any, library: str) -> bytes:
    def read() -> native.Trees:
        if library == "lightgbm":
            return native.of_lightgbm(getattr(estimator, "booster_", estimator))
        if library == "catboost":
            return native.of_catboost(estimator)
        if not np.isnan(getattr(estimator, "missing", np.nan)):
            raise ValueError("only NaN can stand for a missing value")
        return native.of_xgboost(estimator.get_booster() if hasattr(estimator, "get_booster") else estimator)

    proto = onnx_file.parse(native.converted(read, _WHAT))
    if len(classes := getattr(estimator, "classes_", ())) and len(proto.graph.output) > 1:
        notes.add(proto, Notes(labels=list(map(str, classes))))
    return native.file_of(proto)


def _converted(estimator: Any, sample: Any) -> bytes:
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType, Int64TensorType, StringTensorType
    from sklearn.base import is_classifier
    from sklearn.compose import ColumnTransformer

    names = [str(name) for name in getattr(estimator, "feature_names_in_", ())]
    rows = (sample[names] if names and hasattr(sample, "columns") else sample)[:_TRIED]
    predicted = np.asarray(estimator.predict(rows)).reshape(len(rows), -1)
    first = estimator
    while hasattr(first, "steps"):
        first = first.steps[0][1]
    if names and (isinstance(first, ColumnTransformer) or any(own.kind not in "biuf" for own in rows.dtypes)):
        types = {"f": FloatTensorType, "i": Int64TensorType, "u": Int64TensorType, "b": Int64TensorType}
        taken = [(name, types.get(rows[name].dtype.kind, StringTensorType)([None, 1])) for name in names]
    elif np.ndim(rows) == 1:
        taken = [("text", StringTensorType([None, 1]))]
    else:
        taken = [(native.INPUT, FloatTensorType([None, np.shape(rows)[1]]))]
    kind = "numbers" if not is_classifier(estimator) else "tags" if predicted.shape[1] > 1 else None
    given = [("variable", FloatTensorType([None, predicted.shape[1]]))] if kind == "numbers" else None
    last = estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator
    options = {id(last): {"zipmap": False}} if kind == "tags" else None
    proto: onnx.ModelProto = convert_sklearn(
        estimator, "estimator", taken, final_types=given, options=options
    )
    for node in proto.graph.node:  # its default is American English, which many servers lack
        if node.op_type == "StringNormalizer" and "locale" not in onnx_tables.attributes(node):
            node.attribute.append(onnx.helper.make_attribute("locale", "C.UTF-8"))
    notes.add(proto, Notes(kind=kind, columns=names or None))

    file = onnx_file.without_zip_maps(onnx_file.parse(proto.SerializeToString()))
    runner = Runner(file)
    read = samples.read(rows, runner.input_kind, onnx_tables.every_category(file)).rows
    ours = runner.input_kind.rows(read[:])
    if kind == "numbers" or hasattr(estimator, "predict_proba"):
        theirs = predicted if kind == "numbers" else np.asarray(estimator.predict_proba(rows))
        is_same = native.agrees(runner.run(ours, runner.choose(None)), theirs)
    else:
        is_same = (runner.run(ours, proto.graph.output[0].name).astype(str) == predicted.astype(str)).all(
            axis=1
        )
    if is_same.mean() < _LEAST_AGREEING:
        raise InvalidInput(
            f"{_WHAT} cannot be converted: its ONNX differs on {1 - is_same.mean():.0%} of the sample"
        )
    return native.file_of(proto)
