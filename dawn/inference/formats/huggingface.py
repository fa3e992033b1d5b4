"""Hugging Face's image classification, text classification and feature extraction."""

import base64
from dataclasses import replace
from typing import Any

import numpy as np

from dawn.errors import InvalidInput
from dawn.inference.formats.common import (
    expect,
    named_scores,
    read_base64,
    read_json,
    read_reply,
    texts_of,
    with_prompt,
    write_json,
)
from dawn.inference.formats.wire import Caller, Payload, Query, Route, ServedModel, WireFormat
from dawn.inputs import pixels
from dawn.outputs.answers import Answers
from dawn.outputs.embedding import unit

_SHOWN = 5  # of an image's classes


def _read(payload: Payload, served: ServedModel) -> Query:
    kind, output = served.input, served.output
    is_json = kind.is_text or payload.body.removeprefix(b"\xef\xbb\xbf").lstrip()[:1] == b"{"
    document = read_json(payload.body) if is_json else {}
    parameters = document | expect(document.get("parameters") or {}, dict, "parameters")
    is_batch = kind.is_text and isinstance(document.get("inputs"), list)
    if kind.is_text:
        given: Any = document.get("inputs")
        texts = [expect(entry, str | dict, "a text") for entry in (given if is_batch else [given])]
        rows = kind.request_rows(with_prompt(texts, parameters.get("prompt_name"), served))
    else:
        rows = kind.from_files([read_base64(document.get("inputs")) if is_json else payload.body])

    every = (
        output.width
        if kind.is_text or output.are_numbers or ("top_k" in parameters and parameters["top_k"] is None)
        else _SHOWN
    )
    count = parameters.get("top_k") or every
    if type(count) is not int or count < 1:
        raise InvalidInput("top_k must be a positive whole number")
    if parameters.get("function_to_apply") not in (None, output.activation) or parameters.get("raw_scores"):
        raise InvalidInput(
            f"this route gives no other scores, so function_to_apply must be {output.activation}"
        )
    if parameters.get("dimensions"):
        raise InvalidInput("this route takes no dimensions")

    def vectors(values: np.ndarray) -> Payload:
        shown = (unit(values) if parameters.get("normalize") else values).tolist()
        return write_json(shown if is_batch else shown[0])

    def classes(values: np.ndarray) -> Payload:
        shown = [
            [{"label": name, "score": p} for name, p in output.best(row, count).items()] for row in values
        ]
        return write_json(shown if kind.is_text else shown[0])

    return Query(rows, vectors if output.is_embedding else classes)


class HuggingFace(WireFormat):
    takes_files, needs_model = True, False
    routes = tuple(
        Route("POST", rule, _read)
        for rule in (
            "/[models/<name>]",
            "/pipeline/feature-extraction/<name>",
            "/models/<name>/pipeline/feature-extraction",
        )
    )

    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        texts = texts_of(caller, rows)
        asked = [self._one(caller, content, every_score) for content in texts or map(pixels.encode, rows)]
        if (kind := caller.output_kind).is_embedding:
            return kind.read(asked, len(rows))
        answers = kind.read_pairs(list(map(named_scores, asked)))
        # Behind one further label, `top_k` may have cut off others. Among classes, that one is a misfit.
        is_cut = kind.are_numbers and kind.width and max(map(len, asked)) > kind.width
        return replace(answers, others=None) if is_cut else answers

    def may_show_more(self, caller: Caller, plain: Answers | None) -> bool:
        return not caller.output_kind.is_embedding

    def _one(self, caller: Caller, given: Any, every_score: bool) -> list[Any]:
        document: dict[str, Any] = {
            "inputs": base64.b64encode(given).decode() if isinstance(given, bytes) else given
        }
        if every_score and not (output := caller.output_kind).is_embedding:
            # One more than the model has, or the request itself would hide any further labels.
            top_k = output.width and output.width + 1
            document["parameters"] = {"top_k": top_k, "function_to_apply": output.activation}
        is_bare = isinstance(given, bytes) and "parameters" not in document
        sent = Payload(given, {"Content-Type": "image/png"}) if is_bare else write_json(document)
        reply = read_reply(caller.send(f"/models/{caller.model}" if caller.model else "", sent).body, list)
        return reply[0] if len(reply) == 1 and isinstance(reply[0], list) else reply  # a batch of one
