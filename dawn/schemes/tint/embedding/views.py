"""The directions of a suspect's embeddings, which may have another width or a rotated space.

Each view first maps them onto the untinted ones. No table plays a part in that.
"""

from collections.abc import Callable

import numpy as np

from dawn.schemes.count import Direction
from dawn.schemes.tint.looks import Look

_RIDGE = 0.02  # of a coordinate's mean variance
ROUNDING = 1e-5  # of the largest singular value. Below it, a processor's rounding decides a direction.
_FURTHEST = 3  # times the median distance from the middle of the answers


def _as_given(answers: np.ndarray, victim: np.ndarray) -> np.ndarray:
    return np.eye(answers.shape[1], victim.shape[1])


def _rotated(answers: np.ndarray, victim: np.ndarray) -> np.ndarray:
    left, sizes, right = np.linalg.svd(answers.T @ victim, full_matrices=False)
    return left * (sizes**2 / (sizes**2 + (ROUNDING * sizes[0]) ** 2 + 1e-300)) @ right


def _mapped(answers: np.ndarray, victim: np.ndarray) -> np.ndarray:
    left, sizes, right = np.linalg.svd(answers, full_matrices=False)
    return right.T * (sizes / (sizes**2 + _RIDGE * (sizes**2).mean() + 1e-30)) @ (left.T @ victim)


# Each gives the matrix from the centred answers to the centred, untinted embeddings.
VIEWS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "embeddings": _as_given,
    "rotated embeddings": _rotated,
    "mapped embeddings": _mapped,
}


def _centred(rows: np.ndarray) -> np.ndarray:
    return rows - rows.mean(axis=0)


def directions(look: Look) -> list[Direction]:
    """Fitted on all the answers that came, so they depend on which are missing. Each has length 1."""
    return [Direction(view, entries_of(residual(view, look), look)) for view in VIEWS]


def entries_of(left: np.ndarray, look: Look) -> np.ndarray:
    """Of a direction, from what is `left` of each answer. Every dimension of φ weighs the same."""
    summed = look.answered.features.T @ left
    if summed.shape[1] == 2:  # a table has one column for these two, which it moves in opposite ways
        summed = np.diff(summed, axis=1)
    entries = summed / (np.linalg.norm(summed, axis=1, keepdims=True) + 1e-30)
    return entries / (np.linalg.norm(entries) + 1e-30)


def residual(view: str, look: Look) -> np.ndarray:
    """What a regression on the untinted model and the references leaves of each answer, in this view."""
    known = look.answered
    controls = [_centred(own) for own in (known.victim, *known.references, known.shared) if own is not None]
    return _left_by_regression(np.stack(controls), seen(view, look))


def bounded_directions(look: Look) -> list[Direction]:
    return []


def shown(view: str, answers: np.ndarray) -> np.ndarray:
    return answers


def seen(view: str, look: Look) -> np.ndarray:
    apart = look.answers - np.median(look.answers, axis=0)
    kept = _shares_within_reach(apart)
    matrix = VIEWS[view](_centred(kept * apart), _centred(look.answered.victim))
    return _centred(kept * (apart if look.subtracted is None else look.answers - look.subtracted)) @ matrix


def _shares_within_reach(apart: np.ndarray) -> np.ndarray:
    """How much of each row is counted. Otherwise one outlier could drown answers that were shrunk."""
    lengths = np.linalg.norm(apart, axis=1, keepdims=True)
    reach = _FURTHEST * np.median(lengths[lengths > 0]) if lengths.any() else 1
    return reach / np.maximum(lengths, reach)


def _left_by_regression(controls: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What a regression leaves, with one slope for each control."""
    given = controls.reshape(len(controls), -1)
    slopes = np.linalg.solve(given @ given.T + 1e-9 * np.eye(len(given)), given @ values.ravel())
    return values - (slopes @ given).reshape(values.shape)
