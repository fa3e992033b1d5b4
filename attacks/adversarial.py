"""Adversarial examples that transfer to models that the forger has never seen (Liu et al., 2024)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn

from attacks.training import device


def transferable(
    references: Sequence[nn.Module], rows: np.ndarray, targets: np.ndarray, radius: float, steps: int = 40
) -> np.ndarray:
    """Signed-gradient steps towards `targets`, within `radius` of rows whose values lie in [-1, 1]."""
    start, wanted = torch.tensor(rows, device=device()), torch.tensor(targets, device=device())
    x = start.clone()
    for _ in range(steps):
        x.requires_grad_()
        loss = torch.stack([nn.functional.cross_entropy(model(x), wanted) for model in references]).sum()
        x = x.detach() - 2.5 * radius / steps * torch.autograd.grad(loss, x)[0].sign()
        x = x.clamp(start - radius, start + radius).clamp(-1, 1)
    return x.cpu().numpy()
