"""TorchServe: one image or text in, and named scores out."""

from dataclasses import replace
from typing import Any

import numpy as np

from dawn.errors import ErrorReported, InvalidInput
from dawn.inference.formats.common import read_reply, single_texts_of, write_json
from dawn.inference.formats.wire import Caller, Payload, Query, Route, ServedModel, WireFormat
from dawn.inputs import pixels
from dawn.outputs.answers import Answers

_SHOWN = 5


def _read(payload: Payload, served: ServedModel) -> Query:
    def answer(values: np.ndarray) -> Payload:
        return write_json(
            served.output.best(values[0], _SHOWN) if served.output.has_labels else values[0].tolist()
        )

    if served.input.is_text and "json" in payload.headers.get("Content-Type", ""):
        raise InvalidInput("this route takes the bare text, and no JSON")
    return Query(served.input.from_files([payload.body]), answer)


class TorchServe(WireFormat):
    takes_files = True
    routes = (Route("POST PUT", "/predictions/<name>[/<version>]", _read),)
    endings = (r"/predictions/(?P<model>.+)",)

    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        if texts := single_texts_of(caller, rows):
            sent = [Payload(text.encode(), {"Content-Type": "text/plain; charset=utf-8"}) for text in texts]
        else:
            sent = [Payload(pixels.encode(row), {"Content-Type": "image/png"}) for row in rows]
        replies = [_value(caller.send(f"/predictions/{caller.model}", content).body) for content in sent]
        if all(isinstance(reply, dict) for reply in replies):
            # A handler may put any field in its object, and not only scores.
            return replace(caller.output_kind.read_pairs(replies), is_picked=len(replies[0]) > 1)
        return caller.output_kind.read(replies, len(rows))


def _value(body: bytes) -> Any:
    """A handler may return a class's bare number or name."""
    try:
        return read_reply(body, object)
    except ErrorReported:
        raise
    except InvalidInput:
        return body.decode(errors="replace").strip()
