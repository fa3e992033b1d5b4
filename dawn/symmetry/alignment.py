"""Put one network's units in the order of another's. Each method gives the map that does it.

All but `by_both`, `align` and `align_from_output` are those of Cretu et al., and only permute.
"""

from collections.abc import Callable, Iterable

import numpy as np

from dawn.symmetry.groups import Group, Map, Slot, Stream, Weights, in_order
from dawn.symmetry.network import Network

_ROUNDS = 12
_PROGRESS = 1.003  # a round that gains less is the last


def at_random(groups: list[Group], random: np.random.Generator) -> Map:
    result = Map(groups)
    for group in groups:
        result.orders[group] = random.permuted(np.arange(group.size).reshape(-1, group.block), axis=1).ravel()
    return result


def by_sorting(groups: list[Group], weights: Weights) -> Map:
    """By the sum of each unit's incoming weights. It needs no reference, and is applied to both networks."""
    result = Map(groups)
    for group in groups:
        sums = group.streams[0].source[0].rows(weights).sum(axis=1)
        result.orders[group] = np.lexsort((sums, np.arange(group.size) // group.block))
    return result


def bottom_up(groups: list[Group], reference: Weights, weights: Weights) -> Map:
    return _by_weights(groups, reference, weights, lambda group: group.streams[0].source)


def top_down(groups: list[Group], reference: Weights, weights: Weights) -> Map:
    def outgoing(group: Group) -> list[Slot]:
        slots = [slot for stream in group.streams for slot in stream.slots if slot.power == -1]
        return [max(slots, key=lambda slot: slot.layer)] if slots else []

    last_first = sorted(groups, key=lambda group: -max((slot.layer for slot in outgoing(group)), default=0))
    return _by_weights(last_first, reference, weights, outgoing)


def by_activations(
    network: Network, reference: Weights, weights: Weights, rows: np.ndarray, correlate: bool = False
) -> Map:
    """The least distance between matched units' activations on these rows, or the most correlation."""
    result = Map(network.groups)
    seen = [network.activations(arrays, rows) for arrays in (reference, weights)]
    for group, first, second in zip(network.groups, *seen, strict=False):
        if correlate:
            first, second = standardised(first), standardised(second)
        result.orders[group] = _assign(group, _blocks(group, first, second))
    return result


def by_both(network: Network, reference: Weights, weights: Weights, rows: np.ndarray) -> Map:
    """Match by activations, then again with each unit's incoming and outgoing weights as a second vote."""
    seen = [network.activations(arrays, rows) for arrays in (reference, weights)]
    result, weights = Map(network.groups), [array.copy() for array in weights]
    alike = {group: _blocks(group, *pair) for group, *pair in zip(network.groups, *seen, strict=False)}
    for group, similarity in alike.items():
        result.permute(weights, group, _assign(group, similarity))
    reference = _evened(reference)
    for group, similarity in reversed(alike.items()):
        slots = [slot for stream in group.streams for slot in stream.slots if slot.power]
        placed = np.take_along_axis(
            similarity, result.orders[group].reshape(-1, 1, group.block) % group.block, 2
        )
        total = _vote(placed) + _vote(_similarity(group, slots, reference, _evened(weights)))
        result.permute(weights, group, _assign(group, total))
    return result


def _vote(similarity: np.ndarray) -> np.ndarray:
    """With a spread of 1, once what no assignment can change is taken out."""
    centred = similarity - similarity.mean(axis=1, keepdims=True)
    centred -= centred.mean(axis=2, keepdims=True)
    return centred / (centred.std() or 1)


def standardised(activations: np.ndarray) -> np.ndarray:
    """So that the inner product of two rows is their correlation. That of a dead unit is 0."""
    centred = activations - activations.mean(axis=1, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-8)


def align(groups: list[Group], reference: Weights, weights: Weights) -> Map:
    """Take the scales out of both, match orders and signs, and give each unit its partner's scale."""
    theirs, ours = normalising(groups, reference), normalising(groups, weights)
    result = match(groups, _evened(theirs(reference)), _evened(ours(weights)))
    return _with_partners_scales(result, groups, ours, theirs)


def align_from_output(groups: list[Group], reference: Weights, weights: Weights) -> Map:
    """Top-down on the directions of outgoing weights, and then their lengths: for attacks on late layers."""
    theirs, ours = (normalising(groups, arrays, outgoing=True) for arrays in (reference, weights))
    return _with_partners_scales(top_down(groups, theirs(reference), ours(weights)), groups, ours, theirs)


def _with_partners_scales(result: Map, groups: list[Group], ours: Map, theirs: Map) -> Map:
    for group, stream in in_order(groups):
        result.factors[stream] *= ours.factors[stream][result.orders[group]] / theirs.factors[stream]
    return result


def normalising(groups: list[Group], weights: Weights, outgoing: bool = False) -> Map:
    """Gives each scalable unit's incoming or outgoing weights length 1: rescaled copies become one."""
    result, weights = Map(groups), [array.copy() for array in weights]
    for _, stream in list(in_order(groups))[:: -1 if outgoing else 1]:
        slots = [slot for slot in stream.slots if slot.power == -1] if outgoing else stream.source
        if stream.scalable and slots:
            lengths = np.sqrt(sum(np.square(s.rows(weights), dtype=float).sum(axis=1) for s in slots))
            lengths = np.where(lengths > 1e-30, lengths, 1)
            result.multiply(weights, stream, lengths if outgoing else 1 / lengths)
    return result


def match(groups: list[Group], reference: Weights, weights: Weights, afresh: bool = True) -> Map:
    """Raise the inner product with the reference by permutations and sign flips, changing `weights` in place.

    One pass from the input undoes an exact disguise. Later rounds weigh all that each group touches.
    """
    result = Map(groups)

    def flip(stream: Stream, slots: list[Slot]) -> None:
        if stream.flippable:
            agreement = sum(
                np.einsum("ij,ij->i", s.rows(reference), s.rows(weights)) for s in slots if s.power
            )
            result.multiply(weights, stream, np.where(np.less(agreement, 0), -1.0, 1.0))

    def reorder(group: Group, parts: dict[Stream, list[Slot]]) -> None:
        each = ((stream, _similarity(group, slots, reference, weights)) for stream, slots in parts.items())
        total = sum(np.abs(scores) if stream.flippable else scores for stream, scores in each)
        result.permute(weights, group, _assign(group, np.asarray(total)))
        for stream, slots in parts.items():
            flip(stream, slots)

    for group, stream in in_order(groups) if afresh else ():
        if stream is group.streams[0]:
            reorder(group, {stream: stream.source})
        else:
            flip(stream, stream.source)
    reached = inner(reference, weights)
    for _ in range(_ROUNDS):
        for group in groups:
            reorder(group, {stream: stream.slots for stream in group.streams})
        before, reached = reached, inner(reference, weights)
        if reached <= abs(before) * _PROGRESS:
            break
    return result


def inner(first: Weights, second: Weights) -> float:
    return sum(
        float(np.einsum("i,i->", a.ravel(), b.ravel(), dtype=float))
        for a, b in zip(first, second, strict=True)
    )


def _evened(weights: Weights) -> Weights:
    """Each tensor with a root mean square of 1, so that no layer drowns the others."""
    return [
        (array / (np.sqrt(np.square(array, dtype=float).mean()) or 1)).astype(np.float32) for array in weights
    ]


def _by_weights(
    groups: list[Group], reference: Weights, weights: Weights, slots: Callable[[Group], list[Slot]]
) -> Map:
    result, weights = Map(groups), [array.copy() for array in weights]
    for group in groups:
        result.permute(weights, group, _assign(group, _similarity(group, slots(group), reference, weights)))
    return result


def _similarity(group: Group, slots: Iterable[Slot], reference: Weights, weights: Weights) -> np.ndarray:
    total = np.zeros((group.size // group.block, group.block, group.block), np.float32)
    for slot in slots:
        total += _blocks(group, slot.rows(reference), slot.rows(weights))
    return total


def _blocks(group: Group, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shape = (group.size // group.block, group.block, -1)
    return first.reshape(shape) @ second.reshape(shape).swapaxes(1, 2)


def _assign(group: Group, similarity: np.ndarray) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment  # slow to import, and most cases never need it

    orders = [
        linear_sum_assignment(similarities, maximize=True)[1]
        for similarities in np.nan_to_num(similarity, posinf=0, neginf=0)
    ]
    return (np.array(orders) + np.arange(0, group.size, group.block)[:, None]).ravel()
