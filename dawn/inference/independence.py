"""Decide whether a model may be given several rows at once: only if each answer depends on its row alone."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

import numpy as np
import onnx

from dawn.errors import InvalidInput
from dawn.inputs.kind import InputKind

_KNOWN_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_KNOWN_EXTENSIONS = ("Tokenizer", "Gelu", "BiasGelu", "FastGelu", "Attention", "SkipLayerNormalization")
_BATCH_STATISTICS = ("DynamicQuantizeLinear", "MeanVarianceNormalization")
_ROWS = 8
_TOLERANCE = 1e-4  # of a row's largest value: a kernel may round differently in a larger batch


def graph_may_mix_rows(proto: onnx.ModelProto) -> bool:
    """Whether some node takes a statistic of its whole input, or is one whose working we do not know.

    Dynamic quantisation is the usual case. Its effect can be too small to show on a few trial rows.
    """
    own_functions = {(function.domain, function.name) for function in proto.functions}
    bodies = [proto.graph.node, *(function.node for function in proto.functions)]
    return any(
        _may_mix_rows(node)
        for body in bodies
        for node in _with_subgraphs(body)
        if (node.domain, node.op_type) not in own_functions
    )


def _with_subgraphs(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from _with_subgraphs(attribute.g.node)


def _may_mix_rows(node: onnx.NodeProto) -> bool:
    if node.domain not in _KNOWN_DOMAINS:
        return node.op_type not in _KNOWN_EXTENSIONS
    attributes = {attribute.name: attribute for attribute in node.attribute}
    if node.op_type.startswith("Reduce"):
        return "axes" not in attributes and not any(node.input[1:])
    is_training = "training_mode" in attributes and attributes["training_mode"].i != 0
    return node.op_type in _BATCH_STATISTICS or is_training


def answers_ignore_mates(
    run: Callable[[np.ndarray], np.ndarray], kind: InputKind, harsh: bool = True
) -> bool:
    """Whether made-up rows get the same answers alone as beside other rows.

    With `harsh`, some of the others hold huge values or NaN, which spread through any sum over a batch.
    """
    rows = kind.examples(_ROWS)
    try:
        alone = np.concatenate([run(row[None]) for row in rows])
        if not _agree(run(rows), alone):
            return False
    except InvalidInput:
        return False
    for mates in kind.odd_examples(_ROWS // 2) if harsh else ():
        mixed = rows.copy()
        mixed[1::2] = mates
        with suppress(InvalidInput):  # a model that refuses such a batch gives no answer to sway
            if not _agree(run(mixed)[::2], alone[::2]):
                return False
    return True


def _agree(together: np.ndarray, alone: np.ndarray) -> bool:
    if together.shape != alone.shape or alone.dtype.kind != "f":
        return np.array_equal(together, alone)
    return bool((np.abs(together - alone) <= _TOLERANCE * np.abs(alone).max(axis=1, keepdims=True)).all())
