"""Query one suspect politely, and for a bounded time."""

import time

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, Throttled, Unavailable
from dawn.inference import http
from dawn.inference.answers import Answers
from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect

_THROTTLES = 20  # for one batch; they do not count as failures


class Dialler:
    def __init__(self, suspect: Suspect, policy: http.Policy) -> None:
        self._remote, self._gap = Remote(suspect, policy), 1 / suspect.requests_per_second
        self._next = time.monotonic()
        self._deadline = self._next + limits.SUSPECT_SECONDS

    def ask(self, rows: np.ndarray) -> Answers:
        """Raises Unavailable, whichever way the suspect fails to answer."""
        failures = throttles = 0
        while self._next < self._deadline:
            time.sleep(max(0, self._next - time.monotonic()))
            self._next = time.monotonic() + self._gap
            try:
                return self._remote(rows)
            except InvalidInput as error:
                raise Unavailable(str(error)) from None
            except Throttled as error:
                throttles += 1
                if error.seconds > limits.RETRY_AFTER_SECONDS:
                    self._deadline = 0  # asking sooner would ignore it
                    raise Unavailable(f"{error} and asked for a wait of {error.seconds:.0f} s") from None
                self._next = max(self._next, time.monotonic() + error.seconds)
                if throttles > _THROTTLES:
                    raise
            except Unavailable:
                failures += 1
                if failures > limits.SUSPECT_RETRIES:
                    raise
                self._next = max(self._next, time.monotonic() + 0.05 * 3**failures)
        raise Unavailable("the suspect asked for too long a wait, or used up the time of a hearing")
