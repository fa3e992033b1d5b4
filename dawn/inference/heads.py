"""Give an owner's file the output that schemes work on: one float score for each class, or one vector.

The change is made in the graph, so the commitment covers it, and the judge and an export need not know of it.
A file that has such an output already keeps its bytes.
"""

from collections.abc import Callable
from itertools import combinations
from typing import Literal

import numpy as np
import onnx
from onnx import TensorProto, helper

from dawn.errors import InvalidInput
from dawn.graphs import Graph
from dawn.inference import notes, onnx_tables
from dawn.inference.model import Runner
from dawn.inference.notes import Notes

Pooling = Literal["none", "mean", "first"]
Head = Callable[[Graph, str], str]  # from the name of the plain output

_QUANTISED = ("int8", "uint8")
_SCALE_AT = {
    "QuantizeLinear": 1,
    "QLinearSoftmax": 3,
    "QLinearMatMul": 6,
    "QLinearConv": 6,
    "QLinearAdd": 6,
    "QGemm": 7,
}
_LEAD = 0.01  # of a tie's winner


def with_scores(proto: onnx.ModelProto, runner: Runner, output: str | None, has_two_labels: bool) -> bool:
    """Whether `proto`, which `runner` runs, had to be changed."""
    is_quantised = runner.outputs.get(output or "") in _QUANTISED or (
        set(runner.outputs.values()) & set(_QUANTISED)
        and not any("float" in datatype for datatype in runner.outputs.values())
    )
    name = runner.choose(output, _QUANTISED) if is_quantised else runner.choose(output)
    first, maker = runner.first_row(name), onnx_tables.source(proto.graph, name)
    voter = onnx_tables.label_source(proto.graph)
    if is_quantised:
        maker = _dequantise(proto, name, maker, first.size)
    if voter and voter.op_type == "SVMClassifier" and not onnx_tables.attributes(voter).get("prob_a"):
        _count_votes(proto, name, voter)
    elif first.size == 1:
        is_chance = maker and maker.op_type in ("Sigmoid", "QLinearSigmoid")
        if not (is_chance or voter or has_two_labels or runner.notes.single):
            raise InvalidInput(
                "the model gives one number for each input, and does not end in a sigmoid. If that is "
                "the logit of a second class, name the two with --labels; otherwise give --kind numbers, or "
                "--kind relevance for a reranker"
            )
        noted = Notes(
            single=runner.notes.single or ("probability" if is_chance else "logit"), flat=first.ndim < 2
        )
        _replace(proto, name, 2, _both_chances if noted.single == "probability" else _both_logits)
        notes.add(proto, noted)
    else:
        return bool(is_quantised)
    return True


def with_embedding(
    proto: onnx.ModelProto,
    runner: Runner,
    output: str | None,
    pooling: Pooling,
    normalises: bool = False,
    width: int | None = None,
) -> None:
    """Pool, scale to length 1, and cut to `width`. Every other output would give the untinted vector away."""
    name = runner.choose(
        output
        or ("last_hidden_state" if pooling != "none" and "last_hidden_state" in runner.outputs else None)
    )
    first = runner.first_row(name)
    if (first.ndim == 3 and runner.tokenize is not None) != (pooling != "none"):
        form = (
            "a vector for each token: give --embedding mean or first"
            if pooling == "none"
            else "no vector for each token: give --embedding none"
        )
        raise InvalidInput(f"the model gives {form}")

    def pooled(graph: Graph, plain: str) -> str:
        if pooling == "first":
            return graph.floats(graph("Gather", plain, np.array(0), axis=1))
        mask = graph.floats("attention_mask")
        summed = graph("MatMul", graph("Reshape", mask, np.array([0, 1, -1])), graph.floats(plain))
        return graph(
            "Div", graph.rows(summed, first.shape[-1]), graph("Max", graph.across("ReduceSum", mask), 1.0)
        )

    def scaled(graph: Graph, plain: str) -> str:
        vectors = graph.rows(graph.floats(plain), first.shape[-1])
        length = graph("Sqrt", graph.across("ReduceSum", graph("Mul", vectors, vectors)))
        return graph("Div", vectors, graph("Max", length, 1e-12))

    if pooling != "none":
        _replace(proto, name, first.shape[-1], pooled)
    if normalises and (pooling != "none" or abs(np.linalg.norm(first) - 1) > 1e-3):
        _replace(proto, name, first.shape[-1], scaled)
    if width and width < first.shape[-1]:
        _replace(
            proto,
            name,
            width,
            lambda graph, plain: graph("Gather", graph.floats(plain), np.arange(width), axis=1),
        )
    kept = [declared for declared in proto.graph.output if declared.name == name]
    del proto.graph.output[:]
    proto.graph.output.extend(kept)


