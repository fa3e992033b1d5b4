"""The one training loop, for victims, surrogates and shadow models alike.

The data stays on the device, and no step waits for the host. Where the hardware has bfloat16, on
CUDA or on a CPU, the forward pass uses it.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Literal

import numpy as np
import safetensors.torch
import torch
from torch import nn

from dawn.errors import InvalidInput
from dawn.service import files

Build = Callable[[], nn.Module]
AfterEpoch = Callable[[nn.Module, torch.optim.Optimizer], object]
_memory = ContextVar[Path | None]("memory", default=None)


@dataclass(frozen=True)
class Seeds:
    """The three sources of chance in training, each with a generator of its own."""

    initialisation: int
    order: int
    dropout: int  # and augmentation


@dataclass(frozen=True)
class Recipe:
    batch: int = 128
    learning_rate: float = 0.003
    optimiser: Literal["adam", "sgd"] = "adam"
    momentum: float = 0.9  # of SGD
    weight_decay: float = 0.0
    # `halved` halves the rate midway. With `none` the rate is left to `after_epoch`.
    schedule: Literal["one-cycle", "halved", "none"] = "one-cycle"
    augment: Callable[[torch.Tensor], torch.Tensor] | None = None
    mixed_precision: bool = True


PLAIN = Recipe()


class Plateau:
    """An `after_epoch` that halves the rate when held-out accuracy stalls, and keeps the best weights."""

    def __init__(self, inputs: np.ndarray, labels: np.ndarray, patience: int, floor: float) -> None:
        self._held, self._patience, self._floor = (inputs, labels), patience, floor
        self._best, self._stalled = -1.0, 0
        self.weights: dict[str, torch.Tensor] = {}

    def __repr__(self) -> str:
        return f"Plateau({sha256(self._held[0].ravel().data).hexdigest()}, {self._patience}, {self._floor})"

    def __call__(self, model: nn.Module, optimiser: torch.optim.Optimizer) -> bool:
        self._stalled += 1
        if (reached := accuracy(model, *self._held)) > self._best:
            self._best, self._stalled, self.weights = reached, 0, copy.deepcopy(model.state_dict())
        if self._stalled == self._patience:
            self._stalled = 0
            optimiser.param_groups[0]["lr"] /= 2
        return optimiser.param_groups[0]["lr"] < self._floor


@cache
def device() -> torch.device:
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False  # a seed fixes a result
    return torch.device("cuda")


@cache
def _has_bfloat16() -> bool:
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def mixed_precision() -> torch.autocast:
    return torch.autocast(device().type, torch.bfloat16, _has_bfloat16())


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[device()] if device().type == "cuda" else []):
        torch.manual_seed(seed)
        yield


def train(
    build: Build,
    inputs: np.ndarray,
    targets: np.ndarray,
    epochs: int,
    seed: int | Seeds,
    recipe: Recipe = PLAIN,
    after_epoch: AfterEpoch | None = None,
) -> nn.Module:
    """Train a classifier, on a GPU if there is one.

    Args:
        build: Makes a fresh module.
        inputs: The training rows.
        targets: A label, or a distribution, for each.
        epochs: The most to train for.
        seed: Makes the training repeatable.
        recipe: The batch size, optimiser and schedule.
        after_epoch: Called after each epoch. If it returns true, the training ends.

    Returns:
        The trained module.
    """
    seeds = seed if isinstance(seed, Seeds) else Seeds(seed, seed + 1_000_003, seed + 2_000_003)
    with seeded(seeds.initialisation):
        model = build()
    folder = _memory.get()
    if folder is None or not isinstance(after_epoch, Plateau | None):
        return _fit(model, inputs, targets, epochs, seeds, recipe, after_epoch)
    digest = sha256(repr((model, epochs, seeds, recipe, inputs.shape)).encode())
    digest.update(str(after_epoch or "").encode())
    for part in (safetensors.torch.save(model.state_dict()), inputs.ravel().data, targets.ravel().data):
        digest.update(part)
    path = folder / f"{digest.hexdigest()[:32]}.safetensors"
    if path.exists():
        model.load_state_dict(safetensors.torch.load_file(path))
    else:
        files.write(
            path,
            safetensors.torch.save(
                _fit(model, inputs, targets, epochs, seeds, recipe, after_epoch).state_dict()
            ),
        )
    return model.to(device()).eval()


@contextmanager
def remembered(folder: Path) -> Iterator[None]:
    """Inside, a training with the same start, data and settings as an earlier one is read from disk."""
    token = _memory.set(folder)
    try:
        yield
    finally:
        _memory.reset(token)


def _fit(
    model: nn.Module,
    inputs: np.ndarray,
    targets: np.ndarray,
    epochs: int,
    seeds: Seeds,
    recipe: Recipe,
    after_epoch: AfterEpoch | None = None,
) -> nn.Module:
    mixed = recipe.mixed_precision and _has_bfloat16()
    model.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    x, y = on_device(inputs), torch.tensor(targets, device=device())
    x = x.bfloat16() if mixed else x
    optimiser = _optimiser(model, recipe)
    schedule = _schedule(optimiser, recipe, epochs * -(-len(x) // recipe.batch))
    order = torch.Generator(device()).manual_seed(seeds.order)
    with seeded(seeds.dropout):
        for _ in range(epochs):
            model.train()
            # Even batches: batch normalisation cannot take a last one with a single row.
            for chosen in torch.randperm(len(x), generator=order, device=device()).tensor_split(
                -(-len(x) // recipe.batch)
            ):
                rows = recipe.augment(x[chosen]) if recipe.augment else x[chosen]
                with torch.autocast(device().type, torch.bfloat16, mixed):
                    scores = model(rows)
                optimiser.zero_grad()
                nn.functional.cross_entropy(scores.float(), y[chosen]).backward()
                optimiser.step()
                if schedule:
                    schedule.step()
            if after_epoch and after_epoch(model.eval(), optimiser):
                break
    optimiser.zero_grad()
    if isinstance(after_epoch, Plateau):
        model.load_state_dict(after_epoch.weights)
    for tensor in model.parameters():  # `to` would keep the odd strides of a kernel with one channel
        tensor.data = tensor.data.clone(memory_format=torch.contiguous_format)
    return model.eval()


def on_device(inputs: np.ndarray) -> torch.Tensor:
    rows = torch.tensor(inputs, device=device())
    return rows.contiguous(memory_format=torch.channels_last) if rows.ndim == 4 else rows


def logits(model: nn.Module, inputs: np.ndarray) -> np.ndarray:
    """In full precision, as a served model gives them."""
    with torch.inference_mode():
        parts = [model(on_device(inputs[at : at + 256])) for at in range(0, len(inputs), 256)]
        return torch.cat(parts).cpu().numpy()


def last_hidden(model: nn.Module, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, nn.Linear]:
    """What the last dense layer reads, the logits, and that layer."""
    seen: list[np.ndarray] = []
    dense = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    if not dense:
        raise InvalidInput("the model must end in a dense layer")
    with dense[-1].register_forward_pre_hook(lambda _, given: seen.append(given[0].cpu().numpy())):
        scores = logits(model, inputs)
    return np.concatenate(seen), scores, dense[-1]


def accuracy(model: nn.Module, inputs: np.ndarray, labels: np.ndarray) -> float:
    return float((logits(model, inputs).argmax(axis=1) == labels).mean())


def _optimiser(model: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(model.parameters(), rate, recipe.momentum, weight_decay=decay, fused=True)
    return torch.optim.Adam(model.parameters(), rate, weight_decay=decay, fused=True)


def _schedule(
    optimiser: torch.optim.Optimizer, recipe: Recipe, steps: int
) -> torch.optim.lr_scheduler.LRScheduler | None:
    if recipe.schedule == "one-cycle":
        return torch.optim.lr_scheduler.OneCycleLR(optimiser, recipe.learning_rate, total_steps=steps)
    if recipe.schedule == "halved":
        return torch.optim.lr_scheduler.MultiStepLR(optimiser, [steps // 2], 0.5)
    return None
