"""Derive the groups from a graph, by following each layer's units to whatever reads them.

There is a rule for each kind of operator and none for any architecture. Units that reach an output, or
an operator without a rule, stay as they are.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace

from dawn import limits
from dawn.symmetry.graph import Graph, Node
from dawn.symmetry.groups import Group, Slot, Stream

# Operators that treat each unit alike, and whether a positive factor and a sign pass through them.
_UNITWISE = {
    **dict.fromkeys(["Identity", "Dropout", "Neg", "AveragePool", "GlobalAveragePool"], (True, True)),
    **dict.fromkeys(["Relu", "LeakyRelu", "MaxPool", "GlobalMaxPool"], (True, False)),
    **dict.fromkeys(["Tanh", "Softsign", "Erf", "Sin"], (False, True)),
    **dict.fromkeys(
        ["Sigmoid", "HardSigmoid", "HardSwish", "Gelu", "Elu", "Selu", "Softplus"], (False, False)
    ),
    **dict.fromkeys(["Mish", "Clip", "Cast", "QuantizeLinear", "DequantizeLinear"], (False, False)),
}
_HEADS = ("Softmax", "LogSoftmax", "ArgMax")


@dataclass(eq=False)
class _Units:
    """The outputs of one layer. `order` and `scale` lead to the units that share them, as in a union-find."""

    size: int
    block: int
    stream: Stream = field(default_factory=Stream)
    fixed: bool = False
    probe: tuple[str, int, int] | None = None
    order: "_Units | None" = None
    scale: "_Units | None" = None

    def root(self, link: str) -> "_Units":
        units = self
        while parent := getattr(units, link):
            units = parent
        return units

    def join(self, other: "_Units", link: str) -> None:
        if (first := self.root(link)) is not (second := other.root(link)):
            setattr(second, link, first)


@dataclass(frozen=True)
class _Flow:
    """A tensor whose second axis holds these units, one set after another."""

    units: tuple[_Units, ...]
    rank: int
    spread: bool  # a unit has several values

    @property
    def width(self) -> int:
        return sum(units.size for units in self.units)

    @property
    def layout(self) -> tuple:
        return self.rank, self.rank == 2 and self.spread, [units.size for units in self.units]


def trace(graph: Graph) -> tuple[list[Group], list[str]]:
    """The groups, and the kinds of operator that kept some units fixed."""
    if graph.has_subgraphs:  # they can read any tensor
        return [], ["control flow"]
    tracer = _Tracer(graph)
    return tracer.groups(), sorted(tracer.unknown)


class _Tracer:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._made, self._flows = graph, list[_Units](), dict[str | int, _Flow]()
        self._makers: dict[str, Node] = {}
        self.unknown: set[str] = set()
        for self._layer, node in enumerate(graph.nodes):
            if node.kind == "Shape":
                continue
            if flow := self._follow(node):
                self._flows[node.output] = flow
            elif self._fix(node.inputs) and node.kind not in _HEADS:
                self.unknown.add(node.proto.op_type)
            self._makers[node.output] = node
        self._fix(list(graph.outputs))

    def groups(self) -> list[Group]:
        families = defaultdict(list)
        for units in self._made:
            families[units.root("order")].append(units)
        groups = []
        for family in families.values():
            block = math.gcd(*(units.block for units in family))
            if block > limits.GROUP_UNITS:
                self.unknown.add(f"a layer of more than {limits.GROUP_UNITS} units")
            if any(units.fixed for units in family) or block > limits.GROUP_UNITS:
                continue
            streams = defaultdict[_Units, Stream](Stream)
            for units in family:
                stream = streams[units.root("scale")]
                stream.slots += units.stream.slots
                stream.scalable &= units.stream.scalable
                stream.flippable &= units.stream.flippable
            probe = next((units.probe for units in family if units.probe), None)
            groups.append(Group(family[0].size, block, list(streams.values()), probe))
        return groups

    def _follow(self, node: Node) -> _Flow | None:
        """The node's output, if a rule covers it. Nothing is recorded unless one does."""
        flow, others = self._flows.get(node.inputs[0]) if node.inputs else None, node.inputs[1:]
        if node.kind in ("Conv", "Gemm", "MatMul"):
            return self._layer_of(node, flow)
        if node.kind in ("Add", "Sub", "Mul", "Div"):
            return self._arithmetic(node)
        if node.kind == "Concat":
            return self._concatenated(node)
        if flow is None or any(name in self._flows for name in others) or any(node.proto.output[1:]):
            return None
        if node.kind == "BatchNormalization" and len(numbers := _numbers(others)) == 4:
            self._meet(flow, numbers[2], 1)
            self._meet(flow, numbers[3], 0)
            return self._unit_by_unit(flow, *numbers[:2])
        if node.kind in _UNITWISE and all(map(self._is_scalar, others)):
            _limit(flow, *_UNITWISE[node.kind])
            return replace(flow, spread=flow.spread and not node.kind.startswith("Global"))
        if node.kind == "ReduceMean":
            axes = (
                self._graph.constants.get(str(others[0]), []) if others else node.attributes.get("axes", [])
            )
            if sorted(axis % flow.rank for axis in axes) == list(range(2, flow.rank)) != []:
                return _Flow(flow.units, flow.rank if node.attributes.get("keepdims", 1) else 2, False)
        return replace(flow, rank=2) if self._flattens(node) else None

    def _layer_of(self, node: Node, flow: _Flow | None) -> _Flow | None:
        numbers, parts = _numbers(node.inputs[1:]), node.attributes.get("group", 1)
        if not numbers or len(numbers) != len([operand for operand in node.inputs[1:] if operand != ""]):
            return None
        shape, out = self._graph.weights[numbers[0]].shape, int(node.kind == "MatMul")
        if len(shape) < 2 or node.attributes.get("transA") or (out and len(shape) > 2):
            return None
        if any(self._graph.weights[bias].size != shape[out] for bias in numbers[1:]):
            return None
        if out and flow is None and not self._is_matrix(node.inputs[0]):
            return None
        if flow and (flow.rank != len(shape) or shape[1 - out] * parts % flow.width):
            return None
        if flow and parts > 1 and parts == flow.width == shape[0]:
            return self._unit_by_unit(flow, *numbers)
        if flow and parts > 1 and len(flow.units) > 1:
            return None
        if flow:
            self._meet(flow, numbers[0], -1, 1 - out, parts, probe=str(node.inputs[0]))
        result = _Flow((self._new(shape[out], shape[out] // parts),), len(shape), len(shape) > 2)
        for number in numbers:
            self._meet(result, number, 1, out)
        return result

    def _unit_by_unit(self, flow: _Flow, gain: int, shift: int | None = None) -> _Flow:
        """Batch normalisation or a depthwise convolution: the same order, and a new scale."""
        result = replace(flow, units=tuple(self._new(units.size, units.size) for units in flow.units))
        for before, after in zip(flow.units, result.units, strict=True):
            before.join(after, "order")
        self._meet(flow, gain, -1)
        for number in _numbers([gain, shift]):
            self._meet(result, number, 1)
        return result

    def _arithmetic(self, node: Node) -> _Flow | None:
        flows, adds = (
            [self._flows[name] for name in node.inputs if name in self._flows],
            node.kind in ("Add", "Sub"),
        )
        if len(flows) == 2 and flows[0].layout == flows[1].layout:
            for first, second in zip(flows[0].units, flows[1].units, strict=True):
                first.join(second, "order")
                first.join(second, "scale")
            _limit(flows[0], adds, adds)
            return replace(flows[0], spread=flows[0].spread or flows[1].spread)
        if len(flows) != 1 or (node.kind == "Div" and node.inputs[1] in self._flows):
            return None
        flow, other = flows[0], next(name for name in node.inputs if name not in self._flows)
        if self._is_scalar(other):
            _limit(flow, not adds, not adds)
            return flow
        shape = self._graph.weights[other].shape if isinstance(other, int) else ()
        if isinstance(other, int) and (1,) * (flow.rank - len(shape)) + shape == (1, flow.width) + (1,) * (
            flow.rank - 2
        ):
            self._meet(flow, other, int(adds))
            return flow
        return None

    def _concatenated(self, node: Node) -> _Flow | None:
        flows = [self._flows[name] for name in node.inputs if name in self._flows]
        if len(flows) < len(node.inputs) or node.attributes.get("axis", 0) % flows[0].rank != 1:
            return None
        if any(flow.rank != flows[0].rank or (flow.rank == 2 and flow.spread) for flow in flows):
            return None
        units = tuple(units for flow in flows for units in flow.units)
        return replace(flows[0], units=units) if len(units) <= limits.GROUP_UNITS else None

    def _flattens(self, node: Node) -> bool:
        """A classifier's rows stay apart, so a reshape to two axes keeps the batch."""
        if node.kind != "Reshape":
            return node.kind == "Flatten" and node.attributes.get("axis", 1) == 1
        target, maker = self._graph.constants.get(str(node.inputs[1])), self._makers.get(str(node.inputs[1]))
        return (
            len(target) == 2
            if target is not None
            else bool(maker and maker.kind == "Concat" and len(maker.inputs) == 2)
        )

    def _is_matrix(self, name: str | int) -> bool:
        """Of a tensor that no layer has made. MatMul takes any rank, with its units on the last axis."""
        if (maker := self._makers.get(str(name))) and maker.kind in _UNITWISE:
            maker = self._makers.get(str(name := maker.inputs[0]))
        return self._flattens(maker) if maker else self._graph.ranks.get(str(name)) == 2

    def _is_scalar(self, name: str | int) -> bool:
        value = self._graph.weights[name] if isinstance(name, int) else self._graph.constants.get(name)
        return name == "" or (value is not None and value.size == 1 and value.ndim < 3)

    def _new(self, size: int, block: int) -> _Units:
        self._made.append(_Units(size, block))
        return self._made[-1]

    def _meet(
        self, flow: _Flow, weight: int, power: int, axis: int = 0, parts: int = 1, probe: str = ""
    ) -> None:
        start, width = 0, flow.width
        for units in flow.units:
            units.stream.slots.append(Slot(weight, self._layer, power, start, units.size, width, axis, parts))
            units.block = math.gcd(units.block, units.size // parts)
            units.probe = units.probe or ((probe, start, width) if probe else None)
            start += units.size

    def _fix(self, names: list[str | int]) -> bool:
        touched = [units for name in names if name in self._flows for units in self._flows[name].units]
        for units in touched:
            units.fixed = True
        return bool(touched)


def _numbers(inputs: list) -> list[int]:
    return [operand for operand in inputs if isinstance(operand, int)]


def _limit(flow: _Flow, scalable: bool, flippable: bool) -> None:
    for units in flow.units:
        units.stream.scalable &= scalable
        units.stream.flippable &= flippable
