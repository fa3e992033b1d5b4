"""JSON and named columns, as the formats read and write them."""

import base64
from collections.abc import Callable
from itertools import starmap, zip_longest
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from dawn import limits
from dawn.errors import InvalidInput, TooLarge, one_line
from dawn.inference.formats import failures
from dawn.inference.formats.wire import Caller, Payload, Query, ServedModel
from dawn.inputs.kind import InputKind, check_row_count
from dawn.outputs import labels

_WEIGHTS = {",": 1, '"': 1, "[": 3, "{": 7}


def read_json(body: bytes, kind: Any = dict) -> Any:
    """Parse JSON, with bare NaN allowed. The parser refuses nesting deeper than 200."""
    if len(body) > limits.JSON_VALUES // 4 and _weight(body) > limits.JSON_VALUES:
        raise TooLarge(
            f"JSON may hold at most {limits.JSON_VALUES} values: send fewer rows, or binary tensors"
        )
    try:
        document = from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_strings=False)
    except ValueError as error:
        raise InvalidInput(f"the body is not JSON: {one_line(error)}") from None
    return expect(document, kind, "the body")


def read_reply(body: bytes, kind: Any = dict) -> Any:
    """Every format reads an API's reply with this, so that none takes a reported failure for an answer."""
    failures.require_none(reply := read_json(body, kind))
    return reply


def _weight(body: bytes) -> int:
    """What it would take once parsed, in numbers: a list takes as much as four, and an object as eight."""
    codes = np.frombuffer(body, np.uint8)
    return sum(cost * int(np.count_nonzero(codes == ord(mark))) for mark, cost in _WEIGHTS.items())


def write_json(document: Any) -> Payload:
    return Payload(to_json(document))


def expect(value: Any, kind: Any, what: str) -> Any:
    if not isinstance(value, kind):
        raise InvalidInput(f"{what} is missing, or is the wrong kind of JSON value")
    return value


def read_base64(text: Any) -> bytes:
    try:
        return base64.b64decode(expect(text, str, "the image").rpartition("base64,")[2])
    except ValueError:
        raise InvalidInput("the image is not base64") from None


def by_name(columns: dict[str, Any], served: ServedModel, answer: Callable[[np.ndarray], Payload]) -> Query:
    kind = served.input
    for column in columns.values():  # before a tensor becomes a list
        check_row_count(getattr(column, "size", 0) // (kind.size if kind.is_tensor else len(kind.names) or 1))
    if len(columns) > 1:
        check_row_count(
            max(len(column) if isinstance(column, list | np.ndarray) else 1 for column in columns.values())
        )
    check_row_count(len(rows := served.input.from_columns(columns)))
    return Query(rows, answer)


def texts_of(caller: Caller, rows: np.ndarray) -> list[Any] | None:
    """A pair is an object with `text` and `text_pair`."""
    kind = caller.input_kind
    return kind.as_sent(rows) if kind and kind.is_text else None


def single_texts_of(caller: Caller, rows: np.ndarray) -> list[str] | None:
    if (texts := texts_of(caller, rows)) and not all(isinstance(text, str) for text in texts):
        raise InvalidInput("this format cannot send a pair of texts")
    return texts


def with_prompt(texts: list[Any], name: Any, served: ServedModel) -> list[Any]:
    """The prompt of that name goes before each text, in place of the model's default one."""
    if not name:
        return texts
    if not isinstance(name, str) or name not in served.prompts:
        raise InvalidInput(
            f"prompt_name must be one of the model's: {one_line(', '.join(served.prompts)) or 'it has none'}"
        )
    if not served.has_default_prompt:
        return [served.prompts[name] + expect(text, str, "a text") for text in texts]
    return [{"text": text, "prompt": served.prompts[name]} for text in texts]


def named_scores(entries: Any) -> dict[str, Any]:
    """From a list of objects with a `label` and a `score`."""
    listed = [expect(entry, dict, "an entry") for entry in expect(entries, list, "an answer")]
    names = labels.distinct([expect(entry.get("label"), str, "a label") for entry in listed])
    return {name: entry.get("score") for name, entry in zip(names, listed, strict=True)}


def frame(kind: InputKind, rows: np.ndarray) -> list[list[Any]]:
    """A whole number is written as one, which a signature of any type takes. A missing value is null."""

    def plain(value: Any, missing: Any) -> Any:
        if value != value or value == missing:
            return None
        return int(value) if isinstance(value, float) and abs(value) < 2**53 and not value % 1 else value

    missing = [column.missing or None for column in kind.spec.columns or () for _ in range(column.width)]
    table = zip(*(column.tolist() for column in kind.to_columns(rows).values()), strict=True)
    return [list(starmap(plain, zip_longest(row, missing))) for row in table]


def nothing_more(served: ServedModel) -> dict[str, Any]:
    return {}
