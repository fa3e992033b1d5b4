"""The witness's checkpoints on the board, and the refusal to go on from a log that has lost one.

A judge restored from an old backup would draw again for commitments that it has forgotten. The board
remembers: it sums the lengths of a model's checkpoints, so one read shows whether there is a new one.
"""

import threading
import time
from collections.abc import Callable

import numpy as np
import sqlalchemy as sa
from eth_account.signers.local import LocalAccount

from dawn import merkle
from dawn.errors import Unavailable
from dawn.service.database import Database
from judge.budget import CHECKPOINT_GAS, Budget
from judge.schema import enrolments
from judge.witness import enrolment_of, pooled_log
from ledger.board import Board

_WAIT_SECONDS = 1.5  # for another thread's check
_RECHECK_SECONDS = 60  # after a refusal


class LostDraws(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "the witness's log of this model does not extend its checkpoint on the board: "
            "its operator must restore a newer database, or the owner must register the model again"
        )


class Checkpoints:
    def __init__(self, database: Database, board: Board, account: LocalAccount, budget: Budget) -> None:
        self._budget = budget
        self._database, self._board, self._account = database, board.unconfirmed(), account
        self._checking = threading.Lock()
        self._lengths: dict[tuple[str, bytes], int] = {}  # the most draws seen in each log that was checked
        self._refused: dict[bytes, float] = {}

    def is_checked(self, owner: str, model: bytes) -> bool:
        return (owner, model) in self._lengths

    def vouch(self, owner: str, model: bytes, length: int) -> bool:
        """Whether this log was checked, and has not shrunk since. It does not call the chain."""
        if length < self._lengths.get((owner, model), length + 1):
            return False
        self._lengths[owner, model] = length
        return True

    def check(self, owner: str, model: bytes) -> None:
        """Raises LostDraws unless the log extends the judge's newest checkpoint."""
        if time.monotonic() < self._refused.get(model, 0):
            raise LostDraws
        if not self._checking.acquire(timeout=_WAIT_SECONDS):
            raise Unavailable("the witness is checking its log against the board")
        try:
            self._check(model)
            self._lengths[owner, model] = 0
        except LostDraws:
            self._lengths.pop((owner, model), None)
            self._refused[model] = time.monotonic() + _RECHECK_SECONDS
            raise
        finally:
            self._checking.release()

    def check_unchecked(self) -> None:
        """Ahead of need, so that a later outage of the chain stops no draw."""
        self._each(
            lambda log: None if self.is_checked(log.owner, log.model) else self.check(log.owner, log.model)
        )

    def commit_new_draws(self) -> None:
        """As far as the budget can spare the gas. A claim pays for a checkpoint of its own."""

        def commit_if_grown(log: sa.Row) -> None:
            if log.draws > log.checkpointed and self._budget.spare_gas(log.owner, CHECKPOINT_GAS):
                self.commit(log.owner, log.model, self._board)

        self._each(commit_if_grown)

    def commit(self, owner: str, model: bytes, board: Board) -> tuple[np.ndarray, bytes | None]:
        """Put the root of the pooled log on `board`, as deep as it asks. Returns the log and that root."""
        self.check(owner, model)
        log = pooled_log(self._database, owner, model)
        # After a reorganisation the model must come back first, or rule 1 would fail its owner.
        if not len(log) or board.model(owner, model, board.confirmed_block().number) is None:
            return log, None
        root = _root(log)
        count = board.commit_watermarks(self._account, model, root, len(log)).count
        total, own = self._total(model)[0], enrolments.update().where(enrolment_of(owner, model))
        with self._database.write() as db:
            db.execute(own, {"checkpointed": count})
            db.execute(own.where(enrolments.c.on_board == total - count), {"on_board": total})
        return log, root

    def _each(self, step: Callable[[sa.Row], object]) -> None:
        """For every enrolled model. One's trouble does not hold up the rest."""
        with self._database.read() as db:
            enrolled, trouble = list(db.execute(sa.select(enrolments))), None
        for enrolment in enrolled:
            try:
                step(enrolment)
            except LostDraws as error:
                trouble = error
        if trouble:
            raise trouble

    def _total(self, model: bytes) -> tuple[int, int]:
        head = self._board.confirmed_block().number
        return self._board.total(self._account.address, model, head), head

    def _check(self, model: bytes) -> None:
        total, head = self._total(model)
        # Anyone may register a copy of a commitment, so the newest checkpoint may be another owner's.
        same = enrolments.c.model == model
        with self._database.read() as db:
            known = dict(db.execute(sa.select(enrolments.c.owner, enrolments.c.on_board).where(same)).all())
        if total == 0 or total in known.values():
            return
        newest = self._board.newest_root(self._account.address, model, head)
        if newest is None:
            raise Unavailable("the Ethereum node has no logs of the witness's checkpoints")
        logs = (pooled_log(self._database, owner, model)[: newest.count] for owner in known)
        if not any(_root(log).hex() == newest.commitment for log in logs):
            raise LostDraws
        with self._database.write() as db:
            db.execute(enrolments.update().where(same), {"on_board": total})


def _root(log: np.ndarray) -> bytes:
    return merkle.Tree(draw.tobytes() for draw in log).root
