"""The usual models of a table. Each learns from a distribution for each row, and gives probabilities."""

from collections.abc import Callable

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from torch import nn

from attacks.extraction import Predict
from attacks.training import logits, train

Learner = Callable[[np.ndarray, np.ndarray, int], Predict]  # rows, their targets, and a seed
_LEAST = 1e-4


def boosted(rows: np.ndarray, chances: np.ndarray, seed: int) -> Predict:
    """One regression for each class's log-score, against the first class's."""
    logs = np.log(chances + _LEAST)
    fitted = [
        HistGradientBoostingRegressor(max_iter=150, early_stopping=False, random_state=seed).fit(
            rows, log_odds
        )
        for log_odds in (logs[:, 1:] - logs[:, :1]).T
    ]
    return lambda asked: (
        softmax([np.zeros(len(asked)), *(regressor.predict(asked) for regressor in fitted)], axis=0).T
    )


def forest(rows: np.ndarray, chances: np.ndarray, seed: int) -> Predict:
    return (
        RandomForestRegressor(50, min_samples_leaf=3, max_features=0.3, random_state=seed)
        .fit(rows, chances)
        .predict
    )


def neural(rows: np.ndarray, chances: np.ndarray, seed: int, epochs: int = 20) -> Predict:
    def build() -> nn.Module:
        first, second = nn.Linear(rows.shape[1], 128), nn.Linear(128, 64)
        return nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), nn.Linear(64, chances.shape[1]))

    model = train(build, rows, chances.astype(np.float32), epochs, seed)
    return lambda asked: softmax(logits(model, asked), axis=1)


LEARNERS: dict[str, Learner] = {"boosted": boosted, "forest": forest, "neural": neural}
