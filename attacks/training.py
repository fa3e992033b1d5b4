"""The one training loop, for victims, surrogates and shadow models alike."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn


def train(
    build: Callable[[], nn.Module],
    inputs: np.ndarray,
    targets: np.ndarray,
    epochs: int,
    seed: int,
    batch: int = 128,
    learning_rate: float = 0.003,
) -> nn.Module:
    """Adam on a one-cycle schedule. `targets` are labels, or a distribution for each input."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model, x, y = build().train(), torch.tensor(inputs), torch.tensor(targets)
        model.to(memory_format=torch.channels_last)
        optimiser = torch.optim.Adam(model.parameters(), fused=True)
        steps = epochs * -(-len(x) // batch)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, total_steps=steps)
        for _ in range(epochs):
            for chosen in torch.randperm(len(x)).split(batch):
                optimiser.zero_grad()
                nn.functional.cross_entropy(model(x[chosen]), y[chosen]).backward()
                optimiser.step()
                schedule.step()
    return model.to(memory_format=torch.contiguous_format).eval()


def logits(model: nn.Module, inputs: np.ndarray) -> np.ndarray:
    with torch.inference_mode():
        return torch.cat([model(part) for part in torch.tensor(inputs).split(512)]).numpy()


def accuracy(model: nn.Module, inputs: np.ndarray, labels: np.ndarray) -> float:
    return float((logits(model, inputs).argmax(axis=1) == labels).mean())
