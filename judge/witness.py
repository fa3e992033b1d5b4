"""The witness: it makes the draws, and keeps the logs that hearings are charged by.

A draw is fresh randomness, made after its commitment is known and stored before it is told. The same
commitment always gets the same draw, and no draw is ever removed.
"""

import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from typing import Any, Protocol

import numpy as np
import sqlalchemy as sa
from sqlalchemy import bindparam

from dawn import envelopes, limits, protocol
from dawn.errors import DawnError, InvalidInput, Throttled, TooLarge, Unauthorized
from dawn.schemes.court import FIRST_TABLE_LOG, LOGGED, POOLED, ROOT_LOG, TABLE_LOG
from dawn.service.database import Database, chunks, fetch
from dawn.service.groups import Grouped
from judge.budget import ROW_BYTES, Budget
from judge.keys import Keys
from judge.schema import draws, enrolments, hearings, logs

_DAY = 86_400
_UNKNOWN_TOKEN = partial(Unauthorized, "this token is not enrolled with the witness")


class LogGuard(Protocol):
    """Keeps the witness from drawing on a log that has lost draws: see `judge.checkpoints`."""

    def vouch(self, owner: str, model: bytes, length: int) -> bool: ...

    def check(self, owner: str, model: bytes) -> None: ...


class _Unchecked(Exception):
    """Holds the owner and model of a log that the guard does not vouch for yet."""


@dataclass(frozen=True)
class _Logged:
    """The draws of one request."""

    owner: str
    model: bytes
    rows: list[dict[str, Any]]
    wait: float


