"""Was this record in the model's training set? White-box attacks (Cretu et al.), and two baselines."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from scipy.special import logsumexp
from torch import nn

from attacks.training import Plateau, Recipe, last_hidden, logits, train

Records = tuple[np.ndarray, np.ndarray]  # inputs and their classes
Attack = Callable[[nn.Module, Records], np.ndarray]


@dataclass(frozen=True)
class Known:
    """A model, with records that it was trained on and as many that it was not."""

    model: nn.Module
    members: Records
    others: Records

    @property
    def records(self) -> Records:
        inputs, classes = map(np.concatenate, zip(self.members, self.others, strict=True))
        return inputs, classes

    @property
    def truth(self) -> np.ndarray:
        return np.repeat([1, 0], [len(self.members[1]), len(self.others[1])])


def observe(model: nn.Module, records: Records) -> np.ndarray:
    """For each record: its class one-hot, the logits, the loss's slope at them, the hidden vector, and IA."""
    hidden, scores, last = last_hidden(model, records[0])
    onehot = np.eye(scores.shape[1], dtype=np.float32)[records[1]]
    slope = np.exp(scores - logsumexp(scores, axis=1, keepdims=True)) - onehot
    return np.hstack([onehot, scores, slope, hidden, hidden * last.weight.detach().cpu().numpy()[records[1]]])


def _encoder(*widths: int) -> nn.Sequential:
    return nn.Sequential(*(each for a, b in pairwise(widths) for each in (nn.Linear(a, b), nn.ReLU())))


class MetaClassifier(nn.Module):
    """One encoder for each of its `features`:

    `output` and `hidden`: the last two layers' activations (OA). `confidence`: the log-probabilities.
    `input`: the hidden vector times the true class's weights (IA). `gradient`: that of the last layer (G).
    `set`: one shared encoder of each hidden unit's OA, IA and G, averaged, so that their order is lost.
    """

    def __init__(self, features: Sequence[str], classes: int, hidden: int) -> None:
        super().__init__()
        self._sizes = [classes] * 3 + [hidden] * 2
        builders: dict[str, Callable[[], nn.Module]] = {
            "gradient": lambda: nn.Sequential(nn.Linear(classes * hidden, 100), _encoder(100, 128, 64)),
            "set": lambda: _encoder(classes + 2, 16, 16),
            **dict.fromkeys(["output", "confidence"], lambda: _encoder(classes, 128, 64)),
            **dict.fromkeys(["hidden", "input"], lambda: _encoder(hidden, 128, 64)),
        }
        self.encoders = nn.ModuleDict({name: builders[name]() for name in features})
        self.label = nn.Linear(classes, 16, bias=False)
        width = 16 + sum(16 if name == "set" else 64 for name in features)
        self.head = nn.Sequential(_encoder(width, 128, 64), nn.Linear(64, 2))

    def forward(self, observed: torch.Tensor) -> torch.Tensor:
        onehot, scores, slope, hidden, weighted = observed.split(self._sizes, dim=1)
        values: dict[str, Callable[[], torch.Tensor]] = {
            "output": lambda: scores,
            "confidence": lambda: scores.log_softmax(dim=1),
            "hidden": lambda: hidden,
            "input": lambda: weighted,
            "gradient": lambda: (hidden[:, :, None] * slope[:, None]).flatten(1),
            "set": lambda: torch.dstack([hidden, weighted, hidden[:, :, None] * slope[:, None]]),
        }
        encoded = [encoder(values[name]()) for name, encoder in self.encoders.items()]
        return self.head(
            torch.hstack([self.label(onehot), *(e.mean(dim=1) if e.ndim == 3 else e for e in encoded)])
        )


def meta_attack(
    shadows: Sequence[Known], held: Known, features: Sequence[str], epochs: int, seed: int
) -> Attack:
    """Learn from the shadows and validate on `held`. The attack scores members higher."""
    observed = np.concatenate([observe(each.model, each.records) for each in shadows])
    classes = logits(held.model, held.members[0][:1]).shape[1]
    attack = train(
        lambda: MetaClassifier(features, classes, (observed.shape[1] - 3 * classes) // 2),
        observed,
        np.concatenate([each.truth for each in shadows]),
        epochs,
        seed,
        Recipe(learning_rate=0.001, schedule="none"),
        Plateau(observe(held.model, held.records), held.truth, 2, 1e-4),
    )
    return lambda model, records: np.diff(logits(attack, observe(model, records)))[:, 0]


def calibrated(
    attack: Attack, shadows: Sequence[nn.Module], model: nn.Module, records: Records
) -> np.ndarray:
    """Each record's score, less its mean on shadows that never saw it: an easy record is not a member."""
    return attack(model, records) - np.mean([attack(each, records) for each in shadows], axis=0)


def offline_lira(shadows: Sequence[nn.Module], model: nn.Module, records: Records) -> np.ndarray:
    """How much surer the model is of each record than shadows that never saw it (Carlini et al.).

    All records share one variance, which suits few shadows and leaves their ranking to the difference.
    """

    def log_odds(each: nn.Module, given: Records) -> np.ndarray:
        scores = logits(each, given[0])
        true = np.eye(scores.shape[1], dtype=bool)[given[1]]
        return scores[true] - logsumexp(np.where(true, -np.inf, scores), axis=1)

    return calibrated(log_odds, shadows, model, records)
