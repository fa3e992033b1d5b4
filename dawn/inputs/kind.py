"""What formats, schemes and the judge may ask of a kind of input. A batch has one row for each input."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from dawn import limits
from dawn.arrays import numbers
from dawn.bundles import Arrays
from dawn.errors import InvalidInput, TooLarge
from dawn.graphs import Graph
from dawn.inputs import cells
from dawn.inputs.mapping import Mapping, MappingSpec, Median
from dawn.inputs.spec import InputSpec, Scale

Layout = Literal["same", "channels-first", "channels-last", "flat"]
Size = Literal[32, 224, 256, 299]
Tokenize = Callable[[np.ndarray], np.ndarray]  # rows of text to their tokens' numbers, and then -1
TOLERATED_NOISE = 0.05  # of an input's own scale, by default
_EXAMPLES = 16
_HUGE = 1e15  # past this, float32's sums and squares overflow or cancel


@dataclass(frozen=True)
class Preparation:
    """How another API wants its inputs."""

    as_files: bool = False  # or as bare texts
    scale: Scale | None = None
    layout: Layout = "same"
    size: Size | None = None


@dataclass(frozen=True)
class Part:
    """A part of an input that a tint's features read: a column, a patch of pixels or a word."""

    number: int  # by which `blinded` knows it
    variants: Callable[[np.ndarray], list[np.ndarray]]  # copies of some rows, with only this part changed
    is_ordered: bool = False  # whether the variants set it to ever higher values


