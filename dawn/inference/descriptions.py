"""A suspect's or an upstream's description, as a person typed it, brought to the one form that is signed."""

import re
from typing import Any, get_args
from urllib.parse import urlsplit

from dawn.errors import InvalidInput
from dawn.inference.endpoint import AuthHeader
from dawn.inference.formats import FORMATS

_LISTED = ("format", "scale", "layout", "labels")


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
    return _without_route(fields) if isinstance(fields.get("url"), str) else fields


def _without_route(fields: dict[str, Any]) -> dict[str, Any]:
    """A whole endpoint's URL also says its format, and often its model."""
    url = fields["url"].rstrip("/")
    try:
        path = urlsplit(url).path
    except ValueError:
        return fields
    if fields.get("format") in ("openai", "openai-chat") and path.endswith(
        "/v1"
    ):  # the base URL of its clients
        return fields | {"url": url.removesuffix("/v1")}
    for name, wire in FORMATS.items():
        for ending in wire.endings if fields.get("format", name) == name else ():
            if (found := re.search(f"{ending}$", path)) and url.endswith(found[0]):
                model = found.groupdict().get("model")
                if model and fields.get("model", model) not in (model, model.partition("/versions/")[0]):
                    return fields  # a prefix that only looks like a route
                return (
                    {"format": name}
                    | fields
                    | {"url": url.removesuffix(found[0])}
                    | ({"model": model} if model else {})
                )
    return fields
