"""An ONNX graph in a plain form, in which each use of a weight has an array of its own."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dawn.inference import onnx_file


@dataclass
class Node:
    kind: str  # empty outside ONNX's own domain
    inputs: list[str | int]  # a tensor's name, or the number of a weight
    output: str
    attributes: dict[str, Any]
    proto: onnx.NodeProto


class Graph:
    """With `fold`, batch normalisation loses its running statistics, or joins the layer before it.

    Exports of one model differ in that, so it is the form in which to compare them.
    """

    def __init__(self, file: bytes, fold: bool = False) -> None:
        onnx_file.check_self_contained(file)
        self._model = onnx.load_model_from_string(file)
        graph = self._model.graph
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self.outputs = [output.name for output in graph.output]
        self.ranks = {declared.name: len(declared.type.tensor_type.shape.dim) for declared in graph.input}
        self.nodes: list[Node] = []
        self.weights: list[np.ndarray] = []
        self.names: list[str] = []  # that the weights had in the file
        for proto in graph.node:
            self._add(proto)
        if fold:
            self._fold()
        kept = {name for node in self.nodes for name in node.inputs} | set(self.outputs)
        if not any(_has_subgraph(node) for node in self.nodes):
            self.constants = {name: value for name, value in self.constants.items() if name in kept}
        inputs = [declared for declared in graph.input if declared.name not in {*self.names, *self.constants}]
        self._model = helper.make_model(
            helper.make_graph([], "model", inputs, list(graph.output)),
            opset_imports=self._model.opset_import,
            ir_version=max(self._model.ir_version, 4),
            functions=self._model.functions,
        )

    @property
    def has_subgraphs(self) -> bool:
        return any(map(_has_subgraph, self.nodes))

    def file(self, weights: list[np.ndarray], shown: tuple[str, ...] = ()) -> bytes:
        """The model with these weights, under new names, and with the `shown` tensors as outputs too."""
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        for node in self.nodes:
            written = model.graph.node.add()
            written.CopyFrom(node.proto)
            written.input[:] = [
                f"weight/{operand}" if isinstance(operand, int) else operand for operand in node.inputs
            ]
        arrays = self.constants | {f"weight/{number}": array for number, array in enumerate(weights)}
        model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in arrays.items())
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in set(shown) - set(self.outputs))
        return model.SerializeToString()

    def _add(self, proto: onnx.NodeProto) -> None:
        kind = proto.op_type if proto.domain in ("", "ai.onnx") else ""
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in proto.attribute}
        known = [self.constants.get(name) for name in proto.input if name]
        if (value := _constant(kind, attributes, known)) is not None:
            self.constants[proto.output[0]] = value
            return
        node = Node(kind, [], proto.output[0], attributes, _copied(proto))
        for name in proto.input:
            value = self.constants.get(name)
            is_weight = value is not None and value.dtype.kind == "f" and value.ndim > 0
            node.inputs.append(self._keep(name, value) if is_weight else name)
        if kind == "Gemm" and not attributes.get("transB") and isinstance(matrix := node.inputs[1], int):
            self.weights[matrix] = np.ascontiguousarray(self.weights[matrix].T)
            _set(node, "transB", 1)
        self.nodes.append(node)

    def _keep(self, name: str, value: Any) -> int:
        self.weights.append(value)
        self.names.append(name)
        return len(self.weights) - 1

    def _fold(self) -> None:
        uses = Counter(name for node in self.nodes for name in node.inputs) + Counter(self.outputs)
        makers, weights = {node.output: node for node in self.nodes}, self.weights
        for node in [user for user in self.nodes if user.kind == "BatchNormalization"]:
            numbers = [operand for operand in node.inputs[1:] if isinstance(operand, int)]
            if len(numbers) < 4:
                continue
            gain, shift, mean, variance = (weights[number] for number in numbers)
            gain = gain / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
            folded = (gain, shift - gain * mean, np.zeros_like(mean), np.ones_like(variance))
            for number, value in zip(numbers, folded, strict=True):
                weights[number] = value
            _set(node, "epsilon", 0.0)
            layer = makers.get(str(node.inputs[0]))
            if layer and layer.kind in ("Conv", "Gemm") and uses[layer.output] == 1:
                self._join(layer, node, gain, folded[1])
        for node in self.nodes:  # a bias of zeros is none
            bias = node.inputs[-1] if node.kind in ("Conv", "Gemm") and len(node.inputs) == 3 else None
            if isinstance(bias, int) and not weights[bias].any():
                node.inputs.pop()
        used = [operand for node in self.nodes for operand in node.inputs if isinstance(operand, int)]
        self.weights, self.names = [weights[n] for n in used], [self.names[n] for n in used]
        renumbered = {old: new for new, old in enumerate(used)}
        for node in self.nodes:
            node.inputs = [
                renumbered[operand] if isinstance(operand, int) else operand for operand in node.inputs
            ]

    def _join(self, layer: Node, norm: Node, gain: np.ndarray, shift: np.ndarray) -> None:
        matrix, bias = [*layer.inputs, ""][1:3]
        if (
            not isinstance(matrix, int)
            or (isinstance(bias, str) and bias)
            or layer.attributes.get("beta", 1) != 1
        ):
            return
        self.weights[matrix] = (self.weights[matrix].T * gain).T.copy()
        shift = shift + gain * self.weights[bias] if isinstance(bias, int) else shift
        layer.inputs[2:] = [self._keep("", shift)]
        layer.output = layer.proto.output[0] = norm.output
        self.nodes = [node for node in self.nodes if node is not norm]


def _constant(kind: str, attributes: dict[str, Any], inputs: list[Any]) -> np.ndarray | None:
    """The output of a node that only dresses a constant up."""
    if kind == "Constant" and "value" in attributes:
        return numpy_helper.to_array(attributes["value"])
    if not inputs or any(operand is None for operand in inputs):
        return None
    if kind == "DequantizeLinear" and not attributes.get("block_size"):
        along = [
            -1 if axis == attributes.get("axis", 1) % max(inputs[0].ndim, 1) else 1
            for axis in range(inputs[0].ndim)
        ]
        step, zero = (
            bound.reshape(along) if bound.size > 1 else bound.reshape(())
            for bound in [*inputs, np.zeros(())][1:3]
        )
        return ((inputs[0].astype(np.float64) - zero) * step).astype(step.dtype)
    if kind == "Transpose":
        return np.ascontiguousarray(inputs[0].transpose(attributes.get("perm")))
    return inputs[0] if kind == "Identity" else None


def _copied(proto: onnx.NodeProto) -> onnx.NodeProto:
    return onnx.NodeProto(
        op_type=proto.op_type, domain=proto.domain, output=proto.output, attribute=proto.attribute
    )


def _set(node: Node, name: str, value: float) -> None:
    node.attributes[name] = value
    others = [attribute for attribute in node.proto.attribute if attribute.name != name]
    node.proto = onnx.NodeProto(
        op_type=node.kind, output=node.proto.output, attribute=[*others, helper.make_attribute(name, value)]
    )


def _has_subgraph(node: Node) -> bool:
    return any(attribute.type in (attribute.GRAPH, attribute.GRAPHS) for attribute in node.proto.attribute)
