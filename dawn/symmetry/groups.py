"""A network's symmetries, and how they act on its weights.

A group is a set of units that can be put in any order. It flows through one or more streams, in each
of which a unit may also be rescaled or have its sign flipped. A slot is where a stream meets a weight.
"""

import math
from dataclasses import dataclass, field

import numpy as np

Weights = list[np.ndarray]


@dataclass(frozen=True)
class Slot:
    weight: int
    layer: int  # the node's place in the graph
    power: int  # a unit's factor multiplies the weight (1), divides it (-1), or leaves it (0)
    start: int
    size: int
    width: int  # units along this axis, which concatenation can make more than `size`
    axis: int = 0
    parts: int = 1  # of a grouped convolution

    def view(self, weights: Weights) -> np.ndarray:
        """(parts, units in a part, ...), sharing the weight's memory."""
        array = weights[self.weight]
        before = math.prod(array.shape[: self.axis]) // self.parts
        whole = array.reshape(self.parts, before, self.width // self.parts, -1)
        return whole[:, :, self.start : self.start + self.size // self.parts].swapaxes(1, 2)

    def rows(self, weights: Weights) -> np.ndarray:
        return self.view(weights).reshape(self.size, -1)


@dataclass(eq=False)
class Stream:
    slots: list[Slot] = field(default_factory=list)
    scalable: bool = True
    flippable: bool = True

    @property
    def layer(self) -> int:
        return min(slot.layer for slot in self.slots)

    @property
    def source(self) -> list[Slot]:
        """The incoming weights and bias of the first layer that writes it."""
        layer = self.layer
        return [slot for slot in self.slots if slot.layer == layer and slot.power == 1]

    def multiply(self, weights: Weights, factors: np.ndarray) -> None:
        for slot in self.slots:
            if slot.power:
                view = slot.view(weights)
                view *= (factors**slot.power).astype(view.dtype).reshape(slot.parts, -1, 1, 1)


@dataclass(eq=False)
class Group:
    size: int
    block: int  # units stay within runs of this many, which is fewer than `size` at a grouped convolution
    streams: list[Stream]
    probe: tuple[str, int, int] | None = None  # a tensor of its activations; its start and width in it

    def permute(self, weights: Weights, order: np.ndarray) -> None:
        slots = {(s.weight, s.axis, s.start): s for stream in self.streams for s in stream.slots}
        for slot in slots.values():
            view = slot.view(weights)
            view[...] = slot.rows(weights)[order].reshape(view.shape)

    @property
    def bits(self) -> float:
        """log2 of the number of its permutations and sign flips."""
        flips = self.size * sum(stream.flippable for stream in self.streams)
        return self.size // self.block * math.lgamma(self.block + 1) / math.log(2) + flips


class Map:
    """A symmetry: unit i becomes the old unit `orders[group][i]`, times `factors[stream][i]`."""

    def __init__(self, groups: list[Group]) -> None:
        self.orders = {group: np.arange(group.size) for group in groups}
        self.factors = {stream: np.ones(group.size) for group in groups for stream in group.streams}

    def __call__(self, weights: Weights) -> Weights:
        result = [array.copy() for array in weights]
        for group, order in self.orders.items():
            group.permute(result, order)
        for stream, factors in self.factors.items():
            stream.multiply(result, factors)
        return result

    def permute(self, weights: Weights, group: Group, order: np.ndarray) -> None:
        """Change the weights in place, and add that step to this map. `multiply` does the same."""
        group.permute(weights, order)
        self.orders[group] = self.orders[group][order]
        self.factors |= {stream: self.factors[stream][order] for stream in group.streams}

    def multiply(self, weights: Weights, stream: Stream, factors: np.ndarray) -> None:
        stream.multiply(weights, factors)
        self.factors[stream] = self.factors[stream] * factors


def in_order(groups: list[Group]) -> list[tuple[Group, Stream]]:
    """Every stream, after all those that its source reads."""
    return sorted(
        ((group, stream) for group in groups for stream in group.streams), key=lambda pair: pair[1].layer
    )
