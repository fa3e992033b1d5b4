"""A direction in which each probe has a part of bounded size that no other probe's answer affects.

The regression and the bound come from the look's first probes, and only those that are missing there are
paid for. Every residual is cut to the bound, which so limits how far the others could have reached.
"""

import numpy as np

from dawn import charges
from dawn.schemes.count import Direction
from dawn.schemes.tint.looks import Look

_FITTED_ON = 48  # the first probes of a look


def fitted_count(look: Look) -> int:
    """How many of the first answers a bounded direction may be fitted on."""
    return int(look.is_answered[: _first(look)].sum())


def direction(view: str, look: Look, seen: np.ndarray, known: np.ndarray) -> Direction:
    """`seen` has a row for each answer, and `known` the controls of each entry of it, along a third axis.

    Each row of those must depend on no other answer but the `fitted_count` first ones.
    """
    first, fitted, features = _first(look), fitted_count(look), look.baseline.features
    unseen, scale = features[first:][~look.is_answered[first:]], np.linalg.norm(features) + 1e-30
    wanted, controls = (values - values[:fitted].mean(axis=0) for values in (seen, known))
    given = controls[:fitted].reshape(-1, controls.shape[2])
    slopes = np.linalg.solve(given.T @ given + 1e-6 * np.eye(len(given.T)), given.T @ wanted[:fitted].ravel())
    lengths = np.linalg.norm(left := wanted - controls @ slopes, axis=1, keepdims=True)
    parts = left / np.maximum(lengths, np.median(lengths[:fitted]) + 1e-30)  # of length at most 1
    entries, charge = look.answered.features.T @ parts / scale, charges.for_subset(first, first - fitted)
    return Direction(view, entries, charge, unseen / scale if len(unseen) else None)


def _first(look: Look) -> int:
    return min(_FITTED_ON, len(look.is_answered) // 2)
