"""What a server and a caller may ask of a wire format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from dawn import limits
from dawn.inputs.kind import InputKind
from dawn.outputs.answers import Answers
from dawn.outputs.kind import OutputKind


@dataclass(frozen=True)
class ServedModel:
    """What a server takes and shows. Every format answers from this and the model's values alone."""

    name: str
    version: str
    input: InputKind
    output: OutputKind
    keyed: bool = False  # even a single output is keyed by its name, where the format has a choice
    prompts: Mapping[str, str] = field(default_factory=dict)  # that a request may put before its texts
    has_default_prompt: bool = False

    def example_inputs(self) -> dict[str, np.ndarray]:
        """One row of each, for metadata."""
        return self.input.as_tensors(self.input.empty(1))

    def example_outputs(self) -> dict[str, np.ndarray]:
        return self.output.write(np.zeros((1, self.output.width or 0), np.float32))


@dataclass(frozen=True)
class Payload:
    body: bytes
    headers: Mapping[str, str] = field(default_factory=lambda: {"Content-Type": "application/json"})


@dataclass(frozen=True)
class Query:
    """A decoded request, and the way to answer it in its own format."""

    rows: np.ndarray
    answer: Callable[[np.ndarray], Payload]


@dataclass(frozen=True)
class Route:
    methods: str
    rule: str  # may hold <name>, <version> and <label>; one part in [brackets] is optional
    read: Callable[[Payload, ServedModel], Query]


class Caller(Protocol):
    """A connection to one API. The names are those that its description gives, if any."""

    model: str | None
    input: str | None
    output: str | None
    route: str | None
    request: str | None
    answer: str | None
    input_kind: InputKind | None  # None: rows are plain tensors, or an image's pixels
    output_kind: OutputKind
    known_outputs: set[str]  # that the API declares, or gave to a request which named none

    def send(self, path: str, payload: Payload | None = None) -> Payload: ...

    def metadata(self, path: str) -> dict[str, Any]:
        """A JSON document that is fetched once, and is empty if the API has none."""


class WireFormat(ABC):
    takes_files = False  # or bare texts, and no tensors
    needs_model = True  # its routes hold the model's name
    reply_seconds: float = limits.REPLY_SECONDS  # for which a judge waits
    routes: Sequence[Route] = ()
    ready_routes: Mapping[str, Callable[[ServedModel], dict[str, Any]]] = {}  # what each adds to the usual
    metadata_routes: Mapping[str, Callable[[ServedModel], dict[str, Any]]] = {}
    fixed_routes: Mapping[str, dict[str, Any] | str] = {}  # open to anyone
    # Patterns of a URL that was pasted with its route, which may hold the `model` and the `route`.
    endings: Sequence[str] = ()
    vague_endings: Sequence[str] = ()  # which could be any prefix, and so count only if the format is named
    other_routes: Sequence[str] = ()  # that a description may name in place of the usual one; at most three
    is_usual = True  # otherwise a claim pays more for it, so that the usual ones stay cheap

    @abstractmethod
    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        """`every_score` asks for more than the API gives by default, where the format has a way to."""

    def may_show_more(self, caller: Caller, plain: Answers | None) -> bool:
        """Whether `every_score` could improve on this answer, or on a refusal."""
        return False

    def error(self, message: str, status: int) -> dict[str, Any] | None:
        """What this format's clients need in place of {"error": message}."""
        return None

    def imitating(self, caller: Caller, rows: np.ndarray, served: ServedModel) -> ServedModel:
        """For a proxy, whose replies must look like this API's to its present clients."""
        return served
