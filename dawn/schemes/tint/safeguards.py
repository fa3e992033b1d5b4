"""Dependence is not yet copying. Evidence of a tint convicts only if it also has size and breadth.

They can only turn `demonstrated` into `inconclusive`, so they are no part of the bound's proof, and may
see the table. Nothing that the claimant declares, such as the strength, enters them.
"""

from functools import partial

import numpy as np

from dawn.schemes.count import count
from dawn.schemes.nearness import finite
from dawn.schemes.table_tests import CLUSTERS
from dawn.schemes.tint import directions
from dawn.schemes.tint.design import for_each_output
from dawn.schemes.tint.looks import Look

LEAST_SIZE = 0.001  # of the spread of the suspect's answers
_CLEAR_Z = 5.0  # in a view with less, the size could be noise
_NEAR = 0.05  # of a probe's usual distance from the others
_SAME = 0.005  # of that distance in plain coordinates, or between answers
_WIDE = 32  # answers of so many numbers are alike only if they are one stored answer


def size(look: Look, best: str, table: np.ndarray, elsewhere: np.ndarray | None = None) -> float:
    """The tint's part in the answers, as a share of their spread: the most in any view where it is clear.

    If the answers `elsewhere`, on inputs that the judge made, spread wider, that spread is taken. So a thief
    gains nothing by shrinking its scores, nor a claimant by probes on which the suspect is flat.
    """
    fitted = look.baseline.views.directions(look)
    clear = {direction.view for direction in fitted if (direction.entries * table).sum() >= _CLEAR_Z}
    return max(_size_in(look, view, table, elsewhere) for view in clear | {best})


def _size_in(look: Look, view: str, table: np.ndarray, elsewhere: np.ndarray | None) -> float:
    views, (residual, pattern) = look.baseline.views, _residual_and_pattern(look, view, table)
    part = (residual * pattern).sum() / (np.linalg.norm(pattern) + 1e-30)
    share = part / np.sqrt(len(pattern)) / (_spread(views.seen(view, look)) + 1e-30)
    if elsewhere is None:
        return float(share)
    shown = partial(views.shown, view)
    # By the median, so that a thief cannot widen it by recognising a few of the judge's inputs.
    distances = np.linalg.norm(shown(elsewhere) - np.median(shown(elsewhere), axis=0), axis=1)
    own, other = _spread(shown(look.answers)), float(np.median(distances))
    return float(share * own / max(own, other, 1e-30))


def bits_without_clusters(look: Look, view: str, table: np.ndarray, inputs: np.ndarray) -> float:
    """The count without the most influential probes and their near copies. `inputs` are coordinates."""
    residual, pattern = _residual_and_pattern(look, view, table)
    influence, kept = (residual * pattern).sum(axis=1), np.ones(len(inputs), bool)
    # Standardising would make a jitter in a constant column look large, so plain distances count too.
    spaces = [(standardised(inputs), _NEAR), (finite(inputs), _SAME)]
    spaces += [(look.answers, _SAME)] * (look.answers.shape[1] >= _WIDE)
    for _ in range(CLUSTERS):
        most = int(np.where(kept, influence, -np.inf).argmax())
        for points, share in spaces:
            kept &= ~near_copies(points, most, share)
    return count(directions.of(look.keeping(kept)), table).bits if kept.any() else -np.inf


def standardised(coordinates: np.ndarray) -> np.ndarray:
    points = finite(coordinates)
    return points / (points.std(axis=0) + np.float32(1e-15))


def near_copies(points: np.ndarray, of: int, share: float) -> np.ndarray:
    """Which points lie within this share of one point's usual distance from them all."""
    squares = np.square(points - points[of]).sum(axis=1)
    return squares <= share**2 * squares.mean()


def _residual_and_pattern(look: Look, view: str, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pattern is what the table would add to each answer. Both have the same columns."""
    residual = look.baseline.views.residual(view, look)
    return residual, look.answered.features @ for_each_output(table, residual.shape[1])


def _spread(rows: np.ndarray) -> float:
    return float(np.sqrt(rows.var(axis=0).sum()))
