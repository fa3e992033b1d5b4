"""What a model's card says about its input."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from dawn import limits
from dawn.messages import Message

Scale = Literal["unit", "signed", "bytes", "imagenet", "mnist"]
Datatype = Literal["float16", "float32", "float64", "int8", "uint8", "int16", "uint16", "int32", "int64"]
_Short = Annotated[str, StringConstraints(max_length=limits.CELL_BYTES)]


class Column(Message):
    """One input of a model that has several."""

    name: _Short  # in the ONNX file
    datatype: Datatype | Literal["bool", "string"]
    width: int = Field(default=1, ge=1, le=limits.COLUMNS)  # a block of several columns
    known: tuple[tuple[_Short | int, ...], ...] = ()  # some categories that each of those takes, if any
    missing: _Short = ""  # the text that stands for a null

    @property
    def size(self) -> int:
        return self.width * (limits.CELL_BYTES if self.datatype == "string" else 8)


class Resize(Message):
    """How an image file becomes a square, if not by a bilinear stretch."""

    short_side: int | None = Field(default=None, ge=8, le=4096)  # scale to this, and keep the middle
    square_side: int | None = Field(default=None, ge=8, le=4096)  # or stretch to this, and keep the middle
    resample: Literal[0, 1, 2, 3, 4, 5] = 2  # Pillow's number


class InputSpec(Message):
    """A row of text or of mixed columns is held as bytes, so every kind's batch is one plain array."""

    name: str
    datatype: Datatype
    shape: tuple[Annotated[int, Field(ge=1)], ...] = Field(min_length=1, max_length=4)  # of one row
    scale: Scale | None = None  # how an image's pixels become numbers
    resize: Resize | None = None
    text: Literal["tokens", "string"] | None = None  # what the ONNX file takes of a text
    pairs: bool | None = None  # each input is a query and a document
    columns: tuple[Column, ...] | None = Field(default=None, min_length=1, max_length=limits.COLUMNS)
    names: tuple[_Short, ...] | None = None  # that clients give the columns, in the model's order

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        values = math.prod(self.shape)
        if values > limits.INPUT_VALUES:
            raise ValueError(f"one input may have at most {limits.INPUT_VALUES} values")
        packed = sum(column.size for column in self.columns or ())
        if self.text:
            packed = min(max(values, limits.TEXT_BYTES), limits.LONG_TEXT_BYTES)
        if packed and (self.shape, self.datatype) != ((packed,), "uint8"):
            raise ValueError("its shape is not that of its text or columns")
        count = sum(column.width for column in self.columns) if self.columns else values
        if self.columns and count > limits.COLUMNS:
            raise ValueError(f"a table of mixed columns may have at most {limits.COLUMNS}")
        if self.names is not None and (self.text or len(self.names) != count):
            raise ValueError(
                f"{len(self.names)} columns are named, and it takes {'a text' if self.text else count}"
            )
        if self.names and len(set(self.names)) != len(self.names):
            raise ValueError("two columns have the same name")
        return self
