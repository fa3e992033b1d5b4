"""Re-align PyTorch modules, through the symmetries of their exported graph."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import nn

from attacks.training import logits
from dawn.errors import InvalidInput
from dawn.symmetry import alignment
from dawn.symmetry.groups import Map, Weights
from dawn.symmetry.network import Network

METHODS: dict[str, Callable[[Network, Weights, Weights, np.ndarray], Map]] = {
    "random": lambda network, *_: alignment.at_random(network.groups, np.random.default_rng(0)),
    "sorted": lambda network, _, weights, rows: alignment.by_sorting(network.groups, weights),
    "bottom-up": lambda network, target, weights, _: alignment.bottom_up(network.groups, target, weights),
    "top-down": lambda network, target, weights, _: alignment.top_down(network.groups, target, weights),
    "activations": alignment.by_activations,
    "correlation": partial(alignment.by_activations, correlate=True),
    "activations and weights": alignment.by_both,
    "ours": lambda network, target, weights, _: alignment.align(network.groups, target, weights),
    "ours from the output": lambda network, target, weights, _: alignment.align_from_output(
        network.groups, target, weights
    ),
}


class Aligner:
    """For one architecture. `file` is an export that kept the weights' names; `rows` are held out."""

    def __init__(self, file: bytes, rows: np.ndarray) -> None:
        self.network, self._rows = Network(file), rows

    def weights(self, module: nn.Module) -> Weights:
        state = module.state_dict()
        pairs = zip(self.network.graph.names, self.network.weights, strict=True)
        return [state[name].cpu().numpy() if name in state else own for name, own in pairs]

    def with_weights(self, module: nn.Module, weights: Weights) -> nn.Module:
        result = copy.deepcopy(module)
        named = zip(self.network.graph.names, map(torch.tensor, weights), strict=True)
        result.load_state_dict(dict(named), strict=False)
        return result

    def realigned(self, module: nn.Module, target: nn.Module, method: str) -> nn.Module:
        own = self.weights(module)
        result = self.with_weights(
            module, METHODS[method](self.network, self.weights(target), own, self._rows)(own)
        )
        before, after = (logits(part.eval(), self._rows[:16]) for part in (module, result))
        if np.abs(before - after).max() > 0.01 * np.abs(before).max():
            raise InvalidInput(
                "this architecture's exported weights are not its own, so it cannot be re-aligned"
            )
        return result

    def hidden_map(self, module: nn.Module, target: nn.Module, method: str) -> tuple[np.ndarray, np.ndarray]:
        """Where re-aligning takes the last layer's inputs from, and by what it multiplies them."""
        own, names = self.weights(module), self.network.graph.names
        found = METHODS[method](self.network, self.weights(target), own, self._rows)
        last = [name for name, layer in module.named_modules() if isinstance(layer, nn.Linear)][-1]
        if (name := f"{last}.weight") not in names:
            raise InvalidInput(
                "this architecture's exported weights are not its own, so it cannot be re-aligned"
            )
        # Send numbered weights through the map, and see where they come out.
        at = names.index(name)
        own[at] = numbered = np.ones_like(own[at])
        numbered[0] = np.arange(numbered.shape[1])
        numbers, ones = found(own)[at][:2]
        return np.rint(numbers / ones).astype(int), 1 / ones

    def scores(self, module: nn.Module, target: nn.Module) -> list[dict[str, float]]:
        """For each group's first layer, then the output layer: WMS, activation distance and correlation."""
        network, ours, theirs = self.network, self.weights(module), self.weights(target)
        nodes = network.graph.nodes
        last = max(at for at, node in enumerate(nodes) if node.kind in ("Conv", "Gemm", "MatMul"))
        layers = [*(group.streams[0].layer for group in network.groups), last]
        seen, results = [network.activations(model, self._rows) for model in (ours, theirs)], []
        for layer, first, second in zip(layers, *seen, strict=True):
            squares = sum(
                np.square(ours[n] - theirs[n]).sum() for n in nodes[layer].inputs if isinstance(n, int)
            )
            apart = np.square(first - second).reshape(len(first), len(self._rows), -1).sum(axis=(0, 2))
            together = (alignment.standardised(first) * alignment.standardised(second)).sum(axis=1)
            measured = {
                "wms": np.sqrt(squares),
                "distance": np.sqrt(apart).mean(),
                "correlation": together.mean(),
            }
            results.append({name: float(value) for name, value in measured.items()})
        return results
