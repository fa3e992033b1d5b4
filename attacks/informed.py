"""Thieves who have read this source. Each cleans the answers that a copy is then trained on.

They fit features as `dawn protect` does, on their own queries. The owner's secret settings they lack.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from attacks.extraction import Predict, probabilities
from attacks.filtering import UNLIKELY
from attacks.learners import Learner
from dawn.bundles import Arrays
from dawn.commitments import ModelCard
from dawn.inputs.kind import InputKind, Tokenize
from dawn.schemes.tint import fitting, networks
from dawn.schemes.tint.design import Design, table
from dawn.schemes.tint.fitting import ScoredRows
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.tinter import Tinter

_FITTED = 8000  # rows
_LEAST = 1e-6
_ALL = slice(None)


@dataclass(frozen=True)
class Informed:
    api: Predict
    card: ModelCard  # of which it uses the input and the labels
    queries: np.ndarray
    answers: np.ndarray  # probabilities, or embeddings. A row of zeros is one that the thief has dropped.
    truth: np.ndarray  # of the first queries
    learners: Mapping[str, Learner]  # at least a `large` and a `small` one
    seed: int
    tokenize: Tokenize | None = None

    def cleaned(self, names: str) -> "Informed":
        """By each of the `CLEANERS` in turn, whose names are joined by a plus."""
        thief = self
        for name in names.split("+"):
            thief = replace(thief, answers=CLEANERS[name](thief))
        return thief

    def copy(self, learner: str, chosen: np.ndarray | slice = _ALL) -> Predict:
        rows, answers = self.queries[chosen], self.answers[chosen]
        return self.learners[learner](rows[is_kept := answers.any(axis=1)], answers[is_kept], self.seed)

    @property
    def kind(self) -> InputKind:
        return self.card.input_kind.using(self.tokenize)

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng([self.seed, 1])

    @cached_property
    def design(self) -> Design:
        sample, no_probes = (ScoredRows(self.queries[:count], self.answers[:count]) for count in (_FITTED, 0))
        return fitting.fit(self.card, sample, no_probes, TintOptions(), self.random, tokenize=self.tokenize)

    @cached_property
    def settings(self) -> Arrays:
        return self.design.features

    def features(self, rows: np.ndarray) -> np.ndarray:
        unanswered = ScoredRows(rows, np.ones((len(rows), self.card.width)))
        return fitting.raw_features(self.kind, self.settings, "logits", unanswered)[:, : -2 * self.card.width]

    @cached_property
    def known(self) -> np.ndarray:
        return (found := self.features(self.queries)) - found.mean(axis=0)


def _logs(chances: np.ndarray) -> np.ndarray:
    logs = np.log(chances + _LEAST)
    return logs - logs.mean(axis=1, keepdims=True)


def own_tint(thief: Informed, times: float) -> np.ndarray:
    """Bury the owner's tint under another, of so many `times` the usual strength."""
    terms, width = thief.design.terms, thief.card.width
    design = replace(thief.design, terms=terms.model_copy(update={"strength": times * terms.strength}))
    tint, signs = Tinter(design, thief.kind, width), table(thief.random.bytes(16), design.dimensions, width)
    return tint(thief.queries, thief.answers, tint.weights(signs))


def regress_out(thief: Informed) -> np.ndarray:
    """Take away all that the features explain, beyond what a very small model learns."""
    flat, logs = thief.kind.flat(thief.queries, thief.settings), _logs(thief.answers)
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
    return thief.copy("small")(thief.queries)


def labels_alone(thief: Informed) -> np.ndarray:
    return np.eye(thief.answers.shape[1])[thief.answers.argmax(axis=1)]


def filtered(thief: Informed) -> np.ndarray:
    """Drop the answers that a copy of the other half finds unlikely."""
    halves, kept = np.array_split(thief.random.permutation(len(thief.queries)), 2), thief.answers.copy()
    for held, rest in (halves, halves[::-1]):
        believed = thief.copy("large", rest)(thief.queries[held])[
            np.arange(len(held)), kept[held].argmax(axis=1)
        ]
        kept[held[believed < UNLIKELY]] = 0
    return kept


def with_neighbours(thief: Informed, count: int) -> np.ndarray:
    """The mean of so many embeddings that are nearest to each."""
    vectors = thief.answers.astype(np.float32)
    parts = np.array_split(vectors, -(-len(vectors) // 1000))
    return np.concatenate(
        [vectors[np.argpartition(-own @ vectors.T, count)[:, :count]].mean(axis=1) for own in parts]
    )


def first_components(thief: Informed, count: int) -> np.ndarray:
    """Of embeddings, the part that lies in so many principal components."""
    components = PCA(count, random_state=thief.seed)
    return components.inverse_transform(components.fit_transform(thief.answers))


CLEANERS: dict[str, Callable[[Informed], np.ndarray]] = {
    "plain": lambda thief: thief.answers,
    "own-tint": partial(own_tint, times=1),
    "own-tint-doubled": partial(own_tint, times=2),
    "own-tint-quadrupled": partial(own_tint, times=4),
    "rounded": rounded,
    "copied-twice": copied_twice,
    "regress-out": regress_out,
    "true-labels": true_labels,
    "finite-differences": finite_differences,
    "averaging": averaging,
    "labels-alone": labels_alone,
    "filtered": filtered,
    "signs-alone": lambda thief: np.sign(thief.answers),
    **{f"{count}-neighbours": partial(with_neighbours, count=count) for count in (25, 100)},
    **{f"{count}-components": partial(first_components, count=count) for count in (32, 16)},
}
