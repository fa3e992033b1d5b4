"""Take cases off the docket, sign their verdicts, and put them on the board."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import sqlalchemy as sa

from dawn import envelopes, limits, verdict
from dawn.errors import DawnError, Unavailable
from dawn.service import processes
from dawn.service.faults import log_fault
from dawn.verdict import Block, Contested, Finding, Verdict
from judge.clerk import Clerk
from judge.docket import LEASE_SECONDS
from judge.isolation.channel import Closed
from judge.isolation.launch import OutOfTime
from judge.office import Office

_RECHECK_SECONDS = 86_400  # for how long a verdict is watched in case the chain loses it


class Runner:
    def __init__(self, office: Office) -> None:
        self._office = office
        self.filed, self._decided = threading.Event(), threading.Event()

    def start(self) -> None:
        office = self._office
        processes.every(1, self.hear_cases, self.filed)
        processes.every(2, self.anchor_verdicts, self._decided)
        processes.every(60, self.recheck_verdicts)
        processes.every(5, office.docket.erase_expired)
        processes.every(600, self.checkpoint_logs)

    def hear_cases(self) -> None:
        docket = self._office.docket
        while case := docket.take():
            try:
                with self._holding(case):
                    self._attempt(case)
            except DawnError as error:  # the judge's own trouble is never held against a party
                docket.release(case, str(error), pause=2)
            except Exception as error:
                if not isinstance(error, Closed):
                    log_fault(error)
                docket.release(case, "the worker died; trying again", pause=0, died=True)

    def anchor_verdicts(self, decided_since: float = float("inf")) -> None:
        office = self._office
        for case in office.docket.to_anchor(decided_since):
            decided, digest = self._read(case)
            overturned = decided.contests if decided.outcome == "overturned" else None
            overturns = bytes.fromhex(overturned.digest) if overturned else None
            office.board.record_verdict(office.keys.account, digest, overturns)
            if not case.anchored:
                office.docket.mark_anchored(case.id)

    def recheck_verdicts(self) -> None:
        self.anchor_verdicts(time.time() - _RECHECK_SECONDS)

    def checkpoint_logs(self) -> None:
        self._office.witness.checkpoint_new_draws(self._office.board)

    def _attempt(self, case: sa.Row) -> None:
        office, transcript = self._office, b""
        if case.deaths >= limits.WORKER_DEATHS:
            block = office.board.confirmed_block()
            finding = Finding(
                outcome="inconclusive", reason=f"the worker died {case.deaths} times on this case"
            )
        else:
            clerk = Clerk(office, case)
            block = clerk.block
            try:
                finding, transcript = clerk.decide()
            except OutOfTime:
                finding = Finding(
                    outcome="inconclusive", reason="the case needs more time than the judge allows"
                )
        if not office.board.still_holds(block):
            raise Unavailable("the chain was reorganised during the hearing; hearing the case again")
        decided = self._verdict(case, finding, block)
        signed = envelopes.sign(office.keys.signing, verdict.KIND, decided.to_bytes())
        office.docket.decide(case, signed, transcript, decided.contest_until)
        self._decided.set()

    def _verdict(self, case: sa.Row, finding: Finding, block: Block) -> Verdict:
        office, settings, now = self._office, self._office.settings, int(time.time())
        contests = None
        if case.contests:
            contests = Contested(
                case=case.contests, digest=self._read(office.docket.get(case.contests))[1].hex()
            )
        meaning = verdict.MEANING[finding.grade] if finding.grade else "The evidence was not weighed."
        attested = finding.grade == "self-attested" and not case.contests
        if attested and settings.self_attested == "unscreened":
            meaning += " No shadow model screened this claim."
        return Verdict(
            **dict(finding),
            case=case.id,
            contests=contests,
            model=case.model.hex(),
            threshold=settings.threshold,
            test="paper" if attested and settings.paper_rule else "betting",
            meaning=meaning,
            board=block,
            isolation=settings.isolation,
            measurement=office.identity.measurement,
            issued=now,
            contest_until=now + int(settings.contest_days * 86_400)
            if finding.outcome == "demonstrated"
            else None,
        )

    def _read(self, case: sa.Row) -> tuple[Verdict, bytes]:
        stored = envelopes.Envelope.parse(case.verdict, "a stored verdict")
        return verdict.verify(stored, self._office.identity.signing_key)

    @contextmanager
    def _holding(self, case: sa.Row) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(LEASE_SECONDS / 4):
                with suppress(Unavailable):
                    self._office.docket.renew(case)

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()