class InputKind(ABC):
    tint_share = 0.05  # of the answers' entropy: what a tint must cost for a copy to show it
    suits_trees = False  # whether a thief might copy its model with trees
    is_text = False
    is_tensor = True  # whether a batch travels as it is

    def __init__(self, spec: InputSpec) -> None:
        self.spec, self.size = spec, math.prod(spec.shape)
        self.names: Sequence[str] = spec.names or ()  # of its columns, if they are known
        self.tokenize: Tokenize | None = None

    def using(self, tokenize: Tokenize | None) -> Self:
        """A tokenizer is part of the model's file, which the card only names."""
        self.tokenize = tokenize
        return self

    @staticmethod
    @abstractmethod
    def fits(spec: InputSpec) -> bool: ...

    # Decoding

    def rows(self, values: Any) -> np.ndarray:
        """A batch of this input, with the same bytes however its numbers were written."""
        array, shape = numbers(values), self.spec.shape
        bare = tuple(side for side in shape if side > 1)
        if array.shape == shape:
            array = array[None]
        if not array.size or tuple(side for side in array.shape[1:] if side > 1) not in (bare, (self.size,)):
            wanted = ", ".join(map(str, shape))
            raise InvalidInput(f"the input has shape {list(array.shape)}, but the model takes [n, {wanted}]")
        return canonical(array, self.spec.datatype).reshape(-1, *shape)

    def request_rows(self, values: Any) -> np.ndarray:
        array = numbers(values)
        check_row_count(array.size // self.size)
        return self.rows(array)

    def from_columns(self, columns: dict[str, Any]) -> np.ndarray:
        """By name, or by number if the model's columns have no names. Their order is never trusted."""
        if len(columns) == 1 and (len(self.names) != 1 or self.size > 1):
            return self.request_rows(*columns.values())
        order = cells.matched(self.names, columns) if self.names else cells.numbered(columns)
        if not order:
            raise InvalidInput("there is no column")
        return self.rows(numbers([cells.listed(columns[name]) for name in order]).swapaxes(0, 1))

    def to_columns(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """Nothing, unless the columns have names."""
        return dict(zip(self.names, rows.reshape(len(rows), -1).T, strict=False))

    def as_argument(self, rows: np.ndarray) -> Any:
        """As a user's own prediction function takes them."""
        return rows.copy()

    def as_tensors(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """As a client sends them, by name. A text or a column is one value a row."""
        return {self.spec.name: rows}

    def texts(self, rows: np.ndarray) -> list[str]:
        raise InvalidInput("this model does not take text")

    def as_sent(self, rows: np.ndarray) -> list[Any]:
        """Each text as a request holds it. A pair is an object with `text` and `text_pair`."""
        raise InvalidInput("this model does not take text")

    def from_files(self, files: list[bytes]) -> np.ndarray:
        raise self._not_an_image()

    def empty(self, count: int = 0) -> np.ndarray:
        return np.empty((count, *self.spec.shape), self.spec.datatype)

    def widened(self, rows: np.ndarray) -> np.ndarray:
        """Rows that were stored for an earlier version of the model, in this one's shape."""
        return rows

    def holds(self, rows: np.ndarray) -> bool:
        return rows.shape[1:] == self.spec.shape and rows.dtype == self.spec.datatype

    @property
    def tensors(self) -> dict[str, np.dtype]:
        """The inputs of the model's file that `feed` fills."""
        return {self.spec.name: np.dtype(self.spec.datatype)}

    def feed(self, rows: np.ndarray) -> list[np.ndarray]:
        return [rows]

    # Canonical bytes

    @property
    def row_bytes(self) -> int:
        return self.empty(1).nbytes

    def to_bytes(self, row: np.ndarray) -> bytes:
        return row.tobytes()

    def from_bytes(self, data: bytes) -> np.ndarray:
        if len(data) != self.size * np.dtype(self.spec.datatype).itemsize:
            raise InvalidInput("a stored input is damaged: restore the database from a backup")
        return np.frombuffer(data, self.spec.datatype).reshape(self.spec.shape)

    # Copies

    @abstractmethod
    def calibrate(self, sample: np.ndarray | None, noise: float | None) -> MappingSpec | None:
        """The robust mapping's settings. None if the input's scale cannot be known without a sample."""

    @abstractmethod
    def robust_mapping(self, key: bytes, spec: MappingSpec) -> Mapping: ...

    def mapping(
        self, key: bytes, spec: MappingSpec, hidden: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> Mapping:
        """`hidden` computes the layer that a median mapping names."""
        if spec.name == "identity":
            return Mapping(self.to_bytes)
        if spec.name == "median":
            assert hidden is not None
            return Median(hidden, np.array(spec.centre, np.float32))
        size = sum(column.width for column in self.spec.columns or ()) or self.size
        if len(spec.noise) not in (1, size) or len(spec.centre) not in (0, size) or min(spec.noise) <= 0:
            raise InvalidInput("the robust mapping needs a positive noise, for all features or for each")
        return self.robust_mapping(key, spec)

    # Features, which a copy of a model can learn

    @abstractmethod
    def fit_features(self, sample: np.ndarray, random: np.random.Generator) -> Arrays:
        """Their secret settings."""

    @abstractmethod
    def features(self, graph: Graph, inputs: Sequence[str], settings: Arrays) -> str:
        """Add the nodes that turn `tensors`, here named `inputs`, into one flat row of features each.

        Every feature is bounded, whatever the input holds.
        """

    def completed(self, settings: Arrays, probes: np.ndarray) -> Arrays:
        """A stored design's settings, with any that its release did not write."""
        return settings

    def parts(self, sample: np.ndarray, settings: Arrays) -> Iterator[Part]:
        """The parts of an input that the features read and that a model might ignore."""
        return iter(())

    def blinded(self, settings: Arrays, numbers: Collection[int]) -> Arrays:
        """Settings for the same features, of which none reads the parts with these numbers."""
        return settings

    def narrowed(self, settings: Arrays, numbers: Collection[int], random: np.random.Generator) -> Arrays:
        """As `blinded`, for a design that is not fitted yet, and so can take other features."""
        return self.blinded(settings, numbers)

    def smoothed(self, settings: Arrays, sample: np.ndarray, random: np.random.Generator) -> Arrays:
        """For a design that is not fitted yet: features of the same parts, which change more slowly."""
        return settings

    def validity(self, graph: Graph, inputs: Sequence[str]) -> str | None:
        """For an export, whose clients fill its tensors: 1 for each row that `feed` could give, else NaN."""
        return None

    def flat(self, rows: np.ndarray, settings: Arrays) -> np.ndarray:
        """Plain numbers, for the small models that stand in for a thief's."""
        return rows.reshape(len(rows), -1)

    def windows(self) -> np.ndarray | None:
        """If a thief's model would be convolutional: the places in `flat` of each patch, in each block."""
        return None

    def coordinates(self, rows: np.ndarray) -> np.ndarray:
        """Flat numbers in which near copies lie near each other. They owe nothing to any party's settings."""
        return rows.reshape(len(rows), -1)

    # What a judge sends

    @abstractmethod
    def perturbed(
        self, row: np.ndarray, random: np.random.Generator, noise: Sequence[float] = ()
    ) -> np.ndarray:
        """A copy that a look-up would miss, and a model would not tell apart.

        A table's column moves by at most half of the `noise` that the mapping sees through.
        """

    @abstractmethod
    def blend(self, first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A decoy: like both, and a copy of neither."""

    def prepared(self, rows: np.ndarray, wanted: Preparation) -> np.ndarray:
        if wanted not in (Preparation(), Preparation(layout="flat")):
            raise self._not_an_image()
        return np.ascontiguousarray(rows.reshape(len(rows), -1) if wanted.layout == "flat" else rows)

    def relayed(self, row: np.ndarray, wanted: Preparation) -> np.ndarray:
        """What is left of a row once it has been prepared so, and a reseller has turned it back."""
        return self.received(self.prepared(row[None], wanted), wanted)[0]

    def received(self, prepared: np.ndarray, wanted: Preparation) -> np.ndarray:
        """What a server of this input makes of rows that were prepared so."""
        if wanted.as_files:
            raise self._not_an_image()
        return self.rows(prepared)

    def is_extreme(self, row: np.ndarray) -> bool:
        """Whether two servers of one model might answer it differently."""
        return bool((np.abs(row.astype(float)) > _HUGE).any())

    def has_gaps(self, row: np.ndarray) -> bool:
        return bool(np.isnan(row).any())

    def examples(self, count: int = _EXAMPLES, largest: float = 3) -> np.ndarray:
        """Made-up rows of many sizes, on which to compare two servers of a model."""
        values = np.random.default_rng(0).normal(size=(count, *self.spec.shape))
        values *= np.geomspace(0.1, largest, count).reshape(-1, *[1] * len(self.spec.shape))
        return self.rows(values if self.spec.datatype.startswith("float") else np.rint(np.abs(values)) % 128)

    def odd_examples(self, count: int) -> list[np.ndarray]:
        """Batches that are unlike `examples`, as the rows of another client might be."""
        batches = [self.examples(count, 1e4)[::-1]]
        if self.spec.datatype.startswith("float"):
            batches += [np.full_like(batches[0], value) for value in (-1e4, np.nan)]
        return batches

    def _not_an_image(self) -> InvalidInput:
        return InvalidInput(f"an input of shape {list(self.spec.shape)} is not an image")


def canonical(array: np.ndarray, datatype: str) -> np.ndarray:
    with np.errstate(all="ignore"):
        values = array.astype(datatype, order="C")
        if values.dtype.kind == "f":
            values += 0  # turns -0.0 into 0.0
            values[np.isnan(values)] = np.nan
        elif not np.array_equal(values, array):
            raise InvalidInput(f"the model takes whole numbers that fit {datatype}")
    return values


def check_row_count(count: int) -> None:
    if count > limits.REQUEST_ROWS:
        raise TooLarge(f"a request may hold at most {limits.REQUEST_ROWS} rows")
