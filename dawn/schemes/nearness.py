"""Whether an accused's marks were drawn for the very inputs of a hearing.

The accused chose its own mapping, which could stretch a few marks over every input. So the judge measures
nearness itself.
"""

from collections.abc import Callable

import numpy as np

from dawn import inputs
from dawn.schemes.replay import Replay
from dawn.schemes.transcript import Recording

_NEAR = 0.125  # of the usual gap between inputs, within which a mark's own input must lie
_APART = 3  # times that gap, by which most inputs must lie from their nearest neighbour


def has_near_mark(recording: Recording, replay: Replay) -> np.ndarray:
    """For each recorded input, whether its mark was drawn for a near copy, which no chance could explain."""
    is_near, kind = np.zeros(len(recording.rows), bool), replay.card.input_kind
    received = {at: row for at in range(len(is_near)) if (row := replay.alone(at)[0]) is not None}
    points = kind.coordinates(np.concatenate(list(received.values())))
    if points.shape[1] != inputs.of(replay.heard.input).coordinates(recording.rows[:1]).shape[1]:
        return is_near  # in fewer dimensions, marks could lie near every input
    gaps = _gaps_among(points)
    limit = _NEAR * gaps(points, np.roll(points, 1, axis=0)).mean()
    tried = range(0, len(points), -(-len(points) // 32))
    nearest = [np.delete(gaps(points, points[[at]]), at).min(initial=np.inf) for at in tried]
    if np.median(nearest) < _APART * limit:
        return is_near  # inputs come near each other by chance, and so could a thief's marks
    for at, point in zip(received, points, strict=True):
        if mark := replay.reruns[at].mark:
            is_near[at] = gaps(point[None], kind.coordinates(mark.trigger[None]))[0] <= limit
    return is_near


def finite(coordinates: np.ndarray) -> np.ndarray:
    return np.nan_to_num(coordinates.astype(np.float32), posinf=0, neginf=0).clip(-1e15, 1e15)


def _gaps_among(points: np.ndarray) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A squared distance between rows, in the spreads of these points' columns. None adds more than 1."""
    spreads = finite(points).std(axis=0)

    def gaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        apart = np.abs(finite(first) - finite(second))[:, spreads > 0] / spreads[spreads > 0]
        return np.square(apart.clip(max=1)).sum(axis=1)

    return gaps
