"""What the formats share."""

import base64
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic_core import from_json, to_json

from dawn.errors import InvalidInput, one_line
from dawn.inference.answers import Answers
from dawn.inference.tensors import InputSpec

JSON = {"Content-Type": "application/json"}


@dataclass(frozen=True)
class Offer:
    """What a server takes and shows. Every format answers from these and the scores alone."""

    name: str
    version: str
    input: InputSpec
    labels: list[str]
    scores_output: str | None  # None: labels only
    label_output: str | None = None
    label_values: list[Any] | None = None  # what the label output holds for each class, if not its index
    top: int | None = None  # show only this many scores
    keyed: bool = False  # MLflow's predictions are an object keyed by output name

    def outputs(self, scores: np.ndarray) -> dict[str, np.ndarray]:
        result = {}
        if self.label_output:
            best = scores.argmax(axis=1)
            result[self.label_output] = np.array(self.label_values)[best] if self.label_values else best
        if self.scores_output:
            result[self.scores_output] = scores
        return result


@dataclass(frozen=True)
class Payload:
    body: bytes
    headers: dict[str, str] = field(default_factory=JSON.copy)


@dataclass(frozen=True)
class Query:
    """A decoded request, and the way to answer it in its own format."""

    rows: np.ndarray
    answer: Callable[[np.ndarray], Payload]


def read_json(body: bytes, kind: Any = dict) -> Any:
    """Parse JSON, with bare NaN allowed. The parser refuses nesting deeper than 200."""
    try:
        document = from_json(body.removeprefix(b"\xef\xbb\xbf"), cache_strings=False)
    except ValueError as error:
        raise InvalidInput(f"the body is not JSON: {one_line(error)}") from None
    return expect(document, kind, "the body")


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


def read_output(outputs: dict[str, Any], wanted: str | None, count: int) -> Answers:
    name = _choose_output(outputs, wanted)
    return replace(Answers.of(outputs[name], count), output=name)


def _choose_output(outputs: dict[str, Any], wanted: str | None) -> str:
    """The output that the caller named, or else the first that holds a row of scores, or else the first."""
    if wanted is not None:
        if wanted not in outputs:
            raise InvalidInput(f"the reply has no output named {wanted}")
        return wanted
    if not outputs:
        raise InvalidInput("the reply has no outputs")
    for name, values in outputs.items():
        first = values[0] if isinstance(values, list | np.ndarray) and len(values) else None
        if isinstance(first, list | np.ndarray) and len(first) > 1:
            return name
    return next(iter(outputs))
