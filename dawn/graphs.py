"""Write ONNX nodes, for any operator set from 9, and add them to a model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

from dawn.errors import InvalidInput

OLDEST_OPSET = 9
Value = str | np.ndarray | float  # a tensor's name, or a constant
_AXES_AS_INPUT = {"ReduceSum": 13, "ReduceMax": 18, "ReduceMin": 18, "ReduceMean": 18}


class Graph:
    def __init__(self, opset: int = 17, prefix: str = "t") -> None:
        self.opset, self._prefix = opset, prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Value, output: str | None = None, **attributes: Any) -> str:
        """Add a node, and return the name of its result."""
        names = [self._named(given) for given in inputs]
        output = output or f"{self._prefix}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def length(self, rows: str) -> str:
        return self("Sqrt", self.across("ReduceSum", self("Mul", rows, rows)))

    def unit(self, rows: str) -> str:
        return self("Div", rows, self("Max", self.length(rows), 1e-30))

    def clipped(self, rows: str, most: float) -> str:
        """Each row is shortened to this length, if it is longer."""
        return self("Div", rows, self("Max", self("Div", self.length(rows), most), 1.0))

    def across(self, reduction: str, rows: str) -> str:
        """Reduce each row to one column."""
        if self.opset >= _AXES_AS_INPUT[reduction]:
            return self(reduction, rows, np.array([1], np.int64))
        return self(reduction, rows, axes=[1])

    def floats(self, values: str) -> str:
        return self("Cast", values, to=onnx.TensorProto.FLOAT)

    def rows(self, values: str, width: int) -> str:
        return self("Reshape", values, np.array([-1, width], np.int64))

    def numbered(self, texts: str, known: Sequence[str]) -> str:
        """Each text's place among those known, from 1; any other is 0."""
        places = list(range(1, len(known) + 1))
        return self(
            "CategoryMapper",
            texts,
            domain="ai.onnx.ml",
            cats_strings=known,
            cats_int64s=places,
            default_int64=0,
        )

    @classmethod
    def within(cls, proto: onnx.ModelProto, purpose: str) -> "Graph":
        """For nodes that `add_to` will add to this model, which is brought up to the oldest operator set."""
        if not _opset(proto):
            proto.opset_import.append(helper.make_opsetid("", OLDEST_OPSET))
        elif _opset(proto) < OLDEST_OPSET:
            try:
                proto.CopyFrom(version_converter.convert_version(proto, OLDEST_OPSET))
            except RuntimeError:
                raise InvalidInput(
                    f"this needs a model of ONNX operator set {OLDEST_OPSET} or later"
                ) from None
        proto.ir_version = max(proto.ir_version, 4)  # the first in which a constant need not be an input
        return cls(_opset(proto), f"dawn_{purpose}{len(proto.graph.node)}_")

    def set_aside(self, graph: onnx.GraphProto, names: Sequence[str]) -> dict[str, str]:
        """Rename these tensors, so that their names are free."""
        renamed = {name: f"{self._prefix}plain_{name}" for name in names}
        for node in graph.node:
            node.input[:] = [renamed.get(tensor, tensor) for tensor in node.input]
            node.output[:] = [renamed.get(tensor, tensor) for tensor in node.output]
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    self.set_aside(attribute.g, names)
        for described in graph.value_info:
            described.name = renamed.get(described.name, described.name)
        return renamed

    def add_to(self, proto: onnx.ModelProto) -> None:
        proto.graph.node.extend(self.nodes)
        proto.graph.initializer.extend(self.constants)
        lacking = {node.domain for node in self.nodes} - {"", *(opset.domain for opset in proto.opset_import)}
        proto.opset_import.extend(helper.make_opsetid(domain, 1) for domain in sorted(lacking))

    def file(self, inputs: dict[str, np.dtype], outputs: list[str]) -> bytes:
        """A model of these nodes alone, for inputs of any shape."""
        taken = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(kind), None)
            for name, kind in inputs.items()
        ]
        given = [onnx.ValueInfoProto(name=name) for name in outputs]
        sets = [helper.make_opsetid("", self.opset)]
        proto = helper.make_model(
            helper.make_graph([], "graph", taken, given), opset_imports=sets, ir_version=9
        )
        self.add_to(proto)
        return proto.SerializeToString()

    def _named(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        array = value if isinstance(value, np.ndarray) else np.array(value, np.float32)
        self.constants.append(numpy_helper.from_array(array, f"{self._prefix}c{len(self.constants)}"))
        return self.constants[-1].name


def _opset(proto: onnx.ModelProto) -> int:
    return max((opset.version for opset in proto.opset_import if opset.domain in ("", "ai.onnx")), default=0)
