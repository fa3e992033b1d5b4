"""A model's weights together with their symmetries."""

import numpy as np

from dawn.errors import InvalidInput
from dawn.inference.sessions import open_session
from dawn.symmetry.graph import Graph
from dawn.symmetry.groups import Weights
from dawn.symmetry.tracing import trace


class Network:
    """`fixed_by` names the operators without a rule. The units that they touch are in no group."""

    def __init__(self, file: bytes, fold: bool = False) -> None:
        try:
            self.graph = Graph(file, fold)
            self.groups, self.fixed_by = trace(self.graph)
            self.weights: Weights = self.graph.weights
            for slot in (slot for group in self.groups for stream in group.streams for slot in stream.slots):
                slot.view(self.weights)
        except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError):
            raise InvalidInput("the model's graph is malformed") from None

    def is_like(self, other: "Network") -> bool:
        """The same shapes and groups, so that one's maps act on the other's weights."""
        return self._outline() == other._outline()

    def activations(self, weights: Weights, rows: np.ndarray) -> list[np.ndarray]:
        """(units, values) for each group, as the next layer reads them, and last for the first output."""
        probes = [group.probe or ("", 0, 0) for group in self.groups]
        names = (*(name for name, _, _ in probes if name), self.graph.outputs[0])
        session = open_session(self.graph.file(weights, names))
        found = dict(zip(names, session.run(list(names), {session.get_inputs()[0].name: rows}), strict=True))
        result = []
        for group, (name, start, width) in zip(self.groups, probes, strict=True):
            values = found[name].reshape(len(rows), width, -1) if name else np.zeros((1, group.size, 1))
            result.append(values[:, start : start + group.size].swapaxes(0, 1).reshape(group.size, -1))
        return [*result, found[names[-1]].T]

    def _outline(self) -> list:
        streams = [
            (
                group.block,
                stream.scalable,
                stream.flippable,
                [(s.weight, s.power, s.axis, s.start) for s in stream.slots],
            )
            for group in self.groups
            for stream in group.streams
        ]
        return [[array.shape for array in self.weights], streams]
