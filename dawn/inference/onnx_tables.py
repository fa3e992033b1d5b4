"""The classes and categories that the converters of scikit-learn, LightGBM and XGBoost leave in a graph."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dawn.errors import InvalidInput
from dawn.inference.onnx_file import parse
from dawn.inference.sessions import open_session
from dawn.inputs.spec import Column

_PASSING = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Concat")
_ENCODERS = ("OneHotEncoder", "LabelEncoder", "CategoryMapper")
_KEYS = ("cats_strings", "keys_strings", "cats_int64s", "keys_int64s")
_LABEL_TYPES = (onnx.TensorProto.INT64, onnx.TensorProto.STRING)
_TRACER = 20_000  # and up: numbers that are exact in float32, and fit int16


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def source(graph: onnx.GraphProto, tensor: str) -> onnx.NodeProto | None:
    """The node that works this tensor out, past those that only pass it on."""
    makers = {name: node for node in graph.node for name in node.output}
    node = makers.pop(tensor, None)
    while node and node.op_type in _PASSING and (node.op_type != "Concat" or len(node.input) == 1):
        node = makers.pop(node.input[0], None)
    return node


def label_source(graph: onnx.GraphProto) -> onnx.NodeProto | None:
    labelled = [
        declared.name for declared in graph.output if declared.type.tensor_type.elem_type in _LABEL_TYPES
    ]
    return source(graph, labelled[0]) if labelled else None


def class_labels(file: bytes) -> list[str] | None:
    """What the label output holds for each class. An ensemble's members have labels of their own."""
    graph = parse(file).graph
    node = label_source(graph)
    if node and node.op_type in ("ArrayFeatureExtractor", "Gather"):
        for constant in graph.initializer:
            if constant.name == node.input[0]:
                values = numpy_helper.to_array(constant).ravel()
                return list(
                    map(str, (values.astype(np.int64) if values.dtype.kind in "bf" else values).tolist())
                )
    for source in [node] if node else graph.node:
        for name, values in attributes(source).items():
            if name.startswith("classlabels_"):
                return list(map(str, _decoded(values)))
    return None


def every_category(file: bytes) -> set[str]:
    nodes = (node for node in parse(file).graph.node if node.op_type in _ENCODERS)
    return {key for node in nodes for key in _keys(node) if isinstance(key, str)}


def categories(
    file: bytes, columns: Sequence[Column], ranks: dict[str, int]
) -> dict[tuple[str, int], list[Any]]:
    """For each input and place in it. A tracer is fed into every column, and found again at an encoder."""
    proto, feed, origins = parse(file), {}, dict[Any, tuple[str, int]]()
    for column in columns:
        tracers: list[Any] = list(range(_TRACER + len(origins), _TRACER + len(origins) + column.width))
        tracers = list(map(str, tracers)) if column.datatype == "string" else tracers
        origins |= {tracer: (column.name, place) for place, tracer in enumerate(tracers)}
        fed = np.array(tracers).astype(object if column.datatype == "string" else column.datatype)
        feed[column.name] = fed[None] if ranks[column.name] > 1 else fed
    encoders = list(_first_encoders(proto.graph))
    found: dict[tuple[str, int], list[Any]] = {}
    if encoders:
        with suppress(InvalidInput):  # without them, the examples are only less like real rows
            reached = _values_of(proto, [node.input[0] for node in encoders], feed)
            for node in encoders:
                for tracer in reached[node.input[0]].ravel().tolist():
                    if tracer in origins:
                        found.setdefault(origins[tracer], _keys(node))
    return found


def _decoded(values: list[Any]) -> list[Any]:
    return [value.decode(errors="replace") if isinstance(value, bytes) else value for value in values]


def _keys(node: onnx.NodeProto) -> list[Any]:
    own = attributes(node)
    return _decoded(next((own[name] for name in _KEYS if name in own), []))


def _first_encoders(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Those that no other feeds, since one may refuse a tracer."""
    encoded: set[str] = set()
    for node in graph.node:
        is_fed = not encoded.isdisjoint(node.input)
        if is_fed or node.op_type in _ENCODERS:
            encoded.update(node.output)
            yield from [] if is_fed else [node]


def _values_of(
    proto: onnx.ModelProto, tensors: list[str], feed: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    wanted = [name for name in dict.fromkeys(tensors) if name not in feed]
    needed, kept = set(wanted), []
    for node in reversed(proto.graph.node):
        if not needed.isdisjoint(node.output):
            needed.update(node.input)
            kept.append(node)
    if not wanted:
        return feed
    outputs = [onnx.ValueInfoProto(name=name) for name in wanted]
    constants = [tensor for tensor in proto.graph.initializer if tensor.name in needed]
    part = helper.make_graph(kept[::-1], "part", proto.graph.input, outputs, constants)
    file = helper.make_model(part, opset_imports=proto.opset_import, ir_version=max(4, proto.ir_version))
    session = open_session(file.SerializeToString())
    try:
        return feed | dict(zip(wanted, session.run(wanted, feed), strict=True))
    except Exception:  # ONNX Runtime's exceptions have no common base
        raise InvalidInput("the model refuses a tracer") from None
