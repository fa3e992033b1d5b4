"""Networks with each kind of structure that the symmetries cover, for tests and benchmarks."""

from collections.abc import Callable

import torch
from torch import nn

from attacks.training import seeded
from experiments import models


def _dense(activation: Callable[[], nn.Module]) -> nn.Module:
    layers = [nn.Flatten(), nn.Linear(3072, 64), activation(), nn.Linear(64, 48), activation()]
    return nn.Sequential(*layers, nn.Linear(48, 10))


def _grouped() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 12, 3, 2), nn.ReLU(), nn.Conv2d(12, 24, 3, groups=3), nn.Tanh()),
        *(nn.BatchNorm2d(24), nn.Tanh(), nn.Conv2d(24, 24, 3, groups=24), nn.LeakyReLU()),
        *(nn.Conv2d(24, 16, 1), nn.SiLU(), nn.Conv2d(16, 8, 3, 2), nn.Flatten(), nn.Linear(200, 10)),
    )


def _from_torchvision(name: str, **options: object) -> nn.Module:
    import torchvision

    return getattr(torchvision.models, name)(num_classes=10, **options)


STRUCTURES: dict[str, Callable[[], nn.Module]] = {
    "mlp": lambda: _dense(nn.ReLU),
    "tanh": lambda: _dense(nn.Tanh),
    "cnn": lambda: models.membership_cnn((3, 32, 32), 10),
    "grouped": _grouped,
    "densenet": lambda: _from_torchvision(
        "DenseNet", growth_rate=8, block_config=(3, 3), num_init_features=16
    ),
    "resnet18": lambda: _from_torchvision("resnet18"),
}


def example(name: str, seed: int = 0) -> nn.Module:
    """Untrained, but with batch normalisation as uneven as training leaves it."""
    with seeded(seed), torch.no_grad():
        module = STRUCTURES[name]()
        for layer in module.modules():
            if isinstance(layer, nn.BatchNorm2d):
                assert layer.running_mean is not None and layer.running_var is not None
                layer.weight.uniform_(0.3, 1.2), layer.bias.normal_(0, 0.2)
                layer.running_mean.normal_(0, 0.2), layer.running_var.uniform_(0.5, 2)
    return module.eval()
