"""One attempt at a case, from outside the sandbox: hand over the filing, and answer the worker."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import sqlalchemy as sa

from dawn import sealing
from dawn.errors import InvalidInput, Unavailable
from dawn.inference.suspect import Suspect
from dawn.inputs.spec import InputSpec
from dawn.outputs.answers import Answers
from dawn.outputs.kind import OutputSpec
from dawn.schemes.court import Asked, Clerk, Terms
from dawn.verdict import Entry, Finding
from judge import notices
from judge.budget import CHECKPOINT_GAS
from judge.dialler import Dialler
from judge.isolation import calls, launch
from judge.isolation.channel import Call, Closed
from judge.parts import Parts

# A worker's time is limited by the clock, so no more may compute at once than there are cores for.
_cores = threading.Semaphore(max(2, os.cpu_count() or 1))


class CaseClerk:
    """Every answer is about this case's party, whatever the worker asks."""

    def __init__(self, judge: Parts, case: sa.Row) -> None:
        self._judge, self._case = judge, case
        self._dialler: Dialler | None = None
        self._answers = b""
        judge.board.check()
        # A contest only reads the accused's log, and must not wait for the judge's gas.
        if case.contests:
            self._draws, self._root = judge.witness.pooled_log(case.party, case.model), None
        else:
            if case.deaths:  # the filing paid for one checkpoint, and the log may have grown since
                with judge.database.direct() as db:
                    judge.budget.spend(db, case.party, CHECKPOINT_GAS)
            self._draws, self._root = judge.checkpoints.commit(case.party, case.model, judge.board)
        self.block = judge.board.confirmed_block()

    def decide(self) -> tuple[Finding, dict[str, bytes]]:
        """The finding, and what is to be kept of the hearing: sealed, and by its purpose."""
        try:
            filing, key = self._sealed(self._case, sealing.FILING)
        except InvalidInput as error:
            return Finding(outcome="rejected", reason=str(error)), {}
        brief, expected = self._brief(key), list[type[Call[Clerk, Any] | calls.Conclusion]](calls.TO_CLERK)
        with _cores, launch.worker(self._judge.settings) as worker:
            worker.channel.send(brief)
            worker.channel.send_bytes(filing)
            del filing, brief
            while isinstance(said := worker.receive(calls.Conclusion, *expected), Call):
                try:
                    worker.channel.answer(said, self)
                except Unavailable as error:
                    if not isinstance(said, calls.Ask):  # the judge's own trouble ends this attempt
                        raise
                    worker.channel.send_error(error)
        peers = self._dialler.peers if self._dialler else None
        kept = {sealing.TRANSCRIPT: said.sealed_transcript, sealing.ANSWERS: self._answers}
        return said.finding.model_copy(update={"peers": peers}), kept

    def model_entry(self) -> Entry | None:
        return self._judge.board.model(self._case.party, self._case.model, self.block.number)

    def design_entry(self, commitment: bytes) -> Entry | None:
        return self._judge.board.model(self._case.party, commitment, self.block.number)

    def watermarks_entry(self, root: bytes) -> Entry | None:
        return self._judge.board.watermarks(self._case.party, root, self.block.number)

    def watermarks_total(self) -> int:
        return self._judge.board.total(self._case.party, self._case.model, self.block.number)

    def draws(self) -> tuple[np.ndarray, Entry | None]:
        board, address = self._judge.board, self._judge.identity.address
        entry = board.watermarks(address, self._root, self.block.number) if self._root else None
        if len(self._draws) and entry is None and not self._case.contests:
            raise Unavailable("the witness's checkpoint is not on the board yet")
        return self._draws, entry

    def draw_times(self) -> np.ndarray:
        return self._judge.witness.draw_times(self._case.party, self._case.model)

    def draws_of(self, model: bytes) -> tuple[np.ndarray, np.ndarray]:
        witness, party = self._judge.witness, self._case.party
        return witness.pooled_log(party, model), witness.draw_times(party, model)

    def first_mark_at(self) -> float | None:
        return self._judge.witness.first_mark_at(self._case.party)

    def count_hearing(self, logs: Sequence[bytes]) -> np.ndarray:
        return self._judge.witness.count_hearing(self._case.party, self._case.model, logs)

    def dial(self, suspect: Suspect, expected: OutputSpec, sent: InputSpec | None) -> None:
        if self._dialler or (self._case.contests and not self._case.retest):  # no honest worker asks this
            raise Closed
        settings = self._judge.settings
        self._dialler = Dialler(suspect, settings.policy, expected, settings.suspect_patience, sent)

    def ask(self, row: np.ndarray) -> Answers:
        with self._waiting_for_suspect() as dialler:
            return dialler.ask(row[None])

    def ask_several(self, rows: Sequence[np.ndarray]) -> list[Asked]:
        with self._waiting_for_suspect() as dialler:
            return dialler.ask_several(rows)

    @contextmanager
    def _waiting_for_suspect(self) -> Iterator[Dialler]:
        """Meanwhile another worker may have this one's core."""
        if self._dialler is None:
            raise Closed
        _cores.release()
        try:
            yield self._dialler
        finally:
            _cores.acquire()

    def keep_answers(self, sealed: bytes) -> None:
        self._answers = sealed

    def shadow_files(self) -> list[bytes]:
        return self._judge.operator_data.shadows()

    def reference(self, spec: InputSpec) -> np.ndarray:
        return self._judge.operator_data.reference(spec)

    def _brief(self, key: bytes) -> calls.Brief:
        judge, case, settings = self._judge, self._case, self._judge.settings
        terms = Terms(
            party=case.party,
            model=case.model.hex(),
            case=case.id,
            threshold=settings.threshold,
            self_attested=settings.self_attested,
            paper_rule=settings.paper_rule,
            control=bool(case.contests and not case.retest)
            and notices.accept_control(judge, case.contests, case.party, is_paid_for=True),
            retest=bool(case.retest),
        )
        contested = (
            self._sealed(judge.docket.get(case.contests), sealing.TRANSCRIPT) if case.contests else None
        )
        context = sealing.context(sealing.TRANSCRIPT, case.id, case.party)
        return calls.Brief(terms, key, judge.identity.sealing_key, context, contested)

    def _sealed(self, case: sa.Row, kind: str) -> tuple[bytes, bytes]:
        """Stored content, and the key that opens it alone."""
        content, context = (
            self._judge.docket.read_sealed(case.id, kind),
            sealing.context(kind, case.id, case.party),
        )
        return content, sealing.unwrap(content, self._judge.keys.sealing, context)
