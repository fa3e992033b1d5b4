"""The usual models of a table. Each learns from a distribution for each row, and gives probabilities."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from torch import nn

from attacks.extraction import Predict
from attacks.training import logits, train

Learner = Callable[[np.ndarray, np.ndarray, int], Predict]  # rows, their targets, and a seed
_LEAST = 1e-4


def boosted(rows: np.ndarray, chances: np.ndarray, seed: int, trees: int = 150, leaves: int = 31) -> Predict:
    """One regression for each class's log-score, against the first class's."""
    logs = np.log(chances + _LEAST)
    fitted = [
        HistGradientBoostingRegressor(
            max_iter=trees, max_leaf_nodes=leaves, early_stopping=False, random_state=seed
        ).fit(rows, log_odds)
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


def neural(
    rows: np.ndarray, chances: np.ndarray, seed: int, epochs: int = 20, widths: tuple[int, ...] = (128, 64)
) -> Predict:
    def build() -> nn.Module:
        sizes = (rows.shape[1], *widths)
        hidden = (layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU()))
        return nn.Sequential(*hidden, nn.Linear(sizes[-1], chances.shape[1]))

    model = train(build, rows, chances.astype(np.float32), epochs, seed)
    return lambda asked: softmax(logits(model, asked), axis=1)


LEARNERS: dict[str, Learner] = {
    "boosted": boosted,
    "small-trees": partial(boosted, trees=100, leaves=8),
    "forest": forest,
    "neural": neural,
    "small-network": partial(neural, widths=(8,)),
}