class Witness:
    def __init__(
        self,
        database: Database,
        keys: Keys,
        daily_draws: int,
        guard: LogGuard | None = None,
        randomness: Callable[[int], bytes] = secrets.token_bytes,
        budget: Budget | None = None,
    ) -> None:
        """Only a study, which must be repeatable, gives another `randomness`, or no `budget`."""
        self._randomness, self._budget, self._in_groups = randomness, budget, Grouped(self._log_all)
        self._database, self._keys, self._quota, self._guard = database, keys, daily_draws, guard
        # Compiled once: a draw is on the path of a gateway's answer.
        sql, enrolment = database.sql, bindparam("enrolment", type_=sa.BigInteger)
        enrolled = sa.select(enrolments).where(enrolments.c.token_digest == bindparam("token"))
        self._enrolled = sql(enrolled.with_for_update())
        self._drawn = sql(sa.select(draws).filter_by(enrolment=enrolment, commitment=bindparam("commitment")))
        self._log = sql(sa.select(logs).filter_by(enrolment=enrolment, name=bindparam("name")))
        self._new_log = sql(logs.insert().inline(), "enrolment", "name", "day", "drawn_today")
        self._spend = sql(logs.update().where(logs.c.number == bindparam("number")), "day", "drawn_today")
        self._append = sql(draws.insert())
        self._count = sql(enrolments.update().where(enrolments.c.id == bindparam("id")), "draws", "clients")

    def is_enrolled(self, owner: str, model: bytes) -> bool:
        with self._database.read() as db:
            return db.scalar(sa.select(enrolments.c.id).where(enrolment_of(owner, model))) is not None

    def enrol(self, owner: str, model: bytes, token_digest: bytes) -> None:
        """Let a token ask for this model's draws. Enrolling again replaces the token."""
        fresh = {"owner": owner, "model": model, "draws": 0, "clients": 0, "checkpointed": 0, "on_board": 0}
        try:
            with self._database.write() as db:
                if not db.execute(
                    enrolments.update().where(enrolment_of(owner, model)), {"token_digest": token_digest}
                ).rowcount:
                    added = db.execute(
                        enrolments.insert().returning(enrolments.c.id), fresh | {"token_digest": token_digest}
                    )
                    pooled = {"enrolment": added.scalar_one(), "name": POOLED, "day": 0, "drawn_today": 0}
                    db.execute(logs.insert(), pooled)
        except sa.exc.IntegrityError:
            raise InvalidInput("that token is taken, or the model is being enrolled already") from None

    def draw(self, token: str, request: protocol.DrawRequest) -> protocol.Draws:
        while True:
            try:
                return self._signed(self._in_groups((token, request)))
            except _Unchecked as log:  # the chain is not asked while the database is locked
                assert self._guard is not None
                self._guard.check(*log.args)

    def _log_all(self, asked: list[tuple[str, protocol.DrawRequest]]) -> list[_Logged | Exception]:
        """In one transaction, so that they share the wait for the disk."""
        results: list[_Logged | Exception] = []
        with self._database.direct() as db:
            self._database.take_turns(db)  # replicas could lock their groups' rows in opposite orders
            for token, request in asked:
                try:
                    results.append(self._log_one(db, token, request))
                except (DawnError, _Unchecked) as refusal:
                    results.append(refusal)
        return results

    def _log_one(self, db: Any, token: str, request: protocol.DrawRequest) -> _Logged:
        """It refuses before it writes."""
        client, wanted = bytes.fromhex(request.client), list(map(bytes.fromhex, request.commitments))
        day, elapsed = divmod(time.time(), _DAY)
        if not (found := fetch(db, self._enrolled, {"token": _digest(token)})):
            raise _UNKNOWN_TOKEN()
        enrolled, own = found[0], {"enrolment": found[0]["id"]}
        if self._guard and not self._guard.vouch(enrolled["owner"], enrolled["model"], enrolled["draws"]):
            raise _Unchecked(enrolled["owner"], enrolled["model"])
        known = {c: row for c in wanted for row in fetch(db, self._drawn, own | {"commitment": c})}
        if any(row["client"] != client for row in known.values()):
            raise InvalidInput("a commitment has already been drawn for another client")
        today = own | {"name": client, "day": int(day)}
        log = next(iter(fetch(db, self._log, today)), None)
        used = log["drawn_today"] if log and log["day"] == day else 0
        if new := [commitment for commitment in dict.fromkeys(wanted) if commitment not in known]:
            # A draw that is itself a table could be foreseen and fitted, so only stored tints get one.
            is_table = client.startswith(TABLE_LOG) and client != ROOT_LOG
            if is_table and not fetch(db, self._log, own | {"name": FIRST_TABLE_LOG}):
                raise InvalidInput("this judge draws a tint's table through a root: upgrade dawn-judge")
            # A batch that begins within the quota is served whole.
            if used >= self._quota:
                raise Throttled("this client has used its draws for today", _DAY - elapsed)
            if log is None and enrolled["clients"] >= limits.CLIENTS_PER_MODEL:
                raise TooLarge(f"a model may have at most {limits.CLIENTS_PER_MODEL} clients")
            if self._budget:
                self._budget.spend(db, enrolled["owner"], size=ROW_BYTES * (len(new) + (log is None)))
            for position, commitment in enumerate(new, enrolled["draws"]):
                drawn = {"position": position, "commitment": commitment, "seed": self._randomness(16)}
                known[commitment] = own | drawn | {"client": client, "drawn_at": time.time()}
            used += len(new)
            db.executemany(self._append, [known[commitment] for commitment in new])
            db.execute(self._spend if log else self._new_log, (log or {}) | today | {"drawn_today": used})
            counts = {"draws": enrolled["draws"] + len(new), "clients": enrolled["clients"] + (log is None)}
            db.execute(self._count, enrolled | counts)
        wait = _DAY - elapsed if used >= self._quota else 0
        return _Logged(
            enrolled["owner"], enrolled["model"], [known[commitment] for commitment in wanted], wait
        )

    def _signed(self, logged: _Logged) -> protocol.Draws:
        def with_receipt(row: dict[str, Any]) -> protocol.Draw:
            facts = row["client"], row["commitment"], row["position"], row["seed"]
            receipt = envelopes.encode(protocol.RECEIPT, protocol.receipt(logged.owner, logged.model, *facts))
            signature = self._keys.signing.sign(receipt).hex()
            return protocol.Draw(position=row["position"], seed=row["seed"].hex(), receipt=signature)

        return protocol.Draws(draws=list(map(with_receipt, logged.rows)), wait=logged.wait)

    def page(self, token: str, start: int) -> protocol.LogPage:
        """What an owner compares its own store with. It holds commitments, and none of their draws."""
        with self._database.snapshot() as db:
            enrolled = db.execute(sa.select(enrolments).filter_by(token_digest=_digest(token))).first()
            if enrolled is None:
                raise _UNKNOWN_TOKEN()
            later = sa.select(draws).where(draws.c.enrolment == enrolled.id, draws.c.position >= start)
            rows = db.execute(later.order_by(draws.c.position).limit(limits.DRAWS_PER_PAGE))
            logged = [
                protocol.Logged(client=row.client.hex(), commitment=row.commitment.hex()) for row in rows
            ]
        return protocol.LogPage(length=enrolled.draws, draws=logged)

    def pooled_log(self, owner: str, model: bytes) -> np.ndarray:
        return pooled_log(self._database, owner, model)

    def draw_times(self, owner: str, model: bytes) -> np.ndarray:
        """0 for a draw from before times were kept."""
        with self._database.read() as db:
            return np.array(
                [when or 0 for when in db.scalars(_in_log(owner, model, draws.c.drawn_at))], float
            )

    def first_mark_at(self, owner: str) -> float | None:
        """For any of the owner's models. 0 for a draw from before times were kept."""
        earliest = sa.select(sa.func.min(sa.func.coalesce(draws.c.drawn_at, 0)))
        of_owner = earliest.join_from(draws, enrolments, enrolments.c.id == draws.c.enrolment)
        is_table = draws.c.client.between(TABLE_LOG, TABLE_LOG + b"\xff" * 8)
        with self._database.read() as db:
            return db.scalar(of_owner.where(enrolments.c.owner == owner, ~is_table))

    def count_hearing(self, owner: str, model: bytes, names: Sequence[bytes]) -> np.ndarray:
        """For each log: its number (0 if it is not the witness's), and its hearings with this one."""
        own, counts = {"owner": owner, "model": model}, dict[bytes, int]()
        with self._database.write() as db:
            enrolment = db.scalar(sa.select(enrolments.c.id).where(enrolment_of(owner, model)))
            numbers = dict(
                db.execute(sa.select(logs.c.name, logs.c.number).where(logs.c.enrolment == enrolment)).all()
            )
            for part in chunks(sorted(names)):
                db.execute(
                    self._database.insert_new(hearings), [own | {"name": name, "count": 0} for name in part]
                )
                heard = hearings.update().filter_by(**own).where(hearings.c.name.in_(part))
                heard = heard.values(count=hearings.c["count"] + 1).returning(
                    hearings.c.name, hearings.c["count"]
                )
                counts.update(db.execute(heard).all())
            if self._budget:
                added = sum(count == 1 for count in counts.values())
                self._budget.spend(db.connection.cursor(), owner, size=ROW_BYTES * added, on_trust=True)
        return np.array([(numbers.get(name, 0), counts[name]) for name in names], np.int64)


def pooled_log(database: Database, owner: str, model: bytes) -> np.ndarray:
    query = _in_log(owner, model, draws.c.client, draws.c.commitment, draws.c.seed)
    with database.read() as db:
        rows = db.execute(query.execution_options(yield_per=10_000))
        return np.frombuffer(b"".join(b"".join(map(b"".join, part)) for part in rows.partitions()), LOGGED)


def enrolment_of(owner: str, model: bytes) -> sa.ColumnElement[bool]:
    return (enrolments.c.owner == owner) & (enrolments.c.model == model)


def _in_log(owner: str, model: bytes, *columns: sa.Column) -> sa.Select:
    joined = sa.select(*columns).join(enrolments, enrolments.c.id == draws.c.enrolment)
    return joined.where(enrolment_of(owner, model)).order_by(draws.c.position)


def _digest(token: str) -> bytes:
    return sha256(token.encode()).digest()
