"""Membership attacks that see only a model's scores, and how well any attack does.

An attack gives members higher numbers. Shadows are models like the target that never saw the records.
"""

import numpy as np

RATES = np.geomspace(1e-3, 1, 31)  # of false positives, at which a curve is reported
LOW_RATE = 0.01
_RESAMPLES = 200


def log_odds(logits: np.ndarray, classes: np.ndarray, temperature: float = 1) -> np.ndarray:
    """Of each row's class against all the others."""
    scaled, own = logits.astype(float) / temperature, np.eye(logits.shape[-1], dtype=bool)[classes]
    return scaled[..., own] - np.logaddexp.reduce(np.where(own, -np.inf, scaled), axis=-1)


def offline_lira(target: np.ndarray, shadows: np.ndarray, own_spread: bool = False) -> np.ndarray:
    """How far each log-odds lies above the shadows' (Carlini et al.). Few shadows suit one spread for all."""
    spread = shadows.std(axis=0) + 1e-9 if own_spread else 1
    return (target - shadows.mean(axis=0)) / spread


def offline_rmia(target: np.ndarray, shadows: np.ndarray, slope: float = 0.3) -> np.ndarray:
    """The likelihood ratio of Zarifzadeh et al., from log-odds. Their test ranks the records by it.

    A model that had seen a record is taken to give it `slope` times the shadows' probability, plus the rest.
    """
    outside = np.exp(-np.logaddexp(0, -shadows)).mean(axis=0)
    return -np.logaddexp(0, -target) - np.log(((1 + slope) * outside + 1 - slope) / 2 + 1e-300)


class Curve:
    """An attack's ROC. Weights on the records give it for a resampling, without sorting again."""

    def __init__(self, truth: np.ndarray, scores: np.ndarray) -> None:
        self._order = np.argsort(-scores, kind="stable")
        self._is_member = truth[self._order].astype(bool)
        self._ends = np.append(np.diff(scores[self._order]) != 0, True)  # ties are passed together

    def points(self, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        own = 1 if weights is None else weights[self._order]
        false, true = (
            np.append(0, np.cumsum(own * side)[self._ends]) for side in (~self._is_member, self._is_member)
        )
        return false / max(false[-1], 1), true / max(true[-1], 1)

    def at(self, rates: np.ndarray) -> np.ndarray:
        false, true = self.points()
        return true[false.searchsorted(rates, "right") - 1]

    def figures(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The AUC, and the share of members found at LOW_RATE."""
        false, true = self.points(weights)
        return np.array([np.trapezoid(true, false), true[false.searchsorted(LOW_RATE, "right") - 1]])

    def resampled(self, seed: int = 0) -> np.ndarray:
        """The figures of many bootstrap samples. Curves of the same records and seed share the samples."""
        random, count = np.random.default_rng(seed), len(self._order)
        drawn = (np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES))
        return np.array(list(map(self.figures, drawn)))
