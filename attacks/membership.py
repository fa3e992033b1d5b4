"""Was this record in the model's training set? White-box attacks that learn from shadow models.

The features are those of Cretu et al. Ours adds what `calibrated` gives: how each record's statistics on
the model differ from those on shadows that never saw it.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from attacks.training import Recipe, logits, train

Attack = Callable[[np.ndarray], np.ndarray]


def _encoder(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU())))


class MetaClassifier(nn.Module):
    """One encoder for each of its `features`. A row is `Observed.array`, then `more` calibrated numbers.

    `output` and `hidden`: the last two layers' activations (OA). `confidence`: the log-probabilities.
    `input`: the hidden vector times the true class's weights (IA). `gradient`: that of the last layer (G).
    `set`: one shared encoder of each hidden unit's OA, IA and G, averaged, so that their order is lost.
    `calibrated`: the further numbers. `surprise`: the hidden vector less the shadows', which ends the row.
    """

    def __init__(self, features: Sequence[str], classes: int, hidden: int, more: int = 0) -> None:
        super().__init__()
        self._sizes = [classes] * 3 + [hidden] * 2 + [more, hidden * ("surprise" in features)]
        builders: dict[str, Callable[[], nn.Module]] = {
            "gradient": lambda: nn.Sequential(nn.Linear(classes * hidden, 100), _encoder(100, 128, 64)),
            "set": lambda: _encoder(classes + 2, 16, 16),
            "calibrated": lambda: _encoder(more, 128, 64),
            **dict.fromkeys(["output", "confidence"], lambda: _encoder(classes, 128, 64)),
            **dict.fromkeys(["hidden", "input", "surprise"], lambda: _encoder(hidden, 128, 64)),
        }
        self.encoders = nn.ModuleDict({name: builders[name]() for name in features})
        self.label = nn.Linear(classes, 16, bias=False)
        width = 16 + sum(16 if name == "set" else 64 for name in features)
        self.head = nn.Sequential(_encoder(width, 128, 64), nn.Linear(64, 2))

    def forward(self, observed: torch.Tensor) -> torch.Tensor:
        onehot, scores, slope, hidden, weighted, more, surprise = observed.split(self._sizes, dim=1)
        values: dict[str, Callable[[], torch.Tensor]] = {
            "output": lambda: scores,
            "confidence": lambda: scores.log_softmax(dim=1),
            "hidden": lambda: hidden,
            "input": lambda: weighted,
            "gradient": lambda: (slope[:, :, None] * hidden[:, None]).flatten(1),
            "set": lambda: torch.dstack([hidden, weighted, hidden[:, :, None] * slope[:, None]]),
            "calibrated": lambda: more,
            "surprise": lambda: surprise,
        }
        encoded = [encoder(values[name]()) for name, encoder in self.encoders.items()]
        return self.head(
            torch.hstack([self.label(onehot), *(e.mean(dim=1) if e.ndim == 3 else e for e in encoded)])
        )


def meta_attack(
    rows: np.ndarray, truth: np.ndarray, build: Callable[[], MetaClassifier], epochs: int
) -> Attack:
    """Learn from rows whose membership is known. The attack scores members higher."""
    # A few examples get smaller batches, so that an epoch still has some steps.
    attack = train(build, rows, truth, epochs, 0, Recipe(batch=int(np.clip(len(rows) // 250, 64, 256))))
    return lambda given: np.diff(logits(attack, given))[:, 0]


def outside_mean(shadows: Sequence[np.ndarray], is_out: np.ndarray) -> np.ndarray:
    """For each record, over the shadows that never saw it. `is_out` is (shadows, records)."""
    total = sum(shadow * out[:, None] for shadow, out in zip(shadows, is_out, strict=True))
    return (total / is_out.sum(axis=0).clip(1)[:, None]).astype(np.float32)


def calibrated(own: np.ndarray, shadows: Sequence[np.ndarray], is_out: np.ndarray) -> np.ndarray:
    """Each statistic, its excess over the shadows', and their spread: an easy record is not a member."""
    mean, count = outside_mean(shadows, is_out), is_out.sum(axis=0)[:, None]
    squares = outside_mean([np.square(shadow - mean) for shadow in shadows], is_out)
    return np.hstack([own, own - mean, np.sqrt(squares * count / (count - 1).clip(1))]).astype(np.float32)
