"""A target model and its shadows: the setting of Cretu et al.'s studies.

The records are halved. The target trains on a part of the first half, and shadows on parts of the second.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import nn

from attacks.observations import Records
from attacks.realignment import Aligner
from attacks.training import Build, Plateau, Recipe, Seeds, device, seeded, train
from dawn.errors import InvalidInput
from dawn_judge.conversion.pytorch import exported
from experiments.studies.design import Config

TARGET = Seeds(0, 100, 200)
_HELD_OUT = 500


@dataclass(frozen=True, kw_only=True)
class Shadows(Config):
    model: str = "membership"
    size: int = 14_000  # of each training set
    epochs: int = 200  # at most
    patience: int = 5

    def records(self, dataset: str, numbers: np.ndarray) -> Records:
        x, y = _whole(self, dataset)
        return x[numbers], y[numbers]

    def halves(self, dataset: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The target's half, the shadows' half, and records for validation."""
        data = self.data(dataset)
        order = np.random.default_rng(0).permutation(len(data.x_train) + len(data.x_test))
        if len(order) < 200:
            raise InvalidInput(f"{dataset} has {len(order)} records, and this study needs 200")
        if data.other_domain is not None:
            order = order[np.isin(order, np.flatnonzero(data.other_domain), invert=True)]
        held = min(4 * _HELD_OUT, len(order) // 10, self.size)
        first, second = np.array_split(order[held:], 2)
        return first, second, order[:held]

    def trained_on(self, dataset: str) -> int:
        return min(self.size, len(self.halves(dataset)[1]) // 2)

    def shadow_order(self, dataset: str, number: int) -> np.ndarray:
        """A shadow trains on the first of these, and never sees the rest."""
        return np.random.default_rng(number).permutation(self.halves(dataset)[1])

    def fit(self, dataset: str, order: np.ndarray, seeds: Seeds, build: Build | None = None) -> nn.Module:
        """With SGD on images, as the published figures were, and Adam on tables."""
        x, y = self.records(dataset, order[: self.trained_on(dataset)])
        recipe = (
            Recipe(64, 0.01, "sgd", schedule="none") if x.ndim == 4 else Recipe(64, 0.001, schedule="none")
        )
        plateau = Plateau(*self.records(dataset, self.halves(dataset)[2]), self.patience, 1e-5)
        return train(build or self.builder(self.model, dataset), x, y, self.epochs, seeds, recipe, plateau)

    def target_order(self, dataset: str, number: int = 0) -> np.ndarray:
        own = self.halves(dataset)[0]
        return np.random.default_rng(1000 + number).permutation(own) if number else own

    def target(self, dataset: str, number: int = 0) -> nn.Module:
        """Targets differ in data, order and dropout. They start alike, so they share S2's shadows."""
        seeds = replace(TARGET, order=TARGET.order + 1000 * number, dropout=TARGET.dropout + 1000 * number)
        return self.fit(dataset, self.target_order(dataset, number), seeds)

    def shadow(self, dataset: str, number: int, start: str = "own") -> nn.Module:
        """It starts from its `own` initialisation, the `same` as the target, or its own once `aligned`."""
        seeds = Seeds(TARGET.initialisation if start == "same" else 1 + number, 101 + number, 201 + number)
        order = self.shadow_order(dataset, number)
        if start != "aligned":
            return self.fit(dataset, order, seeds)
        fresh = self.aligner(dataset).realigned(
            self.untrained(dataset, number), self.target(dataset), "top-down"
        )
        return self.fit(dataset, order, seeds, fresh.cpu)

    def untrained(self, dataset: str, number: int) -> nn.Module:
        """A shadow at its own initialisation."""
        with seeded(1 + number):
            return self.builder(self.model, dataset)().to(device())

    def aligner(self, dataset: str) -> Aligner:
        return _aligner(self, dataset)


@lru_cache(1)
def _whole(config: Shadows, dataset: str) -> Records:
    data = config.data(dataset)
    return np.concatenate([data.x_train, data.x_test]), np.concatenate([data.y_train, data.y_test])


@lru_cache(2)
def _aligner(config: Shadows, dataset: str) -> Aligner:
    rows = config.records(dataset, config.halves(dataset)[2][:_HELD_OUT])[0]
    return Aligner(exported(config.target(dataset).cpu(), torch.tensor(rows[:3]), optimise=False), rows)


QUICK: dict[str, Any] = {"datasets": ("mnist",), "model": "tiny-cnn", "size": 200, "epochs": 12}
CPU: dict[str, Any] = {"size": 10_000, "epochs": 30}
