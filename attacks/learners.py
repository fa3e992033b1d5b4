"""A thief's usual models. Each learns from a distribution for each row, and gives probabilities."""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from torch import nn

from attacks.extraction import Predict
from attacks.training import Build, Recipe, logits, train
from dawn.inputs import cells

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


def convolutional(
    rows: np.ndarray, chances: np.ndarray, seed: int, build: Build, epochs: int, recipe: Recipe
) -> Predict:
    model = train(build, rows, chances.astype(np.float32), epochs, seed, recipe)
    return lambda asked: softmax(logits(model, asked), axis=1)


def bag_of_words(
    rows: np.ndarray,
    wanted: np.ndarray,
    seed: int,
    hidden: tuple[int, ...],
    epochs: int,
    embedding: bool = False,
) -> Predict:
    """A network that reads which words a text holds. It may learn an `embedding`, and not probabilities."""
    words = CountVectorizer(
        token_pattern=r"[A-Za-z0-9]+", binary=True, min_df=2, max_features=4000, dtype=np.float32
    )
    network = MLPRegressor(
        hidden_layer_sizes=hidden, learning_rate_init=0.003, max_iter=epochs, random_state=seed
    )
    fitted = make_pipeline(words, Normalizer(), network if hidden else Ridge(0.3))
    if not embedding:
        wanted = (logs := np.log(wanted + _LEAST)) - logs.mean(axis=1, keepdims=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fitted.fit(cells.unpadded(rows), np.float32(wanted / wanted.std()))

    def answer(asked: np.ndarray) -> np.ndarray:
        values = wanted.std() * fitted.predict(cells.unpadded(asked))
        return values if embedding else softmax(values, axis=1)

    return answer


LEARNERS: dict[str, Learner] = {  # of a table
    "boosted": boosted,
    "small-trees": partial(boosted, trees=100, leaves=8),
    "forest": forest,
    "neural": neural,
    "small-network": partial(neural, widths=(8,)),
}
