"""Copy a classifier by querying it."""

from collections.abc import Callable

import numpy as np
from torch import nn

from attacks.training import train
from dawn.inference.answers import log_probabilities
from dawn.inference.remote import Remote
from dawn.inference.suspect import Endpoint
from judge.rules import labels

Predict = Callable[[np.ndarray], np.ndarray]  # rows to probabilities or logits


def over_http(endpoint: Endpoint, classes: int, batch: int = 250) -> Predict:
    remote, by_index = Remote(endpoint), labels.by_index(classes)

    def ask(rows: np.ndarray) -> np.ndarray:
        top, scores = labels.translate(remote(rows), by_index, classes)
        return np.eye(classes)[top] if scores is None else np.exp(scores)

    return lambda rows: np.concatenate([ask(rows[at : at + batch]) for at in range(0, len(rows), batch)])


def knockoff(
    predict: Predict, queries: np.ndarray, build: Callable[[], nn.Module], epochs: int, seed: int
) -> nn.Module:
    """Ask for a pool of inputs, and train on the answers (Orekondy et al.)."""
    answers = np.exp(log_probabilities(predict(queries))).astype(np.float32)
    return train(build, queries, answers, epochs, seed)
