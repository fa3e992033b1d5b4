"""Thieves who have read this source. Each cleans the answers that a copy is then trained on.

They fit features as `dawn protect` does, on their own queries. The owner's secret settings they lack.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import Ridge

from attacks.extraction import Predict, probabilities
from attacks.learners import LEARNERS
from dawn.bundles import Arrays
from dawn.commitments import ModelCard
from dawn.schemes.tint import fitting, networks
from dawn.schemes.tint.design import Design, table
from dawn.schemes.tint.fitting import ScoredRows
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.tinter import Tinter

_FITTED = 8000  # rows
_LEAST = 1e-6


@dataclass(frozen=True)
class Informed:
    api: Predict
    card: ModelCard  # of which it uses the input and the labels
    queries: np.ndarray
    truth: np.ndarray  # of the first queries
    seed: int

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1])

    @cached_property
    def answers(self) -> np.ndarray:
        return probabilities(self.api, self.queries)

    @cached_property
    def design(self) -> Design:
        sample = ScoredRows(self.queries[:_FITTED], self.answers[:_FITTED])
        return fitting.fit(
            self.card, sample, ScoredRows(sample.rows[:0], sample.scores[:0]), TintOptions(), self.random
        )

    @cached_property
    def settings(self) -> Arrays:
        return self.design.features

    def features(self, rows: np.ndarray) -> np.ndarray:
        unanswered = ScoredRows(rows, np.ones((len(rows), classes := len(self.card.labels))))
        return fitting.raw_features(self.card.input_kind, self.settings, "logits", unanswered)[
            :, : -2 * classes
        ]

    @cached_property
    def known(self) -> np.ndarray:
        return (found := self.features(self.queries)) - found.mean(axis=0)


def _logs(chances: np.ndarray) -> np.ndarray:
    logs = np.log(chances + _LEAST)
    return logs - logs.mean(axis=1, keepdims=True)


def own_tint(thief: Informed, times: float) -> np.ndarray:
    """Bury the owner's tint under another, of so many `times` the usual strength."""
    design, classes = thief.design, len(thief.card.labels)
    tint = Tinter(design, thief.card.input_kind, classes)
    return tint(
        thief.queries,
        thief.answers,
        times * tint.weights(table(thief.random.bytes(16), design.dimensions, classes)),
    )


def regress_out(thief: Informed) -> np.ndarray:
    """Take away all that the features explain, beyond what a very small model learns."""
    flat, logs = thief.queries.reshape(len(thief.queries), -1), _logs(thief.answers)
    rough = _logs(softmax(networks.distil(flat, thief.answers, (8,), 5, thief.random)(flat), axis=1))
    return softmax(logs - Ridge(10).fit(thief.known, logs - rough).predict(thief.known), axis=1)


def true_labels(thief: Informed) -> np.ndarray:
    """Estimate the table from how a few answers miss the truth, by one Newton step, and undo it."""
    count, design = len(thief.truth), thief.design
    phi = thief.known @ design.projection[: thief.known.shape[1]]
    phi /= np.sqrt((phi**2).sum(axis=1).mean())
    given, change = thief.answers[:count], []
    for missed, weight in zip(
        (np.eye(given.shape[1])[thief.truth] - given).T, (given * (1 - given)).T, strict=True
    ):
        curvature = phi[:count].T * weight @ phi[:count] + np.eye(phi.shape[1]) / design.terms.strength**2
        change.append(phi @ np.linalg.solve(curvature, phi[:count].T @ missed))
    return softmax(_logs(thief.answers) + np.transpose(change), axis=1)


def finite_differences(thief: Informed) -> np.ndarray:
    """A table's tint jumps where a feature steps. Ask just either side of a step, and undo the jumps."""
    rows, settings = thief.queries, thief.settings
    chosen, each = thief.random.integers(len(settings["cuts"]), size=len(rows)), np.arange(len(rows))
    columns, sides = settings["columns"][chosen], [rows.copy(), rows.copy()]
    for side, sign in zip(sides, (-1, 1), strict=True):
        side[each, columns] = settings["cuts"][chosen] + sign * 0.03 * rows.std(axis=0)[columns]
    below, above = (_logs(probabilities(thief.api, side)) for side in sides)
    jumps = Ridge(1, fit_intercept=False).fit(
        thief.features(sides[1]) - thief.features(sides[0]), above - below
    )
    return softmax(_logs(thief.answers) - jumps.predict(thief.known), axis=1)


def averaging(thief: Informed, copies: int = 4) -> np.ndarray:
    """The mean answer over small changes of each input: noise of a fifth of each column's spread."""
    rows, spread = thief.queries, 0.2 * thief.queries.std(axis=0)
    moved = ((rows + spread * thief.random.normal(size=rows.shape)).astype(np.float32) for _ in range(copies))
    return np.mean([probabilities(thief.api, variant) for variant in moved], axis=0)


def rounded(thief: Informed) -> np.ndarray:
    """To one decimal."""
    coarse = thief.answers.round(1) + 1e-3
    return coarse / coarse.sum(axis=1, keepdims=True)


def copied_twice(thief: Informed) -> np.ndarray:
    """The answers of a first copy, which is a small one."""
    return LEARNERS["small-trees"](thief.queries, thief.answers, thief.seed)(thief.queries)


def labels_alone(thief: Informed) -> np.ndarray:
    return np.eye(thief.answers.shape[1])[thief.answers.argmax(axis=1)]


CLEANERS: dict[str, Callable[[Informed], np.ndarray]] = {
    "plain": lambda thief: thief.answers,
    "own-tint": partial(own_tint, times=1),
    "own-tint-doubled": partial(own_tint, times=2),
    "rounded": rounded,
    "copied-twice": copied_twice,
    "regress-out": regress_out,
    "true-labels": true_labels,
    "finite-differences": finite_differences,
    "averaging": averaging,
    "labels-alone": labels_alone,
}
