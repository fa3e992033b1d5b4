"""Whether one model is another in disguise, and whether a model grew from a seed.

Likeness after alignment shows neither: independent models look alike once they are aligned too.
"""

import math
from collections import defaultdict, deque
from typing import Literal

import numpy as np

from dawn.inference.model import Model
from dawn.messages import Message
from dawn.symmetry import alignment
from dawn.symmetry.network import Network
from dawn.symmetry.seeds import Seed

THRESHOLD = 128.0
ROUNDING = 1e-4  # the most that float32 leaves of a disguise, relative to a tensor's length


class Exhibit(Message):
    """For each group, B's unit `order[i]`, times `factors[stream][i]`, is A's unit i."""

    version: Literal[1] = 1
    orders: list[list[int]]
    factors: list[list[list[float]]]


class Lineage(Message):
    relation: Literal["disguised-copy", "shared-origin", "none-shown"]
    residual: float | None  # None: the layers differ
    seed_bits: tuple[float, float] | None  # on each model
    fixed_by: list[str]
    exhibit: Exhibit | None


def compare(first: bytes, second: bytes, seed: Seed | None = None, shape: list[int] | None = None) -> Lineage:
    """It runs both models, so the judge uses only `origin_bits`."""
    a, b = Network(first, fold=True), Network(second, fold=True)
    residual, exhibit = recover(a, b) if a.is_like(b) else (None, None)
    copied = residual is not None and residual < ROUNDING and _outputs_agree(first, second, shape)
    bits = (origin_bits(seed, a), origin_bits(seed, b)) if seed else None
    return Lineage(
        relation="disguised-copy"
        if copied
        else "shared-origin"
        if bits and min(bits) >= THRESHOLD
        else "none-shown",
        residual=residual,
        seed_bits=bits,
        fixed_by=sorted({*a.fixed_by, *b.fixed_by}),
        exhibit=exhibit if copied else None,
    )


def recover(a: Network, b: Network) -> tuple[float | None, Exhibit]:
    """The largest relative difference of a tensor once B is aligned with A, and the map that aligns it."""
    found = alignment.align(a.groups, a.weights, b.weights)
    residuals = [
        float(np.linalg.norm(ours - theirs) / (max(np.linalg.norm(ours), np.linalg.norm(theirs)) or 1))
        for ours, theirs in zip(a.weights, found(b.weights), strict=True)
    ]
    exhibit = Exhibit(
        orders=[found.orders[group].tolist() for group in a.groups],
        factors=[[found.factors[stream].tolist() for stream in group.streams] for group in a.groups],
    )
    return max(residuals) if residuals and all(map(math.isfinite, residuals)) else None, exhibit


def origin_bits(seed: Seed, network: Network) -> float:
    """-log2 of |G| exp(-z²/2), which bounds the chance of this match for a model independent of the seed.

    z is the inner product with the seed's weights, over the model's own length. Only the choice among
    the |G| permutations and sign flips may depend on the seed's values; the scales must not.
    """
    groups, best = network.groups, 0.0
    with np.errstate(all="ignore"):
        scaled = alignment.normalising(groups, network.weights)(network.weights)
        initial, weights = ([np.zeros(array.shape, np.float32) for array in scaled] for _ in range(2))
        for number, values, axis in _seeded(seed, network):
            rows = np.nan_to_num(np.moveaxis(scaled[number], axis, 0).astype(float), posinf=0, neginf=0)
            lengths = np.sqrt(np.square(rows).mean(axis=tuple(range(1, rows.ndim)), keepdims=True))
            initial[number][...] = np.moveaxis(values, 0, axis)
            weights[number][...] = np.moveaxis(np.nan_to_num(rows / lengths, posinf=0, neginf=0), 0, axis)
    if not (length := math.sqrt(alignment.inner(weights, weights))):
        return 0.0
    for afresh in (False, True):  # as it stands, in case it is not disguised
        alignment.match(groups, initial, weights, afresh)
        best = max(best, alignment.inner(initial, weights) / length)
    return max(0.0, best**2 / 2 / math.log(2) - sum(group.bits for group in groups))


def _seeded(seed: Seed, network: Network) -> list[tuple[int, np.ndarray, int]]:
    """A weight's number, initial values and axis of outputs. Layers of one shape pair up in order.

    A name counts once. Its twins would have the same values, and the bound needs independent ones.
    """
    waiting = defaultdict[tuple[int, ...], deque](deque)
    for tensor in {tensor.name: tensor for tensor in seed.tensors}.values():
        waiting[tensor.shape].append(tensor)
    result = []
    for node in network.graph.nodes:
        if (
            node.kind in ("Conv", "Gemm", "MatMul")
            and len(node.inputs) > 1
            and isinstance(number := node.inputs[1], int)
        ):
            axis, shape = int(node.kind == "MatMul"), network.weights[number].shape
            queue = waiting[shape[::-1] if axis and len(shape) == 2 else () if axis else shape]
            if queue and (tensor := queue.popleft()).seeded:
                result.append((number, seed.expand(tensor), axis))
    return result


def _outputs_agree(first: bytes, second: bytes, shape: list[int] | None) -> bool:
    a, b = Model(first, shape=shape), Model(second, shape=shape)
    if (a.input.shape, a.input.datatype, a.classes) != (b.input.shape, b.input.datatype, b.classes):
        return False
    rows = np.random.default_rng(0).normal(size=(8, *a.input.shape))
    rows = a.input_kind.rows(rows if a.input.datatype.startswith("float") else np.rint(np.abs(rows)))
    ours, theirs = a(rows), b(rows)
    return bool(np.abs(ours - theirs).max() <= 1e-3 * np.abs(ours).max())
