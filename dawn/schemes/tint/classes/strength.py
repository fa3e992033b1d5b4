"""Choose the strongest tint of class scores whose cost is allowed, by trying it on practice tables."""

from collections.abc import Callable

import numpy as np

from dawn.outputs.answers import log_chances
from dawn.schemes.tint.design import TintTerms
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.output_tint import PRACTICE_ROWS, Lesson, Practice

LEAST_DIVERGENCE = 0.016  # that the default strength may cost, in nats, however sure the model is
AUC_LOST = 0.008  # by a model of two classes, if its own probabilities are true
_STRONGEST = 2.0
_TEMPERATURES = 2 ** np.linspace(-1.5, 2, 29)
_LEAST_TRUTH = 500  # rows


def chosen(terms: TintTerms, options: TintOptions, lesson: Lesson, practice: Practice) -> TintTerms:
    """By default the tint may cost a share of the entropy of the plain answers."""
    logs, true_chances = lesson.answers[:PRACTICE_ROWS], _calibrated(lesson)[:PRACTICE_ROWS]
    chances, rows = np.exp(logs), np.arange(len(logs))
    allowed = max(lesson.kind.tint_share * -(chances * logs).sum(axis=1).mean(), LEAST_DIVERGENCE)

    def having(strength: float, slack: float = 0) -> TintTerms:
        return terms.model_copy(update={"strength": strength, "slack": slack})

    def is_cheap(strength: float) -> bool:
        served = practice(having(strength))
        if (chances * (logs - served)).sum(axis=2).mean() > allowed:
            return False
        if chances.shape[1] > 2:
            return True
        plain, *tinted = (expected_auc(own[:, 1] - own[:, 0], true_chances[:, 1]) for own in (logs, *served))
        return bool(plain - np.mean(tinted) <= AUC_LOST)

    def is_within_budget(strength: float, slack: float) -> bool:
        plain, served = logs.argmax(axis=1), practice(having(strength, slack)).argmax(axis=2)
        points = 100 * (true_chances[rows, plain] - true_chances[rows, served]).mean()
        return bool(
            (served != plain).mean() <= (options.label_budget or 1)
            and points <= (options.accuracy_budget or 100)
        )

    strength = options.strength or largest(is_cheap, _STRONGEST)
    if not options.may_change_labels:
        return having(strength)
    # A budget is there to be spent: first on letting labels go, then on strength.
    if not options.strength and is_within_budget(strength, 100):
        return having(largest(lambda tried: is_within_budget(tried, 100), 4 * _STRONGEST), 100)
    return having(strength, largest(lambda slack: is_within_budget(strength, slack), min(10 * strength, 100)))


def _calibrated(lesson: Lesson) -> np.ndarray:
    """The model's probabilities, at the temperature that best fits the truth, if enough of that is known.

    A cost that is worked out from these is far steadier than one that is counted on a few true labels.
    """
    known = np.flatnonzero(lesson.truth >= 0) if lesson.truth is not None else np.zeros(0, int)
    if lesson.truth is None or len(known) < _LEAST_TRUTH:
        return np.exp(lesson.answers)
    logs, at = lesson.answers[known], (np.arange(len(known)), lesson.truth[known])
    best = max(_TEMPERATURES, key=lambda temperature: log_chances(logs / temperature, False)[at].mean())
    return np.exp(log_chances(lesson.answers / best, False))


def expected_auc(scores: np.ndarray, chances: np.ndarray) -> float:
    positive = chances[np.argsort(scores)]
    return float(
        positive
        @ (np.cumsum(1 - positive) - (1 - positive) / 2)
        / (positive.sum() * (1 - positive).sum() + 1e-30)
    )


def largest(is_allowed: Callable[[float], bool], most: float) -> float:
    low, high = most / 512, most
    if is_allowed(high):
        return high
    for _ in range(8):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if is_allowed(middle) else (low, middle)
    return float(f"{low:.3g}")
