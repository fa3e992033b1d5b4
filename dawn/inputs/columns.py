"""Named columns of mixed types. A row is bytes: eight for a number, and padded UTF-8 for a text."""

import zlib
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from dawn import limits
from dawn.arrays import numbers
from dawn.bundles import Arrays
from dawn.errors import InvalidInput, TooLarge, one_line
from dawn.graphs import Graph
from dawn.inputs import cells, steps
from dawn.inputs.kind import TOLERATED_NOISE, Preparation, canonical, check_row_count
from dawn.inputs.mapping import Mapping, MappingSpec, NoisyRows
from dawn.inputs.spec import Column, InputSpec
from dawn.inputs.tabular import Tabular

_CATEGORIES = 32  # of a column, that are features
_RELATIVE = 0.001
_HUGE = 1e15


class _Cell(NamedTuple):
    column: Column
    place: int  # in a block of several
    span: slice  # of a row's bytes

    @property
    def is_text(self) -> bool:
        return self.column.datatype == "string"

    @property
    def is_real(self) -> bool:
        return self.column.datatype.startswith("float")

    @property
    def known(self) -> Sequence[str | int]:
        return self.column.known[self.place] if self.place < len(self.column.known) else ()

    def read(self, rows: np.ndarray) -> np.ndarray:
        if self.is_text:
            return np.array(cells.unpadded(rows[:, self.span]), object)
        held = np.ascontiguousarray(rows[:, self.span]).view("<f8" if self.is_real else "<i8")[:, 0]
        with np.errstate(all="ignore"):
            return held.astype(self.column.datatype)

    def written(self, values: list[Any]) -> np.ndarray:
        if self.is_text:
            return cells.padded(list(map(self._category, values)), limits.CELL_BYTES, "a category")
        exact = not self.is_real and all(type(value) is int and abs(value) < 2**63 for value in values)
        if (given := np.array(values, np.int64) if exact else numbers(values)).ndim != 1:
            raise InvalidInput("it takes one number for each row")
        if not self.is_real and np.isnan(given).any():
            raise InvalidInput("it takes whole numbers, and so no missing value")
        held = canonical(given, self.column.datatype).astype("<f8" if self.is_real else "<i8")
        return held[:, None].view(np.uint8)

    def _category(self, value: Any) -> str:
        if value is None or value != value:
            return self.column.missing
        if type(value) not in (str, int):
            raise InvalidInput("it takes text")
        return str(value)


