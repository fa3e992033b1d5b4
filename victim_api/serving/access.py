"""Who sent the present request: a client, or the gateway's operator."""

import hmac
import secrets
from hashlib import sha256
from typing import Any

from flask import request
from werkzeug.datastructures import EnvironHeaders

from dawn.errors import Unauthorized
from dawn.service import files
from victim_api.clients import Gate
from victim_api.settings import Settings


class Access:
    def __init__(self, settings: Settings, gate: Gate) -> None:
        self._header, self._gate = settings.trusted_header, gate
        files.write(settings.home.operator_key, secrets.token_urlsafe(32).encode(), replace=False)
        self._operator_key = settings.home.operator_key.read_bytes().strip()

    def client(self) -> str:
        if header := self._header:
            if not request.headers.get(header):
                raise Unauthorized(f"the request has no {header} header")
            return self._gate.by_name(request.headers[header])
        return self._gate.by_key(_key(request.environ))

    def known_client(self, environ: dict[str, Any]) -> str | None:
        """One that may go on with no word from the database."""
        if self._header:
            return self._gate.known(EnvironHeaders(environ).get(self._header, ""))
        return self._gate.known(sha256(_key(environ).encode()).digest())

    def require_operator(self) -> None:
        """A browser sends the key as a password, under any name."""
        given = request.authorization
        key = given.password or "" if given and given.type == "basic" else _key(request.environ)
        if not hmac.compare_digest(key.encode(), self._operator_key):
            raise Unauthorized("this route needs the operator's key")


def _key(environ: dict[str, Any]) -> str:
    named = environ.get("HTTP_X_API_KEY") or environ.get("HTTP_API_KEY")  # the second is Azure's
    return named or environ.get("HTTP_AUTHORIZATION", "").rpartition(" ")[2]
