"""What a server of one kind of input makes of a request that was written for another."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np

from dawn.errors import InvalidInput
from dawn.inference.formats import FORMATS
from dawn.inference.formats.wire import Payload, ServedModel
from dawn.inference.suspect import Suspect
from dawn.inputs.kind import InputKind
from dawn.outputs.kind import OutputKind


class _Sent(Exception):
    pass


@dataclass
class _Caller:
    """It keeps the first request, and sends nothing."""

    model: str | None
    input: str | None
    output: str | None
    route: str | None
    request: str | None
    answer: str | None
    input_kind: InputKind | None
    output_kind: OutputKind
    described: dict[str, Any]
    known_outputs: set[str] = field(default_factory=set)

    def send(self, path: str, payload: Payload | None = None) -> Payload:
        raise _Sent(path, payload)

    def metadata(self, path: str) -> dict[str, Any]:
        return self.described


def decoded(
    suspect: Suspect, sent: InputKind | None, rows: np.ndarray, own: InputKind, output: OutputKind
) -> np.ndarray:
    """By the format's own writer and reader. Raises InvalidInput if that server would refuse the request."""
    if suspect.is_file:
        return adapted(sent, rows, own)
    wire, served = suspect.wire, ServedModel(suspect.model or "model", "1", own, output)
    described = next((describe(served) for describe in wire.metadata_routes.values()), {})
    caller = _Caller(
        suspect.model, suspect.input, None, suspect.route, suspect.request, None, sent, output, described
    )
    try:
        wire.ask(caller, rows, False)
    except _Sent as request:
        path, payload = request.args
    else:
        raise AssertionError("a format answered without a request")
    if wire.routes:
        return (
            next((route for route in wire.routes if route.rule == path), wire.routes[0])
            .read(payload, served)
            .rows
        )
    # A template may have written a request for one of our own routes. Any other server is the accused's.
    for route in (route for other in FORMATS.values() for route in other.routes):
        pattern = re.sub("<\\w+>", ".+", route.rule).replace("[", "(").replace("]", ")?")
        if re.search(f"{pattern}$", unquote(urlsplit(suspect.url).path) or "/"):
            with suppress(InvalidInput):
                return route.read(payload, served).rows
    return own.received(rows, suspect.preparation) if suspect.takes_files else adapted(sent, rows, own)


def adapted(sent: InputKind | None, rows: np.ndarray, own: InputKind) -> np.ndarray:
    """One kind of input's rows, as another takes them: by the names of their columns, or else in order."""
    if sent and sent.is_text:
        return own.rows(sent.as_sent(rows))
    if own.is_text:
        raise InvalidInput("the model takes a text")
    if sent and sent.names:
        columns = sent.to_columns(rows)
        if own.names:
            return own.from_columns(columns)
        return own.rows(
            [list(row) for row in zip(*(column.tolist() for column in columns.values()), strict=True)]
        )
    return own.rows(rows.tolist() if own.spec.columns else rows)
