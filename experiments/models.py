"""Classifiers for MNIST. All give logits."""

from torch import nn


def mnist_3l() -> nn.Module:
    """DAWN's MNIST-3L."""
    return nn.Sequential(
        *(nn.Conv2d(1, 32, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(32, 64, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(1024, 10)),
    )


def small_cnn(shape: tuple[int, ...] = (1, 28, 28), classes: int = 10) -> nn.Module:
    side = ((shape[1] - 3) // 2 - 1) // 2
    return nn.Sequential(
        *(nn.Conv2d(shape[0], 16, 5, stride=2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, stride=2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * side**2, 256), nn.ReLU(), nn.Linear(256, classes)),
    )


def mlp(width: int = 256) -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(784, width), nn.ReLU(), nn.Linear(width, 10))


def linear() -> nn.Module:
    return nn.Sequential(nn.Flatten(), nn.Linear(784, 10))
