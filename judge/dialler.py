"""Query one suspect politely, patiently, and for a bounded time."""

import time
from contextlib import suppress

import numpy as np

from dawn import limits
from dawn.errors import Faulted, InvalidInput, ReplyLost, Throttled, Unavailable, Unreached
from dawn.inference import http
from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.inputs.spec import InputSpec
from dawn.outputs.answers import Answers
from dawn.outputs.kind import OutputSpec
from dawn.verdict import Peer

_LONGEST_PAUSE = 15.0
_LISTED_PEERS = 16


class Dialler:
    def __init__(
        self,
        suspect: Suspect,
        policy: http.Policy,
        expected: OutputSpec | None = None,
        patience: float = limits.OUTAGE_SECONDS,
        sent: InputSpec | None = None,
    ) -> None:
        """`patience` is for how long a suspect may be starting, busy or away."""
        self._remote, self._gap = (
            Remote(suspect, policy, suspect.wire.reply_seconds, expected, sent),
            1 / suspect.requests_per_second,
        )
        self._next, self._patience = time.monotonic(), patience
        self._deadline = self._next + limits.SUSPECT_SECONDS
        self._away_since: float | None = None
        self._every_score: bool | None = None

    @property
    def peers(self) -> list[Peer]:
        found = sorted(self._remote.peers, key=str)[:_LISTED_PEERS]
        return [Peer(address=address, certificate=certificate) for address, certificate in found]

    @property
    def last_reply(self) -> str:
        return self._remote.last_reply

    def ask(self, rows: np.ndarray) -> Answers:
        """Raises Unavailable, whichever way the suspect fails to answer."""
        try:
            return self._first(rows) if self._every_score is None else self._retried(rows, self._every_score)
        except InvalidInput as error:
            raise Unavailable(str(error)) from None

    def _first(self, rows: np.ndarray) -> Answers:
        """The first input that is answered settles the form of every later request."""
        try:
            plain = self._retried(rows, False)
        except InvalidInput as refusal:
            if self._may_show_more(None):
                with suppress(InvalidInput):
                    answers, self._every_score = self._retried(rows, True), True
                    return answers
            raise refusal from None
        self._every_score = False
        if self._may_show_more(plain):
            with suppress(InvalidInput, Unavailable):
                if (full := self._retried(rows, True)).scored:
                    self._every_score = True
                    return full
        return plain

    def _may_show_more(self, plain: Answers | None) -> bool:
        return self._remote.endpoint.wire.may_show_more(self._remote, plain)

    def _retried(self, rows: np.ndarray, every_score: bool) -> Answers:
        """An input whose reply was lost stays unanswered, and its retries only wait for the API to be back.

        An API that samples gives another answer each time, so whoever can stop replies could pick them.
        """
        failures, was_lost = 0, False
        while self._next < self._deadline:
            time.sleep(max(0, self._next - time.monotonic()))
            sent = time.monotonic()
            self._next = sent + self._gap
            try:
                answers, self._away_since = self._remote(rows, every_score), None
            except Unavailable as error:
                failures, was_lost = failures + 1, was_lost or isinstance(error, ReplyLost)
                self._next = max(self._next, time.monotonic() + self._pause(error, failures, sent))
                continue
            if was_lost:
                raise ReplyLost("a reply was lost on its way, and a second answer to an input does not count")
            return answers
        raise Unavailable("the suspect asked for too long a wait, or used up the time of a hearing")

    def _pause(self, error: Unavailable, failures: int, sent: float) -> float:
        """Before the next try. Raises if there is to be none."""
        pause, has_answered = min(0.1 * 2 ** min(failures, 10), _LONGEST_PAUSE), self._every_score is not None
        if isinstance(error, Faulted) and has_answered:  # it is up, and fails on this input
            if failures > limits.SUSPECT_RETRIES:
                raise error
            return pause
        if isinstance(error, Throttled):
            if error.seconds > limits.RETRY_AFTER_SECONDS:
                self._deadline = 0  # asking sooner would ignore it
                raise Unavailable(f"{error} and asked for a wait of {error.seconds:.0f} s")
            pause = max(pause, error.seconds)
        self._away_since, patience = self._away_since or sent, self._patience
        if isinstance(error, Unreached) and not has_answered:  # likelier a wrong URL than a slow start
            patience = min(patience, limits.UNREACHED_SECONDS)
        if time.monotonic() - self._away_since >= patience:
            self._next = max(self._next, time.monotonic() + getattr(error, "seconds", 0))
            raise error
        return pause
