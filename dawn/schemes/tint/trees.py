"""Boosted trees and a forest that learn a model's answers."""

from collections.abc import Callable
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

Copy = Callable[[np.ndarray], np.ndarray]  # flat rows to logits
_BINS = 32
_TRIED = 24  # columns, at each level of a tree
_SKETCH = 3  # random mixtures of the classes, on which splits are chosen
_LEAF = 5  # rows
_LEAST = 1e-4


def boosted(rows: np.ndarray, chances: np.ndarray, random: np.random.Generator, depth: int = 6) -> Copy:
    return boosted_values(rows, np.log(chances + _LEAST), random, depth)


def boosted_values(rows: np.ndarray, wanted: np.ndarray, random: np.random.Generator, depth: int = 6) -> Copy:
    """Learns any numbers, by their squared error."""
    binned = _binning(rows)
    given, start = binned(rows), wanted.mean(axis=0)
    left, trees = wanted - start, []
    for _ in range(100):
        trees.append(_Tree(given, left, depth, random))
        left -= 0.2 * trees[-1](given)
    return lambda asked: start + 0.2 * _summed(trees, binned(asked))


def boosted_by_leaf(rows: np.ndarray, wanted: np.ndarray, **sizes: int | None) -> Copy:
    """A library's trees for each column of `wanted`. They grow a leaf at a time, and err as a thief's do."""
    from sklearn.ensemble import HistGradientBoostingRegressor  # slow to import, and no gateway needs it

    booster = partial(HistGradientBoostingRegressor, early_stopping=False, random_state=0, **sizes)
    with threadpool_limits(1):  # on a busy machine, its threads spend minutes waiting for each other
        fitted = [booster().fit(np.nan_to_num(rows), column) for column in wanted.T]
    return lambda asked: np.column_stack([own.predict(np.nan_to_num(asked)) for own in fitted])


def forest(rows: np.ndarray, chances: np.ndarray, random: np.random.Generator) -> Copy:
    given = (binned := _binning(rows))(rows)
    bags = (random.integers(len(rows), size=len(rows)) for _ in range(30))
    depth = min(11, (len(rows) // _LEAF).bit_length() - 1)  # a level costs as much with few rows as with many
    trees = [_Tree(given[:, bag], chances[bag], depth, random) for bag in bags]
    return lambda asked: np.log(_summed(trees, binned(asked)) / len(trees) + _LEAST)


def _binning(rows: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from rows to the bins of each column."""
    cuts = [
        np.unique(quantiles)
        for quantiles in np.quantile(np.nan_to_num(rows), np.arange(1, _BINS) / _BINS, axis=0).T
    ]
    return lambda given: np.array(
        [own.searchsorted(column) for own, column in zip(cuts, np.nan_to_num(given).T, strict=True)], np.uint8
    )


class _Tree:
    """Grown a level at a time. A node that no split improves sends all its rows left."""

    def __init__(self, bins: np.ndarray, wanted: np.ndarray, depth: int, random: np.random.Generator) -> None:
        classes, node, self._levels = wanted.shape[1], np.zeros(len(wanted), np.intp), []
        sketch = (wanted @ random.normal(size=(classes, min(_SKETCH, max(1, classes - 1))))).T.copy()
        for level in range(depth):
            columns = random.permutation(len(bins))[:_TRIED]
            gains = np.stack(
                [_gains(node * _BINS + bins[column], sketch, 1 << level) for column in columns], axis=1
            )
            best = gains.reshape(len(gains), -1).argmax(axis=1)
            self._levels.append((columns[best // _BINS], best % _BINS))
            node = _descend(bins, node, *self._levels[-1])
        sums = np.stack([np.bincount(node, targets, 1 << depth) for targets in wanted.T], axis=1)
        self._leaves = sums / np.bincount(node, minlength=1 << depth).clip(1)[:, None]

    def __call__(self, bins: np.ndarray) -> np.ndarray:
        node = np.zeros(bins.shape[1], np.intp)
        for level in self._levels:
            node = _descend(bins, node, *level)
        return self._leaves[node]


def _gains(cells: np.ndarray, sketch: np.ndarray, nodes: int) -> np.ndarray:
    """For each node, of a split after each bin. That after the last bin is no split."""
    counts, *sums = (
        np.bincount(cells, mixture, nodes * _BINS).reshape(nodes, _BINS).cumsum(axis=1)
        for mixture in (None, *sketch)
    )
    others = counts[:, -1:] - counts
    gains = sum(total**2 / counts.clip(1) + (total[:, -1:] - total) ** 2 / others.clip(1) for total in sums)
    return np.where((np.minimum(counts, others) >= _LEAF) | (np.arange(_BINS) == _BINS - 1), gains, -1)


def _descend(bins: np.ndarray, node: np.ndarray, columns: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    return 2 * node + (bins[columns[node], np.arange(len(node))] > cuts[node])


def _summed(trees: list[_Tree], bins: np.ndarray) -> np.ndarray:
    return np.sum([tree(bins) for tree in trees], axis=0)
