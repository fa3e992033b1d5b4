"""What a white-box attacker sees of a model at some records."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import nn

from attacks.training import last_hidden, on_device
from dawn.errors import InvalidInput

Records = tuple[np.ndarray, np.ndarray]  # inputs and their classes
_RIDGES = (0.01, 0.1, 1.0, 10.0)  # times the mean eigenvalue
_LAYERS = 3  # dense ones, from the last
_WIDEST = 4096


@dataclass(frozen=True)
class Observed:
    classes: np.ndarray
    logits: np.ndarray
    hidden: np.ndarray  # what the last layer reads
    weights: np.ndarray  # the last layer's

    def __getitem__(self, chosen: np.ndarray) -> "Observed":
        return Observed(self.classes[chosen], self.logits[chosen], self.hidden[chosen], self.weights)

    def moved(self, order: np.ndarray, factors: np.ndarray) -> "Observed":
        """As the re-aligned model would give it."""
        return replace(self, hidden=self.hidden[:, order] * factors, weights=self.weights[:, order] / factors)

    def array(self) -> np.ndarray:
        """Each record's class one-hot, the logits, the loss's slope at them, the hidden vector, and IA."""
        onehot = np.eye(self.logits.shape[1], dtype=np.float32)[self.classes]
        slope = np.exp(self.logits - np.logaddexp.reduce(self.logits, axis=1, keepdims=True)) - onehot
        return np.hstack([onehot, self.logits, slope, self.hidden, self.hidden * self.weights[self.classes]])


def observe(model: nn.Module, records: Records) -> Observed:
    hidden, scores, last = last_hidden(model, records[0])
    return Observed(records[1], scores, hidden, last.weight.detach().cpu().numpy())


class Imprints:
    """How much of each record's own gradient lies in the weights. No order of the units changes it.

    Training adds its members' gradients to the weights. The plain inner product of a gradient and the weights
    is only the model's margin, since directions that all records share dominate it. Whitening each dense
    layer's inputs and slopes over a `pool` of records leaves the directions that are a record's own.
    """

    def __init__(self, model: nn.Module, pool: Records) -> None:
        dense = [layer for layer in model.modules() if isinstance(layer, nn.Linear)][-_LAYERS:]
        self._model, self._layers = model, [layer for layer in dense if max(layer.weight.shape) <= _WIDEST]
        if not self._layers:
            raise InvalidInput(f"the model needs a dense layer of at most {_WIDEST} units")
        parts = [self._factors(pool, at) for at in range(0, len(pool[1]), 512)]
        self._bases = [
            [_basis(np.concatenate([part[layer][side] for part in parts])) for side in (0, 1)]
            for layer in range(len(self._layers))
        ]
        self._weights = [
            slopes.T @ layer.weight.detach().cpu().numpy() @ inputs
            for layer, ((_, inputs), (_, slopes)) in zip(self._layers, self._bases, strict=True)
        ]

    def __call__(self, records: Records) -> np.ndarray:
        return np.concatenate([self._of(self._factors(records, at)) for at in range(0, len(records[1]), 512)])

    def _of(self, factors: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        columns = []
        for given, bases, weights in zip(factors, self._bases, self._weights, strict=True):
            (inputs, slopes), (of_inputs, of_slopes) = (
                [seen @ vectors for seen, (_, vectors) in zip(given, bases, strict=True)],
                [values for values, _ in bases],
            )
            for ridge in _RIDGES:
                white_inputs, white_slopes = inputs / (of_inputs + ridge), slopes / (of_slopes + ridge)
                lengths = [
                    (a * b).sum(axis=1) + 1e-12 for a, b in ((inputs, white_inputs), (slopes, white_slopes))
                ]
                through = white_inputs @ weights.T
                both = (through * white_slopes).sum(axis=1)
                columns += [both, both / np.sqrt(lengths[0] * lengths[1]), (through * slopes).sum(axis=1)]
                columns += map(np.log, lengths)
        return np.stack(columns, axis=1)

    def _factors(self, records: Records, start: int) -> list[tuple[np.ndarray, np.ndarray]]:
        """A gradient's halves: each layer's input, and the slope of the true log-odds at its output."""
        inputs, outputs = list[torch.Tensor](), list[torch.Tensor]()

        def keep(_: nn.Module, given: tuple[torch.Tensor], result: torch.Tensor) -> torch.Tensor:
            inputs.append(given[0].detach())
            outputs.append(result if outputs else result.detach().requires_grad_())
            return outputs[-1].clone()  # the next layer may work in place

        hooks = [layer.register_forward_hook(keep) for layer in self._layers]
        try:
            scores = self._model(on_device(records[0][start : start + 512]))
        finally:
            for hook in hooks:
                hook.remove()
        own = on_device(np.eye(scores.shape[1], dtype=bool)[records[1][start : start + 512]])
        odds = (scores * own).sum() - scores.masked_fill(own, -torch.inf).logsumexp(dim=1).sum()
        pairs = zip(inputs, torch.autograd.grad(odds, outputs), strict=True)
        return [(activations.cpu().numpy(), slope.cpu().numpy()) for activations, slope in pairs]


def _basis(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues of their second moment, with a mean of 1, and its eigenvectors."""
    values, vectors = np.linalg.eigh(rows.T @ rows)
    return values.clip(0) / (values.mean() + 1e-30), vectors
