"""What all tables share, whether a row is one tensor or has columns of mixed types."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dawn.bundles import Arrays
from dawn.inputs import steps
from dawn.inputs.kind import InputKind, Part

_LEVELS = np.linspace(0, 1, 9)  # the quantiles at which a column of numbers is tried
_CATEGORIES_TRIED = 32


@dataclass(frozen=True)
class Field:
    """One fact about a row: a number, a category, or a category that is spread over one-hot columns."""

    columns: tuple[int, ...]
    is_category: bool


class Tabular(InputKind):
    suits_trees = True

    @abstractmethod
    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        """An array for each column, in the model's order."""

    @abstractmethod
    def with_values(self, rows: np.ndarray, column: int, values: np.ndarray) -> None:
        """Overwrite one column of `rows`, with one value for all or one for each."""

    def is_category(self, column: int) -> bool:
        """Whether the model's file says that this column's values have no order."""
        return False

    def stand_ins(self, column: int) -> Sequence[str | int]:
        """Some categories that the model's file lists for this column."""
        return ()

    def _flat_origins(self, settings: Arrays) -> np.ndarray:
        """For each number that `flat` gives, the column that it comes from."""
        return np.arange(self.size)

    def fields(self, sample: np.ndarray) -> list[Field]:
        columns, found, start = self.split(sample), [], 0
        while start < len(columns):
            width = _one_hot_width(columns, start)
            found.append(Field(tuple(range(start, start + width)), width > 1 or self.is_category(start)))
            start += width
        return found

    def parts(self, sample: np.ndarray, settings: Arrays) -> Iterator[Part]:
        columns, read = self.split(sample), set(self._flat_origins(settings)[settings["columns"]].tolist())
        for field in self.fields(sample):
            for column in sorted(
                read.intersection(field.columns)
            ):  # a model may ignore some of a one-hot group
                tried = _commonest(columns[column]) if field.is_category else _levels(columns[column])
                yield Part(column, partial(self._variants, column, tried), not field.is_category)

    def _variants(self, column: int, tried: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
        variants = [rows.copy() for _ in tried]
        for variant, value in zip(variants, tried[:, None], strict=True):
            self.with_values(variant, column, value)
        return variants

    def blinded(self, settings: Arrays, numbers: Collection[int]) -> Arrays:
        return steps.frozen(settings, self._steps_of(settings, numbers))

    def narrowed(self, settings: Arrays, numbers: Collection[int], random: np.random.Generator) -> Arrays:
        return steps.without(settings, self._steps_of(settings, numbers), random)

    def smoothed(self, settings: Arrays, sample: np.ndarray, random: np.random.Generator) -> Arrays:
        return steps.with_waves(settings, self.flat(sample, settings), random)

    def _steps_of(self, settings: Arrays, columns: Collection[int]) -> np.ndarray:
        return np.isin(self._flat_origins(settings)[settings["columns"]], list(columns))


def _one_hot_width(columns: Sequence[np.ndarray], start: int) -> int:
    """How many columns from `start` hold 0 or 1, with exactly one 1 in each row. 1 if no such run does."""
    ones = np.zeros(len(columns[start]), int)
    for width, values in enumerate((columns[at] for at in range(start, len(columns))), 1):
        if values.dtype == object or not np.isin(values, (0, 1)).all() or (ones + values).max() > 1:
            break
        ones += values.astype(int)
        if ones.min() == 1:
            return width
    return 1


def _commonest(values: np.ndarray) -> np.ndarray:
    counts = Counter(values.tolist()).most_common(_CATEGORIES_TRIED)
    return np.array([value for value, _ in counts], values.dtype)


def _levels(values: np.ndarray) -> np.ndarray:
    """Ascending quantiles of the values, and of the distinct ones, since a column may be mostly 0."""
    finite = values[np.isfinite(values)]
    ordered = (np.sort(finite), np.unique(finite))
    return np.unique([own[(_LEVELS * (len(own) - 1)).astype(int)] for own in ordered])
