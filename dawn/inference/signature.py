"""Tell a model's kind of input from the inputs that its file declares."""

from collections.abc import Sequence
from typing import Any

from dawn import limits
from dawn.errors import InvalidInput, one_line
from dawn.inference import onnx_tables
from dawn.inference.notes import Notes
from dawn.inputs.spec import Column, InputSpec, Scale

TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids")

_DATATYPES = {"float": "float32", "double": "float64"}
_SHOWN_CATEGORIES = 8
_TOKEN_BYTES = 8  # that a row has room for, for each token


def datatype(tensor: Any) -> str:
    name = tensor.type.removeprefix("tensor(").rstrip(")")
    return _DATATYPES.get(name, name)


def has_batch(session: Any) -> bool:
    """A first side of a fixed size above 1 is the batch only if an output may begin with it too."""
    first = session.get_inputs()[0]
    if len(session.get_inputs()) > 1 or datatype(first) == "string":
        return True
    if len(first.shape) < 2 or not isinstance(first.shape[0], int) or first.shape[0] == 1:
        return len(first.shape) >= 2
    starts = (declared.shape[0] if declared.shape else None for declared in session.get_outputs())
    return any(start == first.shape[0] or not isinstance(start, int) for start in starts)


def input_of(
    session: Any,
    file: bytes,
    notes: Notes,
    shape: Sequence[int] | None,
    scale: Scale | None,
    longest: int = 0,
) -> InputSpec:
    """A model of tokens reads the `longest` so many of a text."""
    taken = session.get_inputs()
    names = {tensor.name for tensor in taken}
    if not taken:
        raise InvalidInput("the model takes no input")
    if notes.tokenizer or set(TOKEN_INPUTS[:2]) <= names:
        if not set(TOKEN_INPUTS[:2]) <= names <= set(TOKEN_INPUTS):
            raise InvalidInput(
                f"a model of text must take {', '.join(TOKEN_INPUTS[:2])} and at most {TOKEN_INPUTS[2]}"
            )
        if not notes.tokenizer:
            raise InvalidInput("the model takes tokens: give its tokenizer.json with --tokenizer")
        return _text("text", "tokens", shape or [_TOKEN_BYTES * longest], notes.kind == "relevance")
    if len(taken) == 1 and datatype(taken[0]) == "string" and _width(taken[0]) == 1:
        return _text(taken[0].name, "string", shape or [0])
    if len(taken) > 1 or datatype(taken[0]) == "string":
        return _columns(taken, file, notes.columns)
    declared = taken[0].shape[has_batch(session) :]
    if shape is None and not (declared and all(isinstance(side, int) for side in declared)):
        raise InvalidInput(f"the model's input has the open shape {declared}: give --shape")
    described = {"name": taken[0].name, "datatype": datatype(taken[0]), "shape": shape or declared}
    return InputSpec.parse(
        described | {"scale": scale or notes.scale, "resize": notes.resize, "names": notes.columns},
        "the model's input",
    )


def _text(name: str, form: str, shape: Sequence[int], pairs: bool = False) -> InputSpec:
    if len(shape) != 1 or shape[0] > limits.LONG_TEXT_BYTES:
        raise InvalidInput(
            f"--shape of a text is its most bytes: one number, up to {limits.LONG_TEXT_BYTES:,}"
        )
    size = max(shape[0], limits.TEXT_BYTES)
    described = {"name": name, "datatype": "uint8", "shape": [size], "text": form, "pairs": pairs or None}
    return InputSpec.parse(described, "the model's input")


def _width(tensor: Any) -> int:
    sides = tensor.shape[1:]
    if len(sides) > 1 or not all(isinstance(side, int) for side in sides):
        raise InvalidInput(
            f"the input {one_line(tensor.name, 60)} has the shape {tensor.shape}, but a model with several "
            "inputs must take columns of a table: [n], or [n, a fixed number]"
        )
    return sides[0] if sides else 1


def _columns(taken: Sequence[Any], file: bytes, names: list[str] | None) -> InputSpec:
    described = [
        {"name": tensor.name, "datatype": datatype(tensor), "width": _width(tensor)} for tensor in taken
    ]
    columns = [Column.parse(column, "the model's input") for column in described]
    known = onnx_tables.categories(file, columns, {tensor.name: len(tensor.shape) for tensor in taken})
    for at, column in enumerate(columns):
        own = [known.get((column.name, place), []) for place in range(column.width)]
        missing = next((name for name in ("nan", "None") if any(name in tensor for tensor in own)), "")
        usable = [
            [value for value in tensor if len(str(value).encode()) <= limits.CELL_BYTES] for tensor in own
        ]
        shown = tuple(tuple(tensor[:_SHOWN_CATEGORIES]) for tensor in usable)
        columns[at] = column.model_copy(update={"known": shown if any(shown) else (), "missing": missing})
    size = sum(column.size for column in columns)
    return InputSpec.parse(
        {"name": "input", "datatype": "uint8", "shape": [size], "columns": columns, "names": names},
        "the model's input",
    )
