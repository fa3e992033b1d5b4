"""ONNX files: make an owner's file self-contained, and check that a stranger's is."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message  # type: ignore[import-untyped]

from dawn import limits
from dawn.errors import InvalidInput, TooLarge, one_line

_RANDOM = re.compile("Random|Multinomial|Bernoulli|Dropout|Sampling")


def read(path: Path) -> bytes:
    """The model at `path` with side files folded in, and scikit-learn's ZipMap output as a tensor."""
    _check_size(path.stat().st_size)
    graph = parse(path.read_bytes(), str(path))
    try:
        onnx.load_external_data_for_model(graph, str(path.parent))
    except (onnx.checker.ValidationError, OSError, ValueError) as error:
        raise InvalidInput(f"{path}: its side file of weights cannot be read: {one_line(error)}") from None
    return without_zip_maps(graph)


def without_zip_maps(graph: onnx.ModelProto) -> bytes:
    for node in graph.graph.node:
        for output in graph.graph.output:
            if node.op_type == "ZipMap" and output.name == node.output[0]:
                node.CopyFrom(onnx.helper.make_node("Identity", node.input, node.output))
                output.type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None))
    file = graph.SerializeToString(deterministic=True)
    _check_size(len(file))
    return file


def check_self_contained(file: bytes) -> None:
    _check_size(len(file))
    if any(
        tensor.data_location == onnx.TensorProto.EXTERNAL for tensor in _every(onnx.TensorProto, parse(file))
    ):
        raise InvalidInput("the model refers to weights in another file, which its commitment does not cover")


def zip_maps(path: Path) -> dict[str, list[int] | list[str]]:
    """The keys of each output that `read` turns into a tensor."""
    return {
        node.output[0]: [text.decode() for text in attribute.strings] or list(attribute.ints)
        for node in parse(path.read_bytes(), str(path)).graph.node
        if node.op_type == "ZipMap"
        for attribute in node.attribute
    }


def with_output(file: bytes, tensor: str) -> bytes:
    """The model with one of its inner tensors as a further output."""
    graph = parse(file)
    graph.graph.output.append(onnx.ValueInfoProto(name=tensor))
    return graph.SerializeToString()


def last_hidden_layer(file: bytes) -> str:
    dense = [node for node in parse(file).graph.node if node.op_type in ("Gemm", "MatMul")]
    if not dense:
        raise InvalidInput("the median mapping needs a model that ends in a dense layer")
    return dense[-1].input[0]


def _check_size(size: int) -> None:
    if size > limits.MODEL_BYTES:
        raise TooLarge(f"a model may have at most {limits.MODEL_BYTES // limits.MIB} MiB")


def parse(file: bytes, what: str = "the model") -> onnx.ModelProto:
    try:
        graph = onnx.load_model_from_string(file)
    except DecodeError:
        raise InvalidInput(f"{what} is not an ONNX file, or is damaged") from None
    if not graph.graph.node:
        raise InvalidInput(f"{what} is not an ONNX file, or is empty")
    return graph


def operators(file: bytes) -> set[str]:
    return {node.op_type for node in _every(onnx.NodeProto, parse(file))}


def has_chance(file: bytes) -> bool:
    """Whether it may draw random numbers. Even with a seed, each run then leaves a state for the next."""
    return any(
        # A dropout's third input can switch training on, and a file has many ways to hide its value.
        any(node.input[2:]) if node.op_type == "Dropout" else _RANDOM.search(node.op_type)
        for node in _every(onnx.NodeProto, parse(file))
    )


def _every(kind: Any, message: Any) -> Iterator[Any]:
    """Every tensor or node, wherever it hides: subgraphs, functions, attributes, sparse values."""
    if isinstance(message, kind):
        yield message
    if isinstance(message, onnx.TensorProto):
        return
    for field, value in message.ListFields():
        if field.message_type is not None:
            for child in [value] if isinstance(value, Message) else value:
                yield from _every(kind, child)
