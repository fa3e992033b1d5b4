"""A row of numbers, of any shape."""

from collections.abc import Sequence

import numpy as np

from dawn.bundles import Arrays
from dawn.graphs import Graph
from dawn.inputs import steps
from dawn.inputs.kind import TOLERATED_NOISE
from dawn.inputs.mapping import Mapping, MappingSpec, NoisyRows
from dawn.inputs.spec import InputSpec
from dawn.inputs.tabular import Tabular

_RELATIVE = 0.001


class Table(Tabular):
    @staticmethod
    def fits(spec: InputSpec) -> bool:
        return True

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        return list(rows.reshape(len(rows), -1).T)

    def with_values(self, rows: np.ndarray, column: int, values: np.ndarray) -> None:
        np.moveaxis(rows, 0, -1)[np.unravel_index(column, self.spec.shape)] = values

    def calibrate(self, sample: np.ndarray | None, noise: float | None) -> MappingSpec | None:
        if sample is None:
            return MappingSpec(name="robust", noise=[noise]) if noise else None
        values = np.ma.masked_invalid(sample.reshape(len(sample), -1).astype(float))
        spread = values.std(axis=0).filled(0)
        each = [noise] if noise else (TOLERATED_NOISE * np.where(spread > 0, spread, 1)).tolist()
        return MappingSpec(name="robust", noise=each, centre=np.ma.median(values, axis=0).filled(0).tolist())

    def robust_mapping(self, key: bytes, spec: MappingSpec) -> Mapping:
        return NoisyRows(key, self.size, spec)

    def fit_features(self, sample: np.ndarray, random: np.random.Generator) -> Arrays:
        return steps.fit(self.flat(sample, {}), random)

    def features(self, graph: Graph, inputs: Sequence[str], settings: Arrays) -> str:
        return steps.features(graph, graph.rows(graph.floats(inputs[0]), self.size), settings)

    def perturbed(
        self, row: np.ndarray, random: np.random.Generator, noise: Sequence[float] = ()
    ) -> np.ndarray:
        """Whole numbers may be categories, and are left alone."""
        most = np.fmin(_RELATIVE * np.abs(row), np.resize(noise or np.inf, row.shape) / 2)
        with np.errstate(invalid="ignore"):
            moved = row + most * random.uniform(-1, 1, row.shape)
        return np.where(row == np.rint(row), row, moved).astype(row.dtype)

    def blend(self, first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.where(random.random(first.shape) < 0.5, first, second)
