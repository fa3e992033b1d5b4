"""Directions in which each probe has a part of bounded size, so that missing answers need not be paid for.

A look is cut into blocks. The regression and the bound come from the block that lacks the fewest answers,
and only the choice of that block and its gaps are paid for. Every residual is cut to the bound, which so
limits how far the other missing answers could have reached.
"""

import math

import numpy as np

from dawn import charges
from dawn.schemes.count import Direction
from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.scales import ridge_inverse

_BLOCK = 64  # probes, at most
_FEATURE_RIDGE = 0.5  # of a dimension's usual sum of squares
_CONTROL_RIDGE = 0.1  # of the variance of the model's answers. The controls are much alike, and the rows few.
_UNCUT = 0.25  # of the residuals. The lower the bound, the less a missing answer could have undone.
_ROUNDING = 1e-9  # of the answers' size. A lower bound would blow rounding errors up into whole parts.


class Bounding:
    """What all the bounded directions of a look share: the fitted block, and each probe's weights.

    The look must have an answer, and then so has that block.
    """

    def __init__(self, look: Look) -> None:
        is_answered, features = look.is_answered, look.baseline.features
        places = np.arange(len(is_answered))
        blocks = np.array_split(places, min(len(places), max(2, math.ceil(len(places) / _BLOCK))))
        block = min(blocks, key=lambda block: (~is_answered[block]).sum())
        is_in_block = np.isin(places, block)
        self.is_fitted = is_in_block[is_answered]  # of each answer
        gaps = len(block) - int(self.is_fitted.sum())
        self._charge = math.log2(len(blocks)) + charges.for_subset(len(block), gaps)

        # These come from every probe that was asked, so they do not depend on which were answered.
        weights = features @ ridge_inverse(features, _FEATURE_RIDGE)
        weights /= np.linalg.norm(weights) + 1e-30
        self._seen, self._unseen = weights[is_answered], weights[~is_answered & ~is_in_block]

    def direction(self, view: str, seen: np.ndarray, known: np.ndarray, is_centred: bool) -> Direction:
        """`seen` has a row for each answer, and `known` the controls of each entry of it, along a third axis.

        Each row of those must depend on no other answer but the fitted ones. The model's control is first.
        """
        left = _left_by_regression(seen, known, self.is_fitted)
        lengths = np.linalg.norm(left, axis=1, keepdims=True)
        rounding = _ROUNDING * np.abs(seen[self.is_fitted]).max() + 1e-30
        parts = left / np.maximum(lengths, np.quantile(lengths[self.is_fitted], _UNCUT) + rounding)
        if is_centred:  # It shortens a part. It comes last, since the count relies on it to the last digits.
            parts -= parts.mean(axis=1, keepdims=True)
        unseen = self._unseen if len(self._unseen) else None
        return Direction(view, self._seen.T @ parts, self._charge, unseen, is_centred)


def _left_by_regression(seen: np.ndarray, known: np.ndarray, is_fitted: np.ndarray) -> np.ndarray:
    """A block has too few rows for each column to have slopes of its own, so the columns share them."""
    wanted, controls = (values - values[is_fitted].mean(axis=0) for values in (seen, known))
    given = controls[is_fitted].reshape(-1, controls.shape[2])
    ridge = (_CONTROL_RIDGE * given[:, 0].var() + 1e-6) * np.eye(controls.shape[2])
    left = wanted - controls @ np.linalg.solve(given.T @ given + ridge, given.T @ wanted[is_fitted].ravel())
    return left - np.median(left[is_fitted], axis=0)
