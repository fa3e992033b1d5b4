"""Choose the strongest tint of class scores whose cost is allowed, by trying it on practice tables."""

from collections.abc import Callable

import numpy as np

from dawn.schemes.tint.design import TintTerms
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.output_tint import Practice

LEAST_DIVERGENCE = 0.016  # that the default strength may cost, in nats, however sure the model is
AUC_LOST = 0.008  # by a model of two classes, if its own probabilities are true
_STRONGEST = 2.0


def chosen(
    terms: TintTerms, options: TintOptions, share: float, logs: np.ndarray, practice: Practice
) -> TintTerms:
    """By default the tint may cost this `share` of the entropy of the plain log-probabilities `logs`."""
    chances = np.exp(logs)
    allowed = max(share * -(chances * logs).sum(axis=1).mean(), LEAST_DIVERGENCE)

    def having(strength: float, slack: float = 0) -> TintTerms:
        return terms.model_copy(update={"strength": strength, "slack": slack})

    def is_cheap(strength: float) -> bool:
        served = practice(having(strength))
        if (chances * (logs - served)).sum(axis=2).mean() > allowed:
            return False
        if chances.shape[1] > 2:
            return True
        plain, *tinted = (expected_auc(rows[:, 1] - rows[:, 0], chances[:, 1]) for rows in (logs, *served))
        return bool(plain - np.mean(tinted) <= AUC_LOST)

    def is_within_budget(strength: float, slack: float) -> bool:
        changed = practice(having(strength, slack)).argmax(axis=2) != logs.argmax(axis=1)
        return bool(changed.mean() <= options.label_budget)

    strength = options.strength or largest(is_cheap, _STRONGEST)
    if not options.label_budget:
        return having(strength)
    # A budget is there to be spent: first on letting labels go, then on strength.
    if not options.strength and is_within_budget(strength, 100):
        return having(largest(lambda tried: is_within_budget(tried, 100), 4 * _STRONGEST), 100)
    return having(strength, largest(lambda slack: is_within_budget(strength, slack), min(10 * strength, 100)))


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
