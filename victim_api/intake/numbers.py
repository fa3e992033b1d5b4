"""Establish that a model gives numbers, tags or a reranker's score, and note that in its file."""

from typing import Literal

import numpy as np
import onnx

from dawn import outputs
from dawn.errors import InvalidInput
from dawn.inference import notes, onnx_tables
from dawn.inference.model import Runner, answerable
from dawn.inference.notes import Notes

Kind = Literal["classes", "numbers", "tags", "relevance"]
_SIGMOIDS = ("Sigmoid", "HardSigmoid")
_REGRESSORS = ("TreeEnsembleRegressor", "LinearRegressor", "SVMRegressor")
_UNBOUNDED = ("Gemm", "MatMul", "Add", *_REGRESSORS)
_CHOOSING = ("Softmax", "LogSoftmax")


def shown_by_graph(
    graph: onnx.GraphProto, runner: Runner, output: str | None, has_labels: bool
) -> Kind | None:
    """Several sigmoids are tags. One number from a regressor is a regression, unless it has two labels."""
    if not any(datatype.startswith("float") for datatype in runner.outputs.values()):
        return None
    try:
        name = runner.choose(output)
    except InvalidInput:  # as for a quantised output, which is a classifier's
        return None
    maker, width = onnx_tables.source(graph, name), runner.first_row(name).size
    if maker and maker.op_type in _SIGMOIDS and width > 1:
        return "tags" if np.abs(_answers(runner, name).sum(axis=1) - 1).max(initial=0) > 0.01 else None
    is_regressor = maker and maker.op_type in _REGRESSORS and not onnx_tables.label_source(graph)
    return "numbers" if is_regressor and width == 1 and not (has_labels or runner.notes.single) else None


def note(
    proto: onnx.ModelProto, output: str | None, runner: Runner, kind: str, names: list[str] | None
) -> None:
    """`runner` runs `proto`."""
    name = runner.choose(output)
    maker, first = onnx_tables.source(proto.graph, name), runner.first_row(name)
    operator = maker.op_type if maker else ""
    if operator in _CHOOSING:
        raise InvalidInput(f"--kind {kind} cannot be applied, since the model ends in a softmax")
    if kind == "relevance" and (first.size > 1 or runner.tokenize is None):
        raise InvalidInput("a reranker takes the tokens of two texts, and gives one number for them")
    if names is not None and len(names) != first.size:
        raise InvalidInput(f"there are {len(names)} labels, and the model has {first.size} outputs")
    given = _answers(runner, name)
    are_chances = operator in _SIGMOIDS or (
        operator not in _UNBOUNDED and ((given >= 0) & (given <= 1)).all()
    )
    forms = outputs.KINDS[kind].forms
    form = forms[-1] if are_chances else forms[0]
    notes.add(proto, Notes(kind=kind, form=form, labels=names, flat=first.ndim < 2))


def _answers(runner: Runner, output: str) -> np.ndarray:
    rows = runner.input_kind.examples()
    rows = rows[answerable(lambda some: runner.run(some, output), rows)]
    return runner.run(rows, output) if len(rows) else np.zeros((0, 1))
