"""Changed copies of images in [-1, 1], channels first."""

from dataclasses import dataclass

import numpy as np
import torch


def noisy(rows: np.ndarray, size: float, random: np.random.Generator) -> np.ndarray:
    return (rows + size * (2 * random.random(rows.shape, np.float32) - 1)).clip(-1, 1)


def shifted(rows: np.ndarray, reach: int, random: np.random.Generator) -> np.ndarray:
    """Each by up to `reach` pixels in both directions, with black moving in."""
    padded = np.pad(rows, [(0, 0), (0, 0), (reach, reach), (reach, reach)], constant_values=-1)
    windows = np.lib.stride_tricks.sliding_window_view(padded, rows.shape[2:], (2, 3))
    down, across = random.integers(2 * reach + 1, size=(2, len(rows)))
    return windows[np.arange(len(rows)), :, down, across]


def flipped(rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Half of them."""
    return np.where(random.random((len(rows), 1, 1, 1)) < 0.5, rows[..., ::-1], rows)


@dataclass(frozen=True)
class Noise:
    """Fresh noise on every batch of a training."""

    size: float

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        # One pattern for every eight rows, since a CPU makes random numbers slower than it trains.
        patterns = torch.empty_like(rows[: -(-len(rows) // 8)]).uniform_(-self.size, self.size)
        return (rows + patterns[torch.arange(len(rows), device=rows.device) // 8]).clamp_(-1, 1)


@dataclass(frozen=True)
class Crops:
    """The usual augmentation of a training: shifts, with black moving in, and mirror images if they suit."""

    reach: int
    flips: bool

    def __call__(self, rows: torch.Tensor) -> torch.Tensor:
        height, width = rows.shape[2:]
        parts = list(torch.nn.functional.pad(rows, [self.reach] * 4, value=-1).chunk(8))
        for at, (down, across) in enumerate(torch.randint(2 * self.reach + 1, (len(parts), 2)).tolist()):
            cropped = parts[at][..., down : down + height, across : across + width]
            parts[at] = cropped.flip(3) if self.flips and at % 2 else cropped
        return torch.cat(parts).contiguous(memory_format=torch.channels_last)
