"""Call a prediction API in any of the formats."""

import math
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import numpy as np
from requests.utils import default_user_agent

from dawn import inputs, limits, outputs
from dawn.errors import Faulted, InvalidInput, Refused, ReplyLost, Throttled, Unavailable, one_line
from dawn.inference import http
from dawn.inference.endpoint import Endpoint
from dawn.inference.formats.common import read_json
from dawn.inference.formats.wire import Payload
from dawn.inference.suspect import Suspect
from dawn.inputs.spec import InputSpec
from dawn.outputs.answers import Answers
from dawn.outputs.kind import OutputSpec

# Firewalls refuse a request without one. It is that of an ordinary client, or a thief could spot a hearing.
_AGENT = default_user_agent()
_KEPT_BYTES = 8 * limits.KIB


class Remote:
    """Calling it sends one request for a batch of tensors, or one for each file of an upload."""

    def __init__(
        self,
        endpoint: Endpoint,
        policy: http.Policy | None = None,
        seconds: float = limits.REPLY_SECONDS,
        expected: OutputSpec | None = None,
        sent: InputSpec | None = None,
    ) -> None:
        """Rows of text or of named columns need the `sent` input's spec."""
        self.input_kind = inputs.of(sent) if sent else None
        self.endpoint, self._policy, self._seconds = endpoint, policy, seconds
        self.model, self.input, self.output = endpoint.model, endpoint.input, endpoint.output
        self.route, self.request, self.answer = endpoint.route, None, None
        self.output_kind = outputs.of(expected or OutputSpec())
        if isinstance(endpoint, Suspect):
            self.request, self.answer = endpoint.request, endpoint.answer
            self.output_kind = endpoint.reader(expected or OutputSpec())
        self.known_outputs: set[str] = set()
        self._last_reply = b""
        self.peers: set[tuple[str, str | None]] = set()  # the addresses and certificates that answered
        self._metadata: dict[str, dict[str, Any]] = {}

    def __call__(self, rows: np.ndarray, every_score: bool = False) -> Answers:
        return self.endpoint.wire.ask(self, rows, every_score)

    def send(self, path: str, payload: Payload | None = None) -> Payload:
        """POST the payload, or GET. An error's body is never shown: servers echo the input in it."""
        endpoint = self.endpoint
        headers = {"User-Agent": _AGENT, **(payload.headers if payload else {})}
        if endpoint.auth:
            headers[endpoint.auth_header] = endpoint.auth
        method, body = ("POST", payload.body) if payload else ("GET", None)
        query = f"?api-version={endpoint.api_version}" if endpoint.api_version else ""
        self._last_reply = b""
        reply = http.request(method, endpoint.url + path + query, body, headers, self._seconds, self._policy)
        self._last_reply = reply.body[:_KEPT_BYTES]
        if reply.status == 200:
            self.peers.add((reply.address, reply.certificate))
            return Payload(reply.body, reply.headers)
        message = f"{endpoint.url}{path} answered HTTP {reply.status}"
        if reply.status in (429, 503) and "retry-after" in reply.headers:
            raise Throttled(message, retry_after(reply.headers["retry-after"]))
        if reply.status in (500, 501):
            raise Faulted(message)
        if reply.status in (408, 429, 503):
            raise Unavailable(message)
        if reply.status >= 500:  # as a proxy says, when the server behind it may have answered
            raise ReplyLost(message)
        hint = "redirects are not followed" if 300 <= reply.status < 400 else _HINTS.get(reply.status)
        message += f": {hint or 'check the format and the shape of the input'}"
        raise Refused(message, reply.status) if reply.status in (400, 413, 422) else InvalidInput(message)

    @property
    def last_reply(self) -> str:
        """Its start, without the credential. It may echo the input, so it is only for its sender."""
        text, secret = (
            self._last_reply.decode(errors="replace"),
            (self.endpoint.auth or "").rpartition(" ")[2],
        )
        return one_line(text.replace(secret, "...") if secret else text, 500)

    def metadata(self, path: str) -> dict[str, Any]:
        if path not in self._metadata:
            try:
                self._metadata[path] = read_json(self.send(path).body)
            except InvalidInput:  # it is optional in practice
                self._metadata[path] = {}
        return self._metadata[path]


_HINTS = {401: "check `auth`", 403: "check `auth`", 404: "check the URL, the format and the model's name"}


def retry_after(value: str) -> float:
    """Seconds to wait, from either form of the header."""
    with suppress(ValueError):
        if math.isfinite(seconds := float(value)):
            return max(seconds, 0)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    return 1
