"""A server's log, as text or JSON lines, and the id that ties a line to its request."""

import json
import logging
import re
import secrets
import time
from datetime import UTC, datetime
from typing import Any

from dawn.service.faults import log

HEADER = "X-Request-Id"
ARRIVED, CLIENT, CAUSE = "dawn.arrived", "dawn.client", "dawn.cause"  # what a request's environ may tell
access = log.getChild("access")
_GIVEN = re.compile(r"[\w.:-]{1,64}", re.ASCII)


def request_id(environ: dict[str, Any]) -> str:
    """The caller's own, if it is a plain word."""
    if "dawn.id" not in environ:
        given = environ.get("HTTP_X_REQUEST_ID", "")
        environ["dawn.id"] = given if _GIVEN.fullmatch(given) else secrets.token_hex(8)
    return environ["dawn.id"]


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = getattr(record, "fields", {})
        if self._as_json:
            line = {"time": when, "level": record.levelname.lower(), "message": super().format(record)}
            return json.dumps(line | fields)
        pairs = (f"{name}={json.dumps(value)}" for name, value in fields.items())
        return " ".join([when, record.levelname, super().format(record), *pairs])


def configure(as_json: bool, requests: bool) -> None:
    """With `requests`, every request gets a line. Otherwise only those that fail by the server's fault do."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json))
    logging.basicConfig(handlers=[handler], force=True)
    logging.getLogger("gunicorn.error").handlers = [handler]
    access.setLevel(logging.INFO if requests else logging.WARNING)


def answered(environ: dict[str, Any], route: str, status: int) -> None:
    """`route` is a pattern. A path can hold the secret link to a case, and is never logged."""
    if access.isEnabledFor(level := logging.WARNING if status >= 500 else logging.INFO):
        fields = {
            "request": request_id(environ),
            "method": environ["REQUEST_METHOD"],
            "route": route,
            "status": status,
        }
        fields |= {"client": environ[CLIENT]} if CLIENT in environ else {}
        fields |= (
            {"ms": round(1000 * (time.perf_counter() - environ[ARRIVED]), 1)} if ARRIVED in environ else {}
        )
        access.log(level, environ.get(CAUSE, "answered"), extra={"fields": fields})
