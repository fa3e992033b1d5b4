"""Classifiers, for any image shape and number of classes. All give logits."""

import math
import runpy
from collections.abc import Callable
from functools import cache, partial
from itertools import pairwise

import torch
from torch import nn

from attacks.training import Build
from dawn.errors import InvalidInput

Shape = tuple[int, ...]
MNIST = (1, 28, 28)
_defined_in = cache(runpy.run_path)


class QuickDropout(nn.Dropout):
    """Dropout to the nearest 1/256. One random word decides eight values, which a CPU does far faster."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return values
        words = torch.empty(-(-values.numel() // 8), dtype=torch.int64, device=values.device).random_(
            -(2**63), None
        )
        dropped, mask = round(256 * self.p), torch.empty_like(values)
        torch.ge(words.view(torch.uint8).as_strided(mask.shape, mask.stride()), dropped, out=mask)
        return values * mask.mul_(256 / (256 - dropped))


def _classifier(
    features: list[nn.Module], shape: Shape, hidden: list[int], classes: int, dropout: float
) -> nn.Module:
    layers = [*features, nn.Flatten()]
    with torch.no_grad():
        width = nn.Sequential(*layers).eval()(torch.zeros(1, *shape)).shape[1]
    for wider in hidden:
        layers += [nn.Linear(width, wider), nn.ReLU()]
        width = wider
    layers += [nn.Dropout(dropout)] if dropout else []
    return nn.Sequential(*layers, nn.Linear(width, classes)).train()


def _pooled(channels: int, width: int, kernel: int) -> list[nn.Module]:
    return [nn.Conv2d(channels, width, kernel), nn.MaxPool2d(2), nn.ReLU()]


def mnist_3l(shape: Shape = MNIST, classes: int = 10, dropout: float = 0) -> nn.Module:
    return _classifier([*_pooled(shape[0], 32, 5), *_pooled(32, 64, 5)], shape, [], classes, dropout)


def mnist_5l(shape: Shape = MNIST, classes: int = 10, dropout: float = 0) -> nn.Module:
    features = [*_pooled(shape[0], 32, 2), *_pooled(32, 64, 2), nn.Conv2d(64, 128, 2), nn.ReLU()]
    return _classifier(features, shape, [200], classes, dropout)


def gtsrb_5l(shape: Shape, classes: int, dropout: float = 0) -> nn.Module:
    """DAWN gives its layers and size, about 700,000 parameters, but not these widths."""
    return _classifier([*_pooled(shape[0], 32, 3), *_pooled(32, 64, 3)], shape, [280, 100], classes, dropout)


def cifar10_9l(shape: Shape, classes: int, dropout: float = 0) -> nn.Module:
    features: list[nn.Module] = []
    for before, first, second in ((shape[0], 32, 64), (64, 128, 128), (128, 256, 256)):
        features += [nn.Conv2d(before, first, 3, padding=1), nn.BatchNorm2d(first), nn.ReLU()]
        features += [nn.Conv2d(first, second, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()]
    return _classifier(features, shape, [1024, 512], classes, dropout)


def small_cnn(shape: Shape = MNIST, classes: int = 10, dropout: float = 0, width: int = 16) -> nn.Module:
    """Build a network of two convolutions, which is quick to train on a CPU.

    Args:
        shape: Of one image, with the channels first.
        classes: How many logits it gives.
        dropout: Its rate.
        width: The first convolution's channels.

    Returns:
        The untrained module.
    """
    features = [nn.Conv2d(shape[0], width, 5, stride=2), nn.ReLU()]
    features += [nn.Conv2d(width, 2 * width, 3, stride=2), nn.ReLU()]
    return _classifier(features, shape, [16 * width], classes, dropout)


def normalised_cnn(shape: Shape, classes: int, dropout: float = 0) -> nn.Module:
    """A victim that a CPU trains in a minute."""
    features: list[nn.Module] = []
    for before, width in ((shape[0], 32), (32, 64), (64, 128)):
        features += [nn.Conv2d(before, width, 4, 2, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
    return _classifier(features, shape, [128], classes, dropout)


def membership_cnn(shape: Shape, classes: int, dropout: float = 0.2) -> nn.Module:
    """The CNN of Cretu et al."""
    features = [*_pooled(shape[0], 20, 5), QuickDropout(dropout), *_pooled(20, 50, 5), QuickDropout(dropout)]
    return _classifier(features, shape, [500], classes, dropout)


def membership_mlp(shape: Shape, classes: int, dropout: float = 0.05) -> nn.Module:
    """Their model for tables."""
    layers: list[nn.Module] = [nn.Flatten()]
    for before, width in pairwise([math.prod(shape), 512, 256, 128]):
        layers += [nn.Linear(before, width), nn.ReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(128, classes))


def mlp(width: int = 256) -> nn.Module:
    return _classifier([], MNIST, [width], 10, 0)


def linear() -> nn.Module:
    return _classifier([], MNIST, [], 10, 0)


def pretrained(name: str, shape: Shape, classes: int, dropout: float = 0) -> nn.Module:
    """An ImageNet model from timm. The paper's two enlarge their input to 224 pixels."""
    import timm

    model = timm.create_model(
        name, pretrained=True, in_chans=shape[0], num_classes=classes, drop_rate=dropout
    )
    return model if name == "resnet18" else nn.Sequential(nn.Upsample(224, mode="bilinear"), model)


_PRETRAINED = ("resnet18", "resnet34", "densenet121")
_ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {
    "mnist-3l": mnist_3l,
    "mnist-5l": mnist_5l,
    "gtsrb-5l": gtsrb_5l,
    "cifar10-9l": cifar10_9l,
    "small-cnn": small_cnn,
    "tiny-cnn": partial(small_cnn, width=4),
    "normalised-cnn": normalised_cnn,
    "membership": lambda shape, classes, _: (membership_cnn if len(shape) == 3 else membership_mlp)(
        shape, classes
    ),
    **{name: partial(pretrained, name) for name in _PRETRAINED},
}


@cache
def resolve(name: str, dataset: str) -> str:
    """`dawn` is the paper's small model for the data set. ResNet18 stands in for missing weights."""
    if name == "dawn":
        return {"mnist": "mnist-5l", "gtsrb": "gtsrb-5l"}.get(dataset, "cifar10-9l")
    if name in _PRETRAINED[1:]:
        try:
            pretrained(name, (3, 32, 32), 2)
        except OSError:
            return "resnet18"
    return name


def builder(name: str, shape: Shape, classes: int, dropout: float = 0) -> Build:
    """`name` may also be FILE.py:FUNCTION, for a function from a row's shape and the classes to a module."""
    if name in _ARCHITECTURES:
        return partial(_ARCHITECTURES[name], shape, classes, dropout)
    path, _, function = name.rpartition(":")
    if not path.endswith(".py") or not callable(found := _defined_in(path).get(function)):
        raise InvalidInput(f"a model is FILE.py:FUNCTION, or one of {', '.join(_ARCHITECTURES)}")
    return partial(found, shape, classes)