class Columns(Tabular):
    is_tensor = False

    def __init__(self, spec: InputSpec) -> None:
        super().__init__(spec)
        self._columns = spec.columns or ()
        places = [(column, at) for column in self._columns for at in range(column.width)]
        ends = list(accumulate(column.size // column.width for column, _ in places))
        self._cells = [
            _Cell(*place, slice(start, end))
            for place, start, end in zip(places, [0, *ends], ends, strict=False)
        ]
        self.names = spec.names or [column.name + f"_{at}" * (column.width > 1) for column, at in places]

    @staticmethod
    def fits(spec: InputSpec) -> bool:
        return spec.columns is not None

    def rows(self, values: Any) -> np.ndarray:
        return values if isinstance(values, np.ndarray) and self.holds(values) else self.request_rows(values)

    def request_rows(self, values: Any) -> np.ndarray:
        """Rows without names are in the model's order."""
        rows = values.tolist() if isinstance(values, np.ndarray) else values
        if not isinstance(rows, list) or not all(
            isinstance(row, list) and len(row) == len(self.names) for row in rows
        ):
            raise InvalidInput(f"the model takes the columns {one_line(', '.join(self.names))}")
        check_row_count(len(rows))
        return self._packed([[row[at] for row in rows] for at in range(len(self.names))])

    def from_columns(self, columns: dict[str, Any]) -> np.ndarray:
        own = [column.name for column in self._columns]
        if columns.keys() == set(own):  # the file's own inputs, of which some may be blocks
            blocks = (np.array(columns[column.name], object) for column in self._columns)
            try:
                parts = [
                    block.reshape(-1, column.width).T
                    for block, column in zip(blocks, self._columns, strict=True)
                ]
            except ValueError:
                raise InvalidInput("an input does not have as many columns as the model's") from None
            return self._packed([column.tolist() for part in parts for column in part])
        if len(columns) == 1 < len(self.names) and not columns.keys() & {*own, *self.names}:
            return self.request_rows(*columns.values())
        return self._packed([cells.listed(columns[name]) for name in cells.matched(self.names, columns)])

    def _packed(self, columns: Sequence[list[Any]]) -> np.ndarray:
        if len(set(map(len, columns))) != 1 or not columns[0]:
            raise InvalidInput("every column must have one value for each row")
        if len(columns[0]) * self.size > limits.SAMPLE_BYTES:
            raise TooLarge(f"the decoded rows may fill at most {limits.SAMPLE_BYTES // limits.MIB} MiB")
        parts = []
        for name, cell, values in zip(self.names, self._cells, columns, strict=True):
            try:
                parts.append(cell.written(values))
            except InvalidInput as error:
                raise type(error)(f"the column {one_line(name, 60)}: {error}") from None
        return np.hstack(parts)

    def as_argument(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return self.to_columns(rows)

    def as_tensors(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return self.to_columns(rows)

    def to_columns(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {name: cell.read(rows) for name, cell in zip(self.names, self._cells, strict=True)}

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        return [cell.read(rows) for cell in self._cells]

    def with_values(self, rows: np.ndarray, column: int, values: np.ndarray) -> None:
        rows[:, self._cells[column].span] = self._cells[column].written(values.tolist())

    def is_category(self, column: int) -> bool:
        return self._cells[column].is_text or bool(self._cells[column].known)

    def stand_ins(self, column: int) -> Sequence[str | int]:
        return self._cells[column].known

    def _flat_origins(self, settings: Arrays) -> np.ndarray:
        widths = [
            len(_categories(settings, at)) if cell.is_text else 1 for at, cell in enumerate(self._cells)
        ]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def tensors(self) -> dict[str, np.dtype]:
        return {
            column.name: np.dtype(object if column.datatype == "string" else column.datatype)
            for column in self._columns
        }

    def feed(self, rows: np.ndarray) -> list[np.ndarray]:
        read = iter(self.to_columns(rows).values())
        return [np.stack([next(read) for _ in range(column.width)], axis=1) for column in self._columns]

    def calibrate(self, sample: np.ndarray | None, noise: float | None) -> MappingSpec | None:
        if sample is None:
            return None
        values = np.ma.masked_invalid(self._coded(sample))
        spread = values.std(axis=0).filled(0)
        real = noise or TOLERATED_NOISE * np.where(spread > 0, spread, 1)
        each = np.where([cell.is_real and not cell.known for cell in self._cells], real, 0.25)
        return MappingSpec(
            name="robust", noise=each.tolist(), centre=np.ma.median(values, axis=0).filled(0).tolist()
        )

    def robust_mapping(self, key: bytes, spec: MappingSpec) -> Mapping:
        return NoisyRows(key, len(self._cells), spec, self._coded)

    def _coded(self, rows: np.ndarray) -> np.ndarray:
        """With a number for each category, so that a row with another is no copy."""
        columns = self.to_columns(rows).values()
        coded = [
            [zlib.crc32(text.encode()) % 1021 for text in column] if column.dtype == object else column
            for column in columns
        ]
        return np.array(coded, float).T

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        return self._coded(rows)

    def fit_features(self, sample: np.ndarray, random: np.random.Generator) -> Arrays:
        settings = {}
        for at, values in enumerate(self.to_columns(sample).values()):
            if values.dtype == object:
                counts = Counter(values).most_common(_CATEGORIES)
                common = [name for name, count in counts if count >= limits.COMMON_ROWS] or [""]
                settings[f"categories.{at}"] = cells.padded(common, limits.CELL_BYTES, "a category")
        return settings | steps.fit(self.flat(sample, settings), random)

    def flat(self, rows: np.ndarray, settings: Arrays) -> np.ndarray:
        parts = [
            values[:, None] == np.array(_categories(settings, at), object)
            if values.dtype == object
            else values[:, None]
            for at, values in enumerate(self.to_columns(rows).values())
        ]
        return np.hstack(parts, dtype=np.float32, casting="unsafe")

    def features(self, graph: Graph, inputs: Sequence[str], settings: Arrays) -> str:
        blocks = {
            column.name: graph.rows(name, column.width)
            for column, name in zip(self._columns, inputs, strict=True)
        }
        parts = []
        for at, cell in enumerate(self._cells):
            values = graph("Gather", blocks[cell.column.name], np.array([cell.place]), axis=1)
            if cell.is_text:
                known = _categories(settings, at)
                numbered = graph("Cast", graph.numbered(values, known), to=6)
                values = graph("Equal", numbered, np.arange(1, len(known) + 1, dtype=np.int32))
            parts.append(graph.floats(values))
        return steps.features(graph, graph("Concat", *parts, axis=1), settings)

    def perturbed(
        self, row: np.ndarray, random: np.random.Generator, noise: Sequence[float] = ()
    ) -> np.ndarray:
        """Whole numbers may be categories, and are left alone."""
        moved, reaches = row.copy(), np.resize(noise or np.inf, len(self._cells)) / 2
        for cell, reach, share in zip(self._cells, reaches, random.uniform(-1, 1, len(reaches)), strict=True):
            if cell.is_real and (value := float(cell.read(row[None])[0])) % 1:
                moved[cell.span] = cell.written([value + share * min(_RELATIVE * abs(value), reach)])[0]
        return moved

    def blend(self, first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return np.concatenate([(first, second)[random.integers(2)][cell.span] for cell in self._cells])

    def prepared(self, rows: np.ndarray, wanted: Preparation) -> np.ndarray:
        if wanted == Preparation():
            return rows
        if wanted != Preparation(layout="flat") or any(cell.is_text for cell in self._cells):
            raise InvalidInput(
                "these columns travel by name, in a tensor format, with no scale, size or layout"
            )
        return self.flat(rows, {})

    def is_extreme(self, row: np.ndarray) -> bool:
        return bool((np.abs(self._coded(row[None])) > _HUGE).any())

    def has_gaps(self, row: np.ndarray) -> bool:
        return bool(np.isnan(self._coded(row[None])).any())

    def examples(self, count: int = 16, largest: float = 3) -> np.ndarray:
        """Whole numbers, which a server takes whatever type it wants."""
        random, sizes, columns = np.random.default_rng(0), np.geomspace(1, 10 * largest, count), []
        for cell in self._cells:
            choices = cell.known or {"string": ("a", "b"), "bool": (0, 1)}.get(cell.column.datatype)
            drawn = np.abs(random.normal(size=count) * sizes).astype(int) % 128
            columns.append(
                [choices[at] for at in random.integers(len(choices), size=count)]
                if choices
                else drawn.tolist()
            )
        return self._packed(columns)

    def odd_examples(self, count: int) -> list[np.ndarray]:
        batches = [self.examples(count)[::-1].copy() for _ in range(3)]
        for batch, value in zip(batches, (1e4, -1e4, np.nan), strict=True):
            for column in (at for at, cell in enumerate(self._cells) if cell.is_real):
                self.with_values(batch, column, np.array([value]))
        return batches


def _categories(settings: Arrays, at: int) -> list[str]:
    return cells.unpadded(settings[f"categories.{at}"])
