"""Start a PyTorch model from a seed that its owner can later show."""

import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from dawn.errors import InvalidInput
from dawn.service import files
from dawn.symmetry.seeds import Seed

M = TypeVar("M", bound=nn.Module)


def initialise(module: M, seed_file: str | Path, owner: str, pretrained: Sequence[str] = ()) -> M:
    """Replace the dense and convolutional weights with a secret seed's, each at the spread that it had.

    Args:
        module: A fresh one, before any training.
        seed_file: It is made if it is missing. Keep it secret, and give it when you register the model.
        owner: The address that `dawn account` prints.
        pretrained: The names of submodules to leave alone.

    Returns:
        The same module.

    Raises:
        InvalidInput: The file holds the seed of another owner or architecture.
    """
    path, fresh = Path(seed_file), new_seed(module, owner, pretrained)
    files.write(path, fresh.to_bytes(), replace=False)
    seed = files.read_secret(path, Seed)
    if (seed.owner.lower(), seed.tensors) != (owner.lower(), fresh.tensors):
        raise InvalidInput(f"{path} holds the seed of another owner or architecture: name a new file")
    return plant(module, seed)


def new_seed(module: nn.Module, owner: str, pretrained: Sequence[str] = (), seed: str | None = None) -> Seed:
    if unknown := set(pretrained) - {name for name, _ in module.named_modules()}:
        raise InvalidInput(f"the model has no submodule named {min(unknown)}")
    left = tuple(f"{name}." for name in pretrained)
    tensors = [
        {
            "name": name,
            "shape": tuple(weight.shape),
            "seeded": not name.startswith(left) and bool(weight.std() > 0),
        }
        for name, weight in _layers(module).items()
    ]
    return Seed.parse({"owner": owner, "seed": seed or secrets.token_hex(32), "tensors": tensors}, "the seed")


def plant(module: M, seed: Seed, kept: float = 0.0, added: float = 1.0) -> M:
    """Each weight becomes so much of itself and of the seed's. A thief who grafts a seed keeps it all."""
    layers = _layers(module)
    with torch.no_grad():
        for tensor in (described for described in seed.tensors if described.seeded):
            weight = layers[tensor.name]
            weight.copy_(
                kept * weight + added * weight.std() * torch.from_numpy(seed.expand(tensor)).to(weight)
            )
    return module


def _layers(module: nn.Module) -> dict[str, Any]:
    kinds = nn.Linear | nn.Conv1d | nn.Conv2d | nn.Conv3d
    return {
        f"{name}.weight".lstrip("."): layer.weight
        for name, layer in module.named_modules()
        if isinstance(layer, kinds)
    }
