"""Query one suspect politely, patiently, and for a bounded time."""

import threading
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace

import numpy as np

from dawn import limits
from dawn.errors import ErrorReported, Faulted, InvalidInput, ReplyLost, Throttled, Unavailable, Unreached
from dawn.inference import http
from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.inputs.spec import InputSpec
from dawn.outputs.answers import Answers
from dawn.outputs.kind import OutputSpec
from dawn.schemes.court import Asked
from dawn.verdict import Peer

_LONGEST_PAUSE = 15.0
_LISTED_PEERS = 16
_PROMPT = 1 / 8  # of the time that a reply may take. A slower one may have waited behind our other requests.
_HELD_BYTES = 64 * limits.MIB  # of answers, beyond which no further input of a batch is sent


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
        self._withholds_scores = False  # it gave some, and failed the request for all
        self._turn, self._prompt_seconds = threading.Lock(), _PROMPT * suspect.wire.reply_seconds
        self._at_once, self._most_at_once = 1, limits.PROBES_AT_ONCE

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
            given = self._first(rows) if self._every_score is None else self._retried(rows, self._every_score)
        except InvalidInput as error:
            raise Unavailable(str(error)) from None
        return replace(given, others=None) if self._withholds_scores else given

    def ask_several(self, rows: Sequence[np.ndarray]) -> list[Asked]:
        """As `Clerk.ask_several`. More requests overlap for as long as the suspect answers them promptly."""
        begun, held, has_failed = list[Future[Asked]](), 0, False
        under_way: set[Future[Asked]] = set()
        with ThreadPoolExecutor(limits.PROBES_AT_ONCE) as threads:
            for row in rows:
                while under_way:
                    is_full = len(under_way) >= self._at_once or self._every_score is None
                    ended, under_way = wait(under_way, None if is_full else 0, FIRST_COMPLETED)
                    for answer in (future.result().answer for future in ended):
                        has_failed |= answer is None
                        held += answer.scores.nbytes + sum(map(len, answer.names)) if answer else 0
                    if not is_full:
                        break
                if has_failed or held > _HELD_BYTES:
                    break
                begun.append(threads.submit(self._asked, row))
                under_way.add(begun[-1])
        return [future.result() for future in begun]

    def _asked(self, row: np.ndarray) -> Asked:
        at = time.time()
        try:
            return Asked(at, self.ask(row[None]))
        except Unavailable as error:
            return Asked(at, None, str(error))

    def _first(self, rows: np.ndarray) -> Answers:
        """The first input that is answered settles the form of every later request."""
        try:
            plain = self._retried(rows, False)
        except ErrorReported:  # the form of the request was understood, and another could hide the report
            raise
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
            self._withholds_scores = plain.scored
        return plain

    def _may_show_more(self, plain: Answers | None) -> bool:
        return self._remote.endpoint.wire.may_show_more(self._remote, plain)

    def _retried(self, rows: np.ndarray, every_score: bool) -> Answers:
        """An input whose reply was lost or failed stays unanswered, and its retries only wait for the API.

        An API that samples gives another answer each time, so whoever can stop replies could pick them.
        """
        failures, was_lost = 0, False
        while (sent := self._take_turn()) is not None:
            try:
                answers, self._away_since = self._remote(rows, every_score), None
            except Unavailable as error:
                failures, was_lost = failures + 1, was_lost or isinstance(error, ReplyLost | Faulted)
                if self._at_once > 1:  # our other requests may have caused it, so fewer overlap from now on
                    self._at_once = self._most_at_once = self._at_once // 2
                resume = time.monotonic() + self._pause(error, failures, sent)
                self._next = max(self._next, resume)
                continue
            except InvalidInput:
                if not was_lost:
                    raise
            else:
                self._pace(time.monotonic() - sent)
            if was_lost:
                raise ReplyLost("a reply was lost or failed, and a second answer to an input does not count")
            return answers
        raise Unavailable("the suspect asked for too long a wait, or used up the time of a hearing")

    def _take_turn(self) -> float | None:
        """Wait until a request may go out, and give that moment. None if the hearing's time is up."""
        with self._turn:
            while (due := self._next) < self._deadline:
                time.sleep(max(0, due - time.monotonic()))
                if (
                    self._next == due and due < self._deadline
                ):  # or else the suspect has since asked for a wait
                    self._next = (now := time.monotonic()) + self._gap
                    return now
        return None

    def _pace(self, seconds: float) -> None:
        """Overlap no more requests than the rate needs, given how long an answer has just taken."""
        needed = min(self._most_at_once, int(seconds / self._gap) + 2)
        is_prompt = seconds < self._prompt_seconds
        self._at_once = min(self._at_once + 1, needed) if is_prompt else max(1, self._at_once // 2)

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
