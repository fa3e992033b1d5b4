"""A suspect's or an upstream's description, as a person typed it, brought to the one form that is signed."""

import json
import re
from datetime import date
from typing import Any, get_args
from urllib.parse import urlsplit

from dawn.errors import InvalidInput
from dawn.inference.endpoint import AuthHeader
from dawn.inference.formats import FORMATS, template

_LISTED = ("format", "scale", "layout", "labels", "scores")


def tidy(typed: dict[str, Any]) -> dict[str, Any]:
    fields = {
        name.lower().replace("-", "_"): value.strip() if isinstance(value, str) else value
        for name, value in typed.items()
    }
    if len(fields) != len(typed):
        raise InvalidInput("a field is given twice")
    choices = {"format": FORMATS, "auth_header": get_args(AuthHeader)}
    for name, value in fields.items():
        if isinstance(value, str) and name in (*_LISTED, "auth_header"):
            lower = re.sub("[ _]", "-", value.lower())
            alike = (
                choice
                for choice in choices.get(name, ())
                if choice.lower().replace("-", "") == lower.replace("-", "")
            )
            fields[name] = next(alike, lower)
    if re.fullmatch(r"\d{1,4}", str(fields.get("size"))):
        fields["size"] = int(fields["size"])
    if isinstance(request := fields.get("request"), dict | list) or request in template.PLACEHOLDERS:
        fields["request"] = json.dumps(request, default=str)
    if isinstance(pointer := fields.get("answer"), str):
        fields["answer"] = f"/{pointer.removeprefix('/')}" if pointer else None
    if isinstance(fields.get("api_version"), date):  # as TOML reads one without quotes
        fields["api_version"] = str(fields["api_version"])
    if not isinstance(fields.get("url"), str):
        return fields
    url, is_versioned, version = fields["url"].partition("?api-version=")
    if is_versioned:  # as only Azure's URLs are
        named = "openai-chat" if url.endswith("/chat/completions") else "openai"
        model = re.search("/deployments/([^/]+)", url)
        fields = (
            {"format": named}
            | ({"model": model[1]} if model else {})
            | fields
            | {"url": url, "api_version": version}
        )
    return _without_route(fields)


def _without_route(fields: dict[str, Any]) -> dict[str, Any]:
    """A whole endpoint's URL also says its format, and often its model."""
    url = fields["url"].rstrip("/")
    try:
        path = urlsplit(url).path
    except ValueError:
        return fields
    if fields.get("format") == template.NAME:
        return fields | ({"route": "/"} if path and url != fields["url"] else {})
    if fields.get("format") in ("openai", "openai-chat") and path.endswith(
        "/v1"
    ):  # the base URL of its clients
        return fields | {"url": url.removesuffix("/v1")}
    for name, wire in FORMATS.items():
        endings = [
            *wire.endings,
            *(wire.vague_endings if "format" in fields and "route" not in fields else ()),
        ]
        for ending in endings if fields.get("format", name) == name else ():
            if (found := re.search(f"{ending}$", path)) and url.endswith(found[0]):
                model = found.groupdict().get("model")
                if model and fields.get("model", model) not in (model, model.partition("/versions/")[0]):
                    return fields  # a prefix that only looks like a route
                return {"format": name} | fields | {"url": url.removesuffix(found[0])} | found.groupdict()
    return fields
