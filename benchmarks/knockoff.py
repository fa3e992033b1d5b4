"""Knockoff beside the Adversarial Robustness Toolbox's: same victim, queries, model, optimiser and epochs."""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import torch
from art.attacks.extraction import KnockoffNets
from art.estimators.classification import PyTorchClassifier
from torch import nn

from attacks.extraction import knockoff
from attacks.training import Recipe, accuracy, logits, seeded
from benchmarks import report
from experiments import models, zoo

QUERIES, EPOCHS, BATCH, LEARNING_RATE, ROUNDS = 10_000, 5, 128, 0.001, 3


def _ours(victim: nn.Module, queries: np.ndarray, seed: int, mixed: bool = True) -> nn.Module:
    recipe = Recipe(BATCH, LEARNING_RATE, schedule="none", mixed_precision=mixed)
    return knockoff(partial(logits, victim), queries, models.mnist_3l, EPOCHS, seed, recipe)


def _art(victim: nn.Module, queries: np.ndarray, seed: int) -> nn.Module:
    with seeded(seed):
        model = models.mnist_3l()
    wrap = partial(
        PyTorchClassifier, loss=nn.CrossEntropyLoss(), input_shape=queries.shape[1:], nb_classes=10
    )
    attack = KnockoffNets(wrap(victim), BATCH, 256, EPOCHS, len(queries), verbose=False)
    attack.extract(
        queries, thieved_classifier=wrap(model, optimizer=torch.optim.Adam(model.parameters(), LEARNING_RATE))
    )
    return model.eval()


def main() -> None:
    mnist, victim = zoo.mnist(), zoo.module("victim")
    queries = mnist.x_train[30_000 : 30_000 + QUERIES]
    attacks: dict[str, Callable[..., nn.Module]] = {
        "art": _art,
        "ours": _ours,
        "ours_float32": partial(_ours, mixed=False),
    }
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in attacks}
    for attack in attacks.values():
        attack(victim, queries[:500], 0)  # warms up
    for seed in range(ROUNDS):
        for name, attack in attacks.items():
            started = time.perf_counter()
            model = attack(victim, queries, seed)
            runs[name].append((time.perf_counter() - started, accuracy(model, mnist.x_test, mnist.y_test)))
    results = {
        name: {
            "seconds": [round(seconds, 1) for seconds, _ in own],
            "accuracy": [share for _, share in own],
            "speed_over_art": round(median(a[0] / b[0] for a, b in zip(runs["art"], own, strict=True)), 2),
        }
        for name, own in runs.items()
    }
    report.save("knockoff", results)


if __name__ == "__main__":
    main()
