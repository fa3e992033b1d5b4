"""What a thief can do to leaked weights, so that they no longer look like the owner's."""

import numpy as np

from dawn.symmetry import alignment
from dawn.symmetry.groups import Map, Weights
from dawn.symmetry.network import Network


def random_map(network: Network, random: np.random.Generator, spread: float = 4.0) -> Map:
    """Every permutation and sign flip that the network allows, and scales from 1/spread to spread."""
    result = alignment.at_random(network.groups, random)
    for stream, factors in result.factors.items():
        if stream.scalable:
            factors *= spread ** random.uniform(-1, 1, len(factors))
        if stream.flippable:
            factors *= random.choice([-1, 1], len(factors))
    return result


def disguise(file: bytes, seed: int) -> bytes:
    """An ONNX file with the same outputs, and other names and numbers."""
    network = Network(file)
    return network.graph.file(random_map(network, np.random.default_rng(seed))(network.weights))


def quantised(weights: Weights, bits: int = 8) -> Weights:
    """Each matrix rounded to so many bits, with one step for each of its rows."""

    def rounded(matrix: np.ndarray) -> np.ndarray:
        largest = np.abs(matrix).max(axis=tuple(range(1, matrix.ndim)), keepdims=True)
        step = np.where(largest > 0, largest, 1) / (2 ** (bits - 1) - 1)
        return np.rint(matrix / step) * step

    return [rounded(array) if array.ndim > 1 else array for array in weights]
