"""Trained MNIST models for the studies, benchmarks and tests, kept in the cache."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import safetensors.torch
from torch import nn

from attacks.training import device, train
from dawn.service import files
from dawn.service.cache import folder
from dawn_judge.conversion.pytorch import to_onnx
from experiments import data, models

mnist = cache(data.mnist)

# The architecture, the part of the training set, and the epochs. The seed is the place in this table.
_RECIPES: dict[str, tuple[Callable[[], nn.Module], slice, int]] = {
    "victim": (models.mnist_3l, slice(0, 30_000), 1),
    "rival-cnn": (models.small_cnn, slice(0, 30_000), 3),
    "rival-mlp": (models.mlp, slice(0, 30_000), 5),
    "rival-small": (models.small_cnn, slice(30_000, 35_000), 5),
    "shadow-cnn": (models.small_cnn, slice(40_000, 60_000), 3),
    "shadow-mlp": (models.mlp, slice(40_000, 60_000), 5),
    "forger": (models.linear, slice(35_000, 40_000), 2),
    "forger-cnn": (models.small_cnn, slice(20_000, 40_000), 3),
    "forger-mlp": (models.mlp, slice(20_000, 40_000), 5),
}


def module(name: str) -> nn.Module:
    build, part, epochs = _RECIPES[name]
    path = folder() / "zoo-1" / f"{name}.safetensors"
    if not path.exists():
        trained = train(
            build, mnist().x_train[part], mnist().y_train[part], epochs, list(_RECIPES).index(name)
        )
        files.write(path, safetensors.torch.save(trained.state_dict()), replace=False)
    model = build().to(device()).eval()
    model.load_state_dict(safetensors.torch.load_file(path))
    return model


def onnx(name: str) -> Path:
    path = folder() / "zoo-1" / f"{name}.onnx"
    return path if path.exists() else to_onnx(module(name), mnist().x_test[:2], path)
