"""Any route that takes JSON: a template says how to write a request, and a pointer where the answer is."""

import base64
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from dawn.errors import InvalidInput
from dawn.inference.formats.common import frame, named_scores, read_json, read_reply, texts_of, write_json
from dawn.inference.formats.wire import Caller, WireFormat
from dawn.inputs import pixels
from dawn.outputs.answers import Answers

NAME, IMAGE = "json", "$image"
PLACEHOLDERS = ("$columns", "$values", "$text", "$text_pair", IMAGE)


def leaves(template: str) -> list[Any]:
    """Its placeholders and its constants. Raises ValueError unless it is a template."""

    def walk(value: Any, depth: int) -> Iterator[Any]:
        if depth > 8:
            raise ValueError("it may be nested 8 deep at most")
        if isinstance(value, dict | list) and value:
            for part in value.values() if isinstance(value, dict) else value:
                yield from walk(part, depth + 1)
        else:
            yield value

    try:
        found = list(walk(read_json(template.encode(), object), 0))
    except InvalidInput:
        raise ValueError("it must be JSON") from None
    used = sorted(leaf for leaf in found if isinstance(leaf, str) and leaf.startswith("$"))
    if used not in (["$columns"], ["$values"], ["$text"], ["$text", "$text_pair"], [IMAGE]):
        raise ValueError(f"it must hold the input once, as one of {', '.join(PLACEHOLDERS)}")
    return found


def constants(template: str) -> list[str]:
    """As JSON."""
    return [json.dumps(leaf, ensure_ascii=False) for leaf in leaves(template) if leaf not in PLACEHOLDERS]


def steps(pointer: str) -> list[str]:
    """Of a JSON Pointer (RFC 6901)."""
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


class Template(WireFormat):
    needs_model = is_usual = False
    other_routes = ("/",)  # for a URL that ends in a slash

    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        assert caller.request is not None
        template, found = json.loads(caller.request), []
        for row in rows:
            reply = caller.send(caller.route or "", write_json(_filled(template, caller, row[None])))
            found.append(_at(read_reply(reply.body, object), caller.answer or ""))
        if all(isinstance(own, list) and own and isinstance(own[0], dict) for own in found):
            found = list(map(named_scores, found))
        if all(isinstance(own, dict) for own in found):
            return caller.output_kind.read_pairs(found)
        return caller.output_kind.read(found, len(rows))


def _filled(template: Any, caller: Caller, row: np.ndarray) -> Any:
    if isinstance(template, dict):
        return {key: _filled(value, caller, row) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(value, caller, row) for value in template]
    return _input_as(template, caller, row) if template in PLACEHOLDERS else template


def _input_as(placeholder: str, caller: Caller, row: np.ndarray) -> Any:
    kind = caller.input_kind
    if texts := texts_of(caller, row):
        parts = texts[0] if isinstance(texts[0], dict) else {"text": texts[0]}
        if {f"${name}" for name in parts} != {
            leaf for leaf in leaves(caller.request or "") if leaf in PLACEHOLDERS
        }:
            raise InvalidInput(
                f"this input goes in a request as {' and '.join(f'${name}' for name in parts)}"
            )
        return parts[placeholder[1:]]
    if placeholder == IMAGE:
        return base64.b64encode(pixels.encode(row[0])).decode()
    if kind and kind.names and placeholder in ("$columns", "$values"):
        values = frame(kind, row)[0]
        return values if placeholder == "$values" else dict(zip(kind.names, values, strict=True))
    if placeholder == "$values":
        return np.where(np.isnan(row[0]), np.array(None), row[0]).tolist()
    raise InvalidInput(f"this input has no {placeholder[1:]}: give $values, or name its columns")


def _at(value: Any, pointer: str) -> Any:
    for step in steps(pointer):
        if isinstance(value, list) and step.isascii() and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict) and step in value:
            value = value[step]
        else:
            raise InvalidInput("the reply holds nothing where `answer` points")
    return value
