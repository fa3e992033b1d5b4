"""Copies of the untinted model. A hearing takes out what they get wrong, since a thief's copy errs alike."""

from collections.abc import Iterator

import numpy as np

from dawn.schemes.tint import networks, trees
from dawn.schemes.tint.output_tint import Lesson

_ON_FEATURES = ((32,), (128,))  # the hidden layers of each
_LEAVES = (8, 31)
_CLASSES_FOR_BOOSTING = 10  # each class has trees of its own
_CLASSES_FOR_CONVOLUTIONS = 100  # with more, their answers would not fit a claim
_TINY_NETWORKS = 3  # whose mean errs as the usual one of that size does
_LEAST = 1e-4
TINY_CONVOLUTIONS, CONVOLUTIONS = (4, 8, 64), (16, 32, 128)


def logits(lesson: Lesson, chances: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Each reference's answers to the probes. They are of the kinds that a thief of such a model trains."""
    for widths in _ON_FEATURES:
        yield networks.distil(lesson.features, chances, widths, 5, random)(lesson.probe_features)
    if lesson.kind.suits_trees:
        yield from _of_table(lesson, chances, random)
    elif lesson.kind.windows() is not None and chances.shape[1] <= _CLASSES_FOR_CONVOLUTIONS:
        yield from _of_images(lesson, chances, random)
    elif lesson.kind.is_text:
        yield networks.linear(lesson.features, np.log(chances + _LEAST))(lesson.probe_features)
        if lesson.may_change_labels:
            yield networks.linear(lesson.features, _labels(chances))(lesson.probe_features)


def _of_table(lesson: Lesson, chances: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    rows, probes = (lesson.kind.flat(own, lesson.settings) for own in (lesson.rows, lesson.probes))

    def network(wanted: np.ndarray, widths: tuple[int, ...], epochs: int) -> np.ndarray:
        return networks.distil(rows, wanted, widths, epochs, random)(probes)

    def boosted(wanted: np.ndarray, leaves: int) -> np.ndarray:
        logs = np.log(wanted + _LEAST)
        odds = trees.boosted_by_leaf(rows, logs[:, 1:] - logs[:, :1], max_leaf_nodes=leaves)(probes)
        return np.column_stack([np.zeros(len(probes)), odds])

    yield trees.forest(rows, chances, random)(probes)
    yield network(chances, (128, 64), 20)
    yield np.mean([network(chances, (8,), 30) for _ in range(_TINY_NETWORKS)], 0)
    if chances.shape[1] <= _CLASSES_FOR_BOOSTING:
        yield from (boosted(chances, leaves) for leaves in _LEAVES)
        if lesson.may_change_labels:
            yield from (boosted(_labels(chances), _LEAVES[-1]), network(_labels(chances), (128, 64), 20))


def _of_images(lesson: Lesson, chances: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    rows, probes = (lesson.kind.flat(own, lesson.settings) for own in (lesson.rows, lesson.probes))

    def network(wanted: np.ndarray, widths: tuple[int, ...], epochs: int) -> np.ndarray:
        return networks.distil(rows, wanted, widths, epochs, random, windows=lesson.kind.windows())(probes)

    yield np.mean([network(chances, TINY_CONVOLUTIONS, 12) for _ in range(_TINY_NETWORKS)], 0)
    yield network(_labels(chances) if lesson.may_change_labels else chances, CONVOLUTIONS, 8)


def _labels(chances: np.ndarray) -> np.ndarray:
    return np.eye(chances.shape[1])[chances.argmax(axis=1)]
