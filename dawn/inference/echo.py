"""What a server of one kind of input makes of a request that was written for another."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dawn.inference.endpoint import Endpoint
from dawn.inference.formats.wire import Payload, ServedModel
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
    input_kind: InputKind | None
    output_kind: OutputKind
    described: dict[str, Any]

    def send(self, path: str, payload: Payload | None = None) -> Payload:
        raise _Sent(payload)

    def metadata(self, path: str) -> dict[str, Any]:
        return self.described


def decoded(
    endpoint: Endpoint, sent: InputKind | None, rows: np.ndarray, own: InputKind, output: OutputKind
) -> np.ndarray:
    """By the format's own writer and reader. Raises InvalidInput if that server would refuse the request."""
    wire, served = endpoint.wire, ServedModel(endpoint.model or "model", "1", own, output)
    described = next((describe(served) for describe in wire.metadata_routes.values()), {})
    try:
        wire.ask(_Caller(endpoint.model, endpoint.input, None, sent, output, described), rows, False)
    except _Sent as request:
        return wire.routes[0].read(request.args[0], served).rows
    raise AssertionError("a format answered without a request")
