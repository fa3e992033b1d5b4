"""Copy a classifier by querying it."""

from collections.abc import Callable, Sequence
from itertools import cycle, product
from typing import Literal

import numpy as np
import torch
from torch import nn

from attacks.training import PLAIN, Build, Recipe, accuracy, on_device, train
from dawn.inference.endpoint import Endpoint
from dawn.inference.remote import Remote
from dawn.outputs import labels
from dawn.outputs.answers import log_probabilities

Predict = Callable[[np.ndarray], np.ndarray]  # rows to probabilities or logits


def over_http(endpoint: Endpoint, classes: int, batch: int = 250) -> Predict:
    """Turn a prediction API into a function.

    Args:
        endpoint: Where the API is, and how to speak to it.
        classes: How many it has.
        batch: The rows in each request.

    Returns:
        A function from rows to probabilities. It raises `Unavailable` if the API does not answer.
    """
    remote, by_index = Remote(endpoint), labels.by_index(classes)

    def ask(rows: np.ndarray) -> np.ndarray:
        answers = remote(rows)
        top, scores = labels.translate(answers, by_index, classes)
        return np.exp(scores) if answers.scored else np.eye(classes)[top]

    return lambda rows: np.concatenate([ask(rows[at : at + batch]) for at in range(0, len(rows), batch)])


def split_among(clients: Sequence[Predict], turn: int = 50) -> Predict:
    """Colluders who take turns at so many rows each."""
    turns = cycle(clients)
    return lambda rows: np.concatenate(
        [next(turns)(rows[at : at + turn]) for at in range(0, len(rows), turn)]
    )


def probabilities(predict: Predict, rows: np.ndarray) -> np.ndarray:
    return np.exp(log_probabilities(predict(rows))).astype(np.float32)


def knockoff(
    predict: Predict, queries: np.ndarray, build: Build, epochs: int, seed: int, recipe: Recipe = PLAIN
) -> nn.Module:
    """Copy a model by asking for a pool of natural inputs, and training on the scores (Orekondy et al.).

    Args:
        predict: The model to copy, from rows to scores.
        queries: The inputs to ask for.
        build: Makes a fresh module.
        epochs: Of training.
        seed: Makes the training repeatable.
        recipe: The batch size, optimiser and schedule.

    Returns:
        The trained copy.
    """
    return train(build, queries, probabilities(predict, queries), epochs, seed, recipe)


def prada(
    predict: Predict,
    seeds: np.ndarray,
    budget: int,
    build: Build,
    epochs: int,
    seed: int,
    method: Literal["jbda", "t-rnd"] = "jbda",
    step: float = 0.2,
) -> nn.Module:
    """Copy a model from a few natural inputs: craft as many again, ask their labels, retrain (Juuti et al.).

    Args:
        predict: The model to copy, from rows to scores.
        seeds: The natural inputs, with values from -1 to 1.
        budget: How many queries to make in all.
        build: Makes a fresh module.
        epochs: Of each training. Cross-validation may halve them, and chooses the learning rate.
        seed: Makes the attack repeatable.
        method: Step away from each input's own class, or towards a random one.
        step: How far a crafted input lies from its parent.

    Returns:
        The trained copy.
    """
    random, rows, answers = np.random.default_rng(seed), seeds, predict(seeds)
    classes, asked = answers.shape[1], answers.argmax(axis=1)
    recipe, epochs = cross_validate(build, rows, asked, epochs, seed)
    while True:
        model = train(build, rows, asked, epochs, seed, recipe)
        if len(rows) >= budget:
            return model
        parents = random.permutation(len(rows))[: budget - len(rows)]
        if method == "jbda":
            crafted = _stepped(model, rows[parents], asked[parents], step, 1)
        else:
            targets = (asked[parents] + random.integers(1, classes, len(parents))) % classes
            crafted = _stepped(model, rows[parents], targets, -step / 11, 11)
        rows, asked = (
            np.concatenate([rows, crafted]),
            np.concatenate([asked, predict(crafted).argmax(axis=1)]),
        )


def cross_validate(
    build: Build, rows: np.ndarray, asked: np.ndarray, epochs: int, seed: int
) -> tuple[Recipe, int]:
    folds = np.array_split(np.random.default_rng(seed).permutation(len(rows))[:450], 3)

    def agreement(settings: tuple[Recipe, int]) -> float:
        total = 0.0
        for number, held in enumerate(folds):
            rest = np.concatenate(folds[:number] + folds[number + 1 :])
            model = train(build, rows[rest], asked[rest], settings[1], seed, settings[0])
            total += accuracy(model, rows[held], asked[held])
        return total

    recipes = [Recipe(learning_rate=rate) for rate in (0.001, 0.003, 0.01)]
    return max(product(recipes, (epochs, -(-epochs // 2))), key=agreement)


def _stepped(model: nn.Module, rows: np.ndarray, classes: np.ndarray, size: float, steps: int) -> np.ndarray:
    """Up the loss of these classes, or with a negative size down it."""
    parts = []
    for at in range(0, len(rows), 256):
        x, y = on_device(rows[at : at + 256]), on_device(classes[at : at + 256])
        for _ in range(steps):
            loss = nn.functional.cross_entropy(model(x.requires_grad_()), y)
            x = (x.detach() + size * torch.autograd.grad(loss, x)[0].sign()).clamp(-1, 1)
        parts.append(x.cpu().contiguous().numpy())
    return np.concatenate(parts)
