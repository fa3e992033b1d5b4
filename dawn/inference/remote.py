"""Call a prediction API in any of the formats."""

import math
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, Throttled, Unavailable
from dawn.inference import http
from dawn.inference.answers import Answers
from dawn.inference.formats import oip, predictions, uploads
from dawn.inference.formats.common import Payload, read_json
from dawn.inference.suspect import UPLOADS, Endpoint


class Remote:
    """Calling it sends one request for a batch of tensors, or one for each image of an upload."""

    def __init__(
        self, endpoint: Endpoint, policy: http.Policy | None = None, seconds: float = limits.REPLY_SECONDS
    ) -> None:
        self.endpoint = endpoint
        self._policy, self._seconds = policy, seconds
        self._input = endpoint.input

    def __call__(self, rows: np.ndarray) -> Answers:
        endpoint = self.endpoint
        if endpoint.format in UPLOADS:
            replies = [self.send(*uploads.write_request(endpoint, pixels)) for pixels in rows]
            return uploads.join([uploads.read_response(endpoint, reply.body) for reply in replies])
        if endpoint.format in ("oip", "oip-binary"):
            reply = self.send(*oip.write_request(endpoint, self._input_name(), rows))
            return oip.read_response(endpoint, reply.body, reply.headers, len(rows))
        reply = self.send(*predictions.write_request(endpoint, rows))
        return predictions.read_response(endpoint, reply.body, len(rows))

    def send(self, path: str, payload: Payload | None = None) -> http.Reply:
        """POST the payload, or GET. An error's body is never shown: servers echo the input in it."""
        endpoint = self.endpoint
        headers = dict(payload.headers) if payload else {}
        if endpoint.auth:
            headers[endpoint.auth_header] = endpoint.auth
        method, body = ("POST", payload.body) if payload else ("GET", None)
        reply = http.request(method, endpoint.url + path, body, headers, self._seconds, self._policy)
        if reply.status == 200:
            return reply
        message = f"{endpoint.url}{path} answered HTTP {reply.status}"
        if reply.status in (429, 503) and "retry-after" in reply.headers:
            raise Throttled(message, retry_after(reply.headers["retry-after"]))
        if reply.status >= 500 or reply.status in (408, 429):
            raise Unavailable(message)
        hint = "redirects are not followed" if 300 <= reply.status < 400 else _HINTS.get(reply.status)
        raise InvalidInput(f"{message}: {hint or 'check the format and the shape of the input'}")

    def _input_name(self) -> str:
        if self._input is None:
            try:
                declared = read_json(self.send(f"/v2/models/{self.endpoint.model}").body)
                self._input = str(declared["inputs"][0]["name"])
            except (InvalidInput, LookupError, TypeError):  # metadata is optional in practice
                self._input = "input"
        return self._input


_HINTS = {401: "check `auth`", 403: "check `auth`", 404: "check the URL, the format and the model's name"}


def retry_after(value: str) -> float:
    """Seconds to wait, from either form of the header."""
    with suppress(ValueError):
        if math.isfinite(seconds := float(value)):
            return max(seconds, 0)
    with suppress(ValueError, OverflowError):
        return max(parsedate_to_datetime(value).timestamp() - time.time(), 0)
    return 1
