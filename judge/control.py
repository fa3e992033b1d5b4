"""Fetch the proofs with which an API names its voice in a case, as ACME's HTTP challenge does.

Anyone who knows a case's id can ask for a check. A proof names its party, so one fetch answers them all:
askers cannot make the judge hammer the API, nor use up the checks that its owner needs.
"""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from dawn import limits
from dawn.errors import DawnError, Throttled
from dawn.inference import http

_SECONDS = 10
_PROOF_BYTES = 256


@dataclass
class _Proof:
    content: bytes = b""
    fetched: float = float("-inf")
    next_at: float = float("-inf")  # when all its checks are back
    fetching: threading.Lock = field(default_factory=threading.Lock)


class ControlChecks:
    """Of each URL, so of each case. A slow API holds one thread, and keeps only its own case waiting."""

    def __init__(self, policy: http.Policy) -> None:
        self._policy, self._proofs = policy, dict[str, _Proof]()

    def serves(self, url: str, wanted: bytes, is_paid_for: bool = False) -> bool:
        """Raises Throttled if it is too soon to look again, unless a case has paid for the check."""
        proof, now = self._proofs.setdefault(url, _Proof()), time.monotonic()
        if proof.content == wanted and now - proof.fetched < limits.CONTROL_SECONDS and not is_paid_for:
            return True
        if not proof.fetching.acquire(blocking=is_paid_for):
            raise Throttled("the judge is fetching this API's proof; try again", _SECONDS)
        try:
            wait = proof.next_at - now - (limits.CONTROL_CHECKS - 1) * limits.CONTROL_SECONDS
            if wait > 0 and not is_paid_for:
                raise Throttled(
                    f"the judge has just fetched this API's proof; try again in {wait:.0f} s", wait
                )
            if not is_paid_for:
                proof.next_at = max(proof.next_at, now) + limits.CONTROL_SECONDS
            proof.content = self._fetch(url)
            proof.fetched = time.monotonic()
            return proof.content == wanted
        finally:
            proof.fetching.release()

    def _fetch(self, url: str) -> bytes:
        with suppress(DawnError):
            reply = http.request("GET", url, seconds=_SECONDS, policy=self._policy)
            if reply.status == 200:
                return reply.body.strip()[:_PROOF_BYTES]
        return b""
