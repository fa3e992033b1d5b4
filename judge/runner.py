"""Take cases off the docket, sign their verdicts, and put them on the board."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TypeVar

import sqlalchemy as sa

from dawn import envelopes, limits, verdict
from dawn.errors import DawnError, InvalidInput, Unavailable, Unpaid
from dawn.filings import FIRST_SCHEME
from dawn.service import processes
from dawn.service.database import chunks
from dawn.service.faults import log_fault
from dawn.verdict import Block, Contested, Finding, Retest, Verdict
from judge import notices
from judge.board_index import BoardIndex
from judge.checkpoints import LostDraws
from judge.clerk import CaseClerk
from judge.docket import LEASE_SECONDS
from judge.isolation.channel import Closed
from judge.isolation.launch import OutOfTime
from judge.parts import Parts
from judge.rules.meaning import meaning

_RECHECK_SECONDS = 86_400  # for how long a verdict is watched in case the chain loses it
_OUTAGE_SECONDS = 86_400  # for how long a finished hearing waits for the chain or the database
_ANCHORED_AT_ONCE = 100
T = TypeVar("T")


class Runner:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self.filed, self._decided = threading.Event(), threading.Event()
        self._hearing: dict[str, str] = {}  # the party of each case

    def start(self) -> None:
        parts = self._parts
        processes.every(1, self.hear_cases, self.filed)
        processes.every(2, self.anchor_verdicts, self._decided)
        processes.every(60, self.recheck_verdicts)
        processes.every(5, parts.docket.erase_expired)
        processes.every(2, self.post_notices)
        processes.every(2, BoardIndex(parts.database, parts.board).follow_board)
        processes.every(5, parts.checkpoints.check_unchecked)
        processes.every(parts.settings.checkpoint_seconds, parts.checkpoints.commit_new_draws)

    def hear_cases(self) -> None:
        """Side by side, since most of a hearing is waiting for its suspect.

        One party's claims get at most half of the places, and a contest has one more of its own.
        """
        places = self._parts.settings.hearings
        while len(hearing := list(self._hearing.values())) <= places:
            busy = [party for party, count in Counter(hearing).items() if count >= max(1, places // 2)]
            if not (case := self._parts.docket.take(busy, len(hearing) < places, list(self._hearing))):
                return
            self._hearing[case.id] = case.party
            threading.Thread(target=self._see_through, args=[case], daemon=True).start()

    def _see_through(self, case: sa.Row) -> None:
        note, died = "", False
        try:
            with self._holding(case):
                self._attempt(case)
        except DawnError as error:  # the judge's own trouble is never held against a party
            note = str(error)
        except Exception as error:
            if not isinstance(error, Closed):
                log_fault(error)
            note, died = "the worker died; trying again", True
        if note:
            with suppress(Unavailable):  # then its lease runs out
                self._parts.docket.release(case, note, pause=0 if died else 2, died=died)
        del self._hearing[case.id]
        self.filed.set()

    def anchor_verdicts(self, decided_since: float = float("inf")) -> None:
        parts = self._parts
        for some in chunks(parts.docket.to_anchor(decided_since), _ANCHORED_AT_ONCE):
            verdicts = {}
            for case in some:
                decided, digest = parts.docket.verdict(case.id, parts.identity.signing_key)
                overturned = decided.contests if decided.outcome == "overturned" else None
                verdicts[digest] = bytes.fromhex(overturned.digest) if overturned else None
            parts.board.record_verdicts(parts.keys.account, verdicts)
            parts.docket.mark_anchored([case.id for case in some if not case.anchored])

    def recheck_verdicts(self) -> None:
        self.anchor_verdicts(time.time() - _RECHECK_SECONDS)

    def post_notices(self) -> None:
        notices.post_due(self._parts)

    def _attempt(self, case: sa.Row) -> None:
        parts = self._parts
        finding, kept, block = self._hear(case)
        # The suspect has now seen the triggers, and the log has paid: no outage may cost this finding.
        decided = self._verdict(case, finding, _patiently(partial(self._standing_block, finding, block)))
        signed = envelopes.sign(parts.keys.signing, verdict.KIND, decided.to_bytes())
        _patiently(partial(parts.docket.decide, case, signed, kept, decided.contest_until))
        self._decided.set()

    def _hear(self, case: sa.Row) -> tuple[Finding, dict[str, bytes], Block | None]:
        if case.deaths >= limits.WORKER_DEATHS:
            reason = f"the worker died {case.deaths} times on this case"
        else:
            try:
                clerk = CaseClerk(self._parts, case)
                return *clerk.decide(), clerk.block
            except OutOfTime:
                reason = "the case needs more time than the judge allows"
            except (LostDraws, Unpaid) as error:
                reason = str(error)
        return Finding(outcome="inconclusive", reason=reason), {}, None

    def _standing_block(self, finding: Finding, block: Block | None) -> Block:
        """The block that was read or, after a reorganisation, a new one with the same entries."""
        board = self._parts.board
        if block and board.still_holds(block):
            return block
        newer = board.confirmed_block()
        if block and not (
            finding.timeline and all(board.holds(entry, newer.number) for entry in finding.timeline)
        ):
            raise InvalidInput("the chain was reorganised during the hearing; hearing the case again")
        return newer

    def _verdict(self, case: sa.Row, finding: Finding, block: Block) -> Verdict:
        parts, settings, now = self._parts, self._parts.settings, int(time.time())
        contests = None
        if case.contests:
            digest = _patiently(partial(parts.docket.verdict, case.contests, parts.identity.signing_key))[1]
            contests = Contested(case=case.contests, digest=digest.hex())
        attested = finding.grade == "self-attested" and not case.contests
        demonstrated, days = (
            finding.outcome == "demonstrated",
            max(settings.contest_days, limits.UNNOTICED_DAYS),
        )
        if case.retest and not finding.retest:  # it failed before it began
            finding = finding.model_copy(update={"outcome": "inconclusive", "retest": Retest()})
        # A reader who skipped these would take this for a finding on marks, about the URL alone.
        critical = ["description"] * bool(finding.description and finding.description.credential)
        critical += ["scheme"] * (finding.scheme not in (None, FIRST_SCHEME)) + ["retest"] * bool(case.retest)
        critical += finding.description.additions if finding.description else []
        facts = dict(finding.model_copy(update={"critical": critical or None}))
        return Verdict(
            **facts,
            case=case.id,
            contests=contests,
            model=case.model.hex(),
            threshold=settings.threshold,
            test="paper" if attested and settings.paper_rule else "betting",
            meaning=meaning(finding, attested and settings.self_attested == "unscreened"),
            board=block,
            isolation=settings.isolation,
            measurement=parts.identity.measurement,
            issued=now,
            contest_until=now + int(days * 86_400) if demonstrated else None,
            contest_days=settings.contest_days if demonstrated else None,
            rules=verdict.RULES,
        )

    @contextmanager
    def _holding(self, case: sa.Row) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(LEASE_SECONDS / 4):
                with suppress(Unavailable):
                    self._parts.docket.renew(case)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()


def _patiently(step: Callable[[], T]) -> T:
    deadline, pause = time.monotonic() + _OUTAGE_SECONDS, 0.5
    while time.monotonic() < deadline:
        with suppress(Unavailable):
            return step()
        time.sleep(pause)
        pause = min(2 * pause, 30)
    return step()
