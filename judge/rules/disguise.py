"""Queries that a suspect cannot simply look up: perturbed triggers, and decoys between them."""

import secrets

import numpy as np

from dawn.inference import images

_GREY_LEVELS = 1.5
_RELATIVE = 0.001


class Disguise:
    def __init__(self, triggers: np.ndarray, reference: np.ndarray, secret: int | None = None) -> None:
        self._triggers, self._reference = triggers, reference
        self._is_image = images.layout_of(triggers.shape[1:]) is not None
        self._secret = secrets.randbits(128) if secret is None else secret
        self.random = np.random.default_rng(self._secret)

    def perturbed(self, number: int) -> np.ndarray:
        """The same each time, and a function of this trigger and the judge's secret alone."""
        row = self._triggers[number]
        noise = np.random.default_rng([self._secret, number]).uniform(-1, 1, row.shape)
        if not self._is_image:  # whole numbers may be categories, and are left alone
            return np.where(row == np.rint(row), row, row * (1 + _RELATIVE * noise)).astype(row.dtype)
        low, high = float(row.min()), float(row.max())
        return _like(row, np.clip(row + noise * (high - low) * _GREY_LEVELS / 255, low, high))

    def decoys(self, count: int) -> np.ndarray:
        """The operator's own inputs, or else mixtures of two triggers."""
        if len(self._reference):
            return self._reference[self.random.integers(len(self._reference), size=count)]
        first, second = self.random.choice(self._triggers, (2, count))
        if not self._is_image:
            swapped = self.random.uniform(0, 1, size=first.shape) < 0.5
            first[swapped] = second[swapped]
            return first
        share = self.random.uniform(0.35, 0.65, (count,) + (1,) * (first.ndim - 1))
        return _like(first, share * first + (1 - share) * np.roll(second, 1, axis=(1, 2)))

    def blanks(self) -> np.ndarray:
        """Two rows that say nothing about any trigger."""
        row = self._triggers[0]
        return np.stack([np.zeros_like(row), np.ones_like(row)])


def _like(model: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (values if model.dtype.kind == "f" else np.rint(values)).astype(model.dtype)