def _replace(proto: onnx.ModelProto, name: str, width: int, head: Head) -> None:
    graph = Graph.within(proto, "head")
    made = head(graph, graph.set_aside(proto.graph, [name])[name])
    graph("Identity", graph.rows(made, width), output=name)
    graph.add_to(proto)
    for output in proto.graph.output:
        if output.name == name:
            output.type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, ["batch", width]))


def _both_chances(graph: Graph, plain: str) -> str:
    second = graph.rows(graph.floats(plain), 1)
    return graph("Concat", graph("Sub", 1.0, second), second, axis=1)


def _both_logits(graph: Graph, plain: str) -> str:
    return graph("Mul", graph.rows(graph.floats(plain), 1), np.array([-0.5, 0.5], np.float32))


def _dequantise(
    proto: onnx.ModelProto, name: str, maker: onnx.NodeProto | None, width: int
) -> onnx.NodeProto | None:
    """Returns the node that made the scores before they were quantised."""
    if maker is None or maker.op_type not in _SCALE_AT:
        raise InvalidInput(
            "the scale of the model's quantised output is not in its file: export it with a float output"
        )
    scale = maker.input[(at := _SCALE_AT[maker.op_type]) : at + 2]
    before = onnx_tables.source(proto.graph, maker.input[0]) if maker.op_type == "QuantizeLinear" else maker

    def head(graph: Graph, plain: str) -> str:
        values = graph.rows(graph.floats(graph("DequantizeLinear", plain, *scale)), width)
        if not (before and before.op_type.endswith("Softmax")):
            return values
        values = graph("Add", values, 1e-9)  # rounding has moved their sum, perhaps to 0
        return graph("Div", values, graph.across("ReduceSum", values))

    _replace(proto, name, width, head)
    return before


def _count_votes(proto: onnx.ModelProto, name: str, voter: onnx.NodeProto) -> None:
    """An SVC scores pairs of classes, and the first with the most wins is its label.

    As in scikit-learn, a class's score is its wins, plus less than a third for its margins.
    """
    own = onnx_tables.attributes(voter)
    classes = len(own.get("classlabels_strings") or own["classlabels_ints"])
    first, second = np.eye(classes, dtype=np.float32)[np.array(list(combinations(range(classes), 2))).T]

    def head(graph: Graph, plain: str) -> str:
        pairs = voter.output[1]
        if classes == 2:
            return graph("Neg", pairs)
        won = graph.floats(graph("Greater", pairs, 0.0))
        votes = graph("Add", graph("MatMul", won, first - second), second.sum(axis=0))
        margins = graph("MatMul", pairs, first - second)
        scores = graph(
            "Add", votes, graph("Div", margins, graph("Mul", graph("Add", graph("Abs", margins), 1.0), 3.0))
        )
        winner = graph("Cast", graph("ArgMax", votes, axis=1), to=TensorProto.INT32)
        is_winner = graph("Equal", winner, np.arange(classes, dtype=np.int32))
        rivals = graph.across("ReduceMax", graph("Where", is_winner, -1.0, scores))
        return graph("Where", is_winner, graph("Max", scores, graph("Add", rivals, _LEAD)), scores)

    _replace(proto, name, classes, head)
