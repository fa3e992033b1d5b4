"""A model's input: its description, and the one form that all encodings decode to."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from dawn import limits
from dawn.errors import InvalidInput, TooLarge
from dawn.messages import Message

Scale = Literal["unit", "signed", "bytes", "imagenet", "mnist"]
Datatype = Literal["float16", "float32", "float64", "uint8", "int32", "int64"]


class InputSpec(Message):
    name: str
    datatype: Datatype
    shape: tuple[Annotated[int, Field(ge=1)], ...] = Field(min_length=1, max_length=4)  # of one row
    scale: Scale | None = None  # how an image's pixels become numbers

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if math.prod(self.shape) > limits.INPUT_VALUES:
            raise ValueError(f"one input may have at most {limits.INPUT_VALUES} values")
        return self

    def rows(self, values: Any) -> np.ndarray:
        """A batch of this input, with the same bytes however its numbers were written."""
        array = numbers(values)
        size = math.prod(self.shape)
        bare = tuple(side for side in self.shape if side > 1)
        if array.shape == self.shape:
            array = array[None]
        if not array.size or tuple(side for side in array.shape[1:] if side > 1) not in (bare, (size,)):
            wanted = ", ".join(map(str, self.shape))
            raise InvalidInput(f"the input has shape {list(array.shape)}, but the model takes [n, {wanted}]")
        with np.errstate(all="ignore"):
            rows = array.astype(self.datatype, order="C").reshape(-1, *self.shape)
            if rows.dtype.kind == "f":
                rows += 0  # turns -0.0 into 0.0
                rows[np.isnan(rows)] = np.nan
            elif not np.array_equal(rows.ravel(), array.ravel()):
                raise InvalidInput(f"the model takes whole numbers that fit {self.datatype}")
        return rows


def numbers(values: Any) -> np.ndarray:
    """Nested lists as an array. A null is a missing value, NaN."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return values
    try:
        return np.array(values, np.float64)
    except (ValueError, TypeError, OverflowError):
        raise InvalidInput("a tensor must be a rectangular array of numbers") from None


def request_rows(spec: InputSpec, values: Any) -> np.ndarray:
    array = numbers(values)
    check_row_count(array.size // math.prod(spec.shape))
    return spec.rows(array)


def check_row_count(count: int) -> None:
    if count > limits.REQUEST_ROWS:
        raise TooLarge(f"a request may hold at most {limits.REQUEST_ROWS} rows")
