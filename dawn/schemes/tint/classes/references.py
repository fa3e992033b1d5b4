"""Copies of the untinted model. A hearing takes out what they get wrong, since a thief's copy errs alike."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from dawn.schemes.tint import networks, trees
from dawn.schemes.tint.output_tint import Lesson

_ON_FEATURES = ((32,), (128,))  # the hidden layers of each
_LEAVES = (8, 31)
_CLASSES_FOR_BOOSTING = 10  # each class has trees of its own
_TINY_NETWORKS = 3  # whose mean errs as the usual one of that size does
_LEAST = 1e-4


def logits(lesson: Lesson, chances: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Each reference's answers to the probes. A table gets trees and networks, small and large."""
    for widths in _ON_FEATURES:
        yield networks.distil(lesson.features, chances, widths, 5, random)(lesson.probe_features)
    if not lesson.kind.suits_trees:
        return
    rows, probes = (lesson.kind.flat(own, lesson.settings) for own in (lesson.rows, lesson.probes))
    yield trees.forest(rows, chances, random)(probes)
    yield networks.distil(rows, chances, (128, 64), 20, random)(probes)
    yield np.mean(
        [networks.distil(rows, chances, (8,), 30, random)(probes) for _ in range(_TINY_NETWORKS)], 0
    )
    for leaves in _LEAVES if chances.shape[1] <= _CLASSES_FOR_BOOSTING else ():
        yield _boosted(np.nan_to_num(rows), chances, leaves, np.nan_to_num(probes))


def _boosted(rows: np.ndarray, chances: np.ndarray, leaves: int, probes: np.ndarray) -> np.ndarray:
    """A library's trees grow a leaf at a time, as a thief's do. These learn odds against the first class."""
    from sklearn.ensemble import (
        HistGradientBoostingRegressor,
    )  # slow to import, and a gateway needs none of it

    logs = np.log(chances + _LEAST)
    booster = HistGradientBoostingRegressor(max_leaf_nodes=leaves, early_stopping=False, random_state=0)
    with threadpool_limits(1):  # on a busy machine, its threads spend minutes waiting for each other
        others = [booster.fit(rows, odds).predict(probes) for odds in (logs[:, 1:] - logs[:, :1]).T]
    return np.column_stack([np.zeros(len(probes)), *others])
