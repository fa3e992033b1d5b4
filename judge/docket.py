"""Cases, from filing to erasure.

A runner holds a case by a lease that it keeps renewing. Only the holder of the current lease can
store a verdict, and only if there is none, so every case ends in exactly one.
"""

import secrets
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa

from dawn import limits, protocol, sealing, verdict
from dawn.envelopes import Envelope
from dawn.errors import InvalidInput, NotFound, Throttled
from dawn.service.database import Database
from dawn.verdict import Verdict
from judge.budget import CASE_BYTES, CHECKPOINT_GAS, OVERTURNING_GAS, VERDICT_GAS, Budget
from judge.schema import cases, sealed

LEASE_SECONDS = 6.0
PART_BYTES = 8 * limits.MIB
_OPEN = cases.c.decided.is_(None)
_NOT_OPEN = partial(NotFound, "no demonstrated claim with that id is open to contest")


class Docket:
    def __init__(self, database: Database, hourly_cases: int, budget: Budget | None = None) -> None:
        """Without a `budget`, nothing is charged."""
        self._database, self._hourly, self._budget = database, hourly_cases, budget

    def admits(self, case: str, party: str, digest: bytes, contests: str | None) -> bool:
        """Whether the case is new and may be filed. Filing the same one again changes nothing."""
        with self._database.read() as db:
            return self._admits(db, case, party, digest, contests)

    def require_funds(self, party: str, contests: str | None, size: int) -> None:
        """Before a filing is read. It takes nothing yet."""
        with self._database.write(durable=False) as db:
            self._charge(db, party, contests, size)
            db.rollback()

    def file(
        self,
        case: str,
        party: str,
        model: bytes,
        digest: bytes,
        contests: str | None,
        parts: Iterable[bytes],
        size: int,
        retest: bool = False,
    ) -> None:
        row: dict[str, Any] = {"id": case, "party": party, "model": model, "digest": digest}
        row |= {"contests": contests, "retest": retest, "filed": time.time()}
        row |= {"free_at": 0, "deaths": 0, "note": "", "anchored": False}
        with self._database.write() as db:
            self._database.take_turns(db)
            if self._admits(db, case, party, digest, contests):
                earlier = sa.select(sa.func.count()).where(cases.c.contests == contests, cases.c.retest)
                if retest and db.execute(earlier).scalar_one() >= limits.RETESTS:
                    raise InvalidInput(
                        f"a verdict may have {limits.RETESTS} retests, and this one has had them"
                    )
                self._charge(db, party, contests, size)
                db.execute(cases.insert(), row)
                _store(db, case, sealing.FILING, parts)

    def view(self, case: str, party: str) -> protocol.CaseState:
        """For its filer, and for whoever has contested it or is contested by it."""
        with self._database.read() as db:
            row = db.execute(sa.select(cases).where(cases.c.id == case)).first()
            related = (cases.c.id == (row.contests if row else None)) | (cases.c.contests == case)
            if row is None or party not in (row.party, *db.scalars(sa.select(cases.c.party).where(related))):
                raise NotFound("you are party to no such case")
        hearing = row.lease is not None and row.free_at > time.time()
        return protocol.CaseState(
            case=case,
            state="decided" if row.verdict else "hearing" if hearing else "waiting",
            note=row.note,
            verdict=Envelope.parse(row.verdict, "the verdict") if row.verdict else None,
            anchored=row.anchored,
            contest_until=row.window_end and int(row.window_end),
        )

    def take(
        self, passed_over: Sequence[str] = (), claims: bool = True, held: Sequence[str] = ()
    ) -> sa.Row | None:
        """Lease the open case that has waited longest. Claims of `passed_over` parties wait longer.

        The caller is still hearing the `held` cases, even if an outage has let their leases run out.
        """
        wanted = cases.c.party.not_in(passed_over) if claims else sa.false()
        dials_nobody = cases.c.contests.is_not(None) & cases.c.retest.is_not(True)
        free = _OPEN & (cases.c.free_at <= time.time()) & (dials_nobody | wanted) & cases.c.id.not_in(held)
        with self._database.read() as db:
            case = db.scalar(sa.select(cases.c.id).where(free).order_by(cases.c.filed).limit(1))
        if case is None:
            return None
        lease = {"lease": secrets.token_hex(16), "free_at": time.time() + LEASE_SECONDS}
        with self._database.write() as db:
            return db.execute(cases.update().where(free, cases.c.id == case).returning(cases), lease).first()

    def renew(self, held: sa.Row) -> bool:
        with self._database.write(durable=False) as db:
            return self._change(db, held, free_at=time.time() + LEASE_SECONDS)

    def release(self, held: sa.Row, note: str, pause: float, died: bool = False) -> None:
        with self._database.write() as db:
            self._change(
                db, held, lease=None, free_at=time.time() + pause, note=note, deaths=held.deaths + died
            )

    def decide(self, held: sa.Row, signed: Envelope, kept: dict[str, bytes], keep_until: int | None) -> None:
        """Store the verdict, and what is `kept` for a contest or a recount. The filing has done its work."""
        values: dict[str, Any] = {
            "verdict": signed.to_bytes(),
            "decided": time.time(),
            "note": "",
            "keep_until": keep_until,
        }
        values["notice_due"] = 0 if keep_until else None
        with self._database.write() as db:
            if self._change(db, held, **values):
                db.execute(sealed.delete().where(sealed.c.case_id == held.id))
                for kind, content in kept.items():
                    parts = (content[at : at + PART_BYTES] for at in range(0, len(content), PART_BYTES))
                    _store(db, held.id, kind, parts)
                if self._budget:
                    size = len(values["verdict"]) + sum(map(len, kept.values()))
                    self._budget.spend(db.connection.cursor(), held.party, size=size, on_trust=True)
        self._database.forget_deleted()

    def read_sealed(self, case: str, kind: str) -> bytes:
        query = sa.select(sealed.c.content).filter_by(case_id=case, kind=kind).order_by(sealed.c.part)
        with self._database.read() as db:
            return b"".join(db.scalars(query))

    def answers(self, case: str, party: str) -> bytes:
        """Of a hearing, for its claimant, to whose key they are sealed."""
        row = self.find(case)
        if row is None or row.party != party or not (content := self.read_sealed(case, sealing.ANSWERS)):
            raise NotFound(
                f"no answers of yours are kept for that case; they go after {limits.ANSWERS_DAYS} days"
            )
        return content

    def find(self, case: str) -> sa.Row | None:
        with self._database.read() as db:
            return db.execute(sa.select(cases).where(cases.c.id == case)).first()

    def open_to_contest(self, case: str) -> sa.Row:
        if (row := self.find(case)) is None or (row.keep_until or 0) < time.time():
            raise _NOT_OPEN()
        return row

    def name_accused(self, case: str, address: str) -> None:
        with self._database.write() as db:
            db.execute(cases.update().where(cases.c.id == case), {"accused": address.lower()})

    def get(self, case: str) -> sa.Row:
        with self._database.read() as db:
            return db.execute(sa.select(cases).where(cases.c.id == case)).one()

    def verdict(self, case: str, key: str) -> tuple[Verdict, bytes]:
        """A decided case's verdict, and its digest."""
        with self._database.read() as db:
            stored = db.scalar(sa.select(cases.c.verdict).where(cases.c.id == case))
        if stored is None:
            raise NotFound("no case with that id has been decided")
        return verdict.verify(Envelope.parse(stored, "a stored verdict"), key)

    def listed(self, most: int) -> list[sa.Row]:
        with self._database.read() as db:
            return list(db.execute(sa.select(cases).order_by(cases.c.filed.desc()).limit(most)))

    def take_due_notices(self) -> list[str]:
        """Each comes due again after as long as has passed since its verdict, and at least daily."""
        now = time.time()
        due = sa.select(cases.c.id, cases.c.decided).where(
            cases.c.notice_due <= now, cases.c.keep_until > now
        )
        with self._database.read() as db:
            found = db.execute(due).all()
        taken = []
        for case, decided in found:
            again = {"notice_due": now + min(max(now - decided, 30), 86_400)}
            with self._database.write() as db:
                if db.execute(
                    cases.update().where(cases.c.id == case, cases.c.notice_due <= now), again
                ).rowcount:
                    taken.append(case)
        return taken

    def end_notices(self, case: str) -> None:
        with self._database.write() as db:
            db.execute(cases.update().where(cases.c.id == case), {"notice_due": None})

    def shorten_window(self, case: str, end: float) -> int:
        """The end of the window to contest, which never moves later."""
        own = cases.c.id == case
        with self._database.write() as db:
            until = db.scalar(sa.select(cases.c.keep_until).where(own).with_for_update()) or 0
            if until < time.time():
                raise _NOT_OPEN()
            end = min(until, end)
            db.execute(cases.update().where(own), {"keep_until": end, "window_end": end, "notice_due": None})
        return int(end)

    def contests_of(self, case: str) -> list[Envelope]:
        """The verdicts of its contests and retests, oldest first."""
        decided = sa.select(cases.c.verdict).where(cases.c.contests == case, ~_OPEN)
        with self._database.read() as db:
            found = db.scalars(decided.order_by(cases.c.decided)).all()
        return [Envelope.parse(stored, "a stored verdict") for stored in found]

    def filed_about(self, case: str, party: str) -> list[sa.Row]:
        """One party's contests and retests of it that have been decided."""
        with self._database.read() as db:
            return list(db.execute(sa.select(cases).filter_by(contests=case, party=party).where(~_OPEN)))

    def to_anchor(self, decided_since: float) -> list[sa.Row]:
        """Verdicts that are not on the board, and recent ones, which a reorganisation could remove."""
        wanted = ~_OPEN & (~cases.c.anchored | (cases.c.decided >= decided_since))
        with self._database.read() as db:
            return list(db.execute(sa.select(cases).where(wanted).order_by(cases.c.decided)))

    def mark_anchored(self, anchored: Sequence[str]) -> None:
        if anchored:
            with self._database.write() as db:
                db.execute(cases.update().where(cases.c.id.in_(anchored)), {"anchored": True})

    def erase_expired(self) -> None:
        contested = sa.select(cases.c.contests).where(_OPEN, cases.c.contests.is_not(None))
        with self._database.write(durable=False) as db:
            self._database.take_turns(db)
            expired = sa.select(cases.c.id).where(cases.c.keep_until < time.time())
            ended = set(db.scalars(expired)) - set(db.scalars(contested))
            for case in ended:
                db.execute(sealed.delete().where(sealed.c.case_id == case))
                db.execute(cases.update().where(cases.c.id == case), {"keep_until": None})
            is_old = cases.c.decided < time.time() - limits.ANSWERS_DAYS * 86_400
            of_old_case = sa.exists().where(cases.c.id == sealed.c.case_id, is_old)
            db.execute(sealed.delete().where(sealed.c.kind == sealing.ANSWERS, of_old_case))
        if ended:
            self._database.forget_deleted()

    def _charge(self, db: sa.Connection, party: str, contests: str | None, size: int) -> None:
        gas = VERDICT_GAS + (0 if contests else CHECKPOINT_GAS + OVERTURNING_GAS)
        if self._budget:
            self._budget.spend(db.connection.cursor(), party, gas, CASE_BYTES + size)

    def _admits(self, db: sa.Connection, case: str, party: str, digest: bytes, contests: str | None) -> bool:
        now = time.time()
        if known := db.execute(sa.select(cases.c.party, cases.c.digest).where(cases.c.id == case)).first():
            if tuple(known) != (party, digest):
                raise InvalidInput("another case has this id")
            return False
        if contests and (db.scalar(sa.select(cases.c.keep_until).where(cases.c.id == contests)) or 0) < now:
            raise _NOT_OPEN()
        recent = db.scalars(
            sa.select(cases.c.filed).where(cases.c.party == party, cases.c.filed > now - 3600)
        ).all()
        if len(recent) >= self._hourly:
            raise Throttled(f"an address may file {self._hourly} cases an hour", min(recent) + 3600 - now)
        # Contests have a queue of their own, so that claims cannot crowd them out of their window.
        queue = cases.c.contests.is_not(None) if contests else cases.c.contests.is_(None)
        if db.execute(sa.select(sa.func.count()).where(_OPEN, queue)).scalar_one() >= limits.OPEN_CASES:
            raise Throttled(f"the judge has {limits.OPEN_CASES} open cases of this kind", 60)
        return True

    @staticmethod
    def _change(db: sa.Connection, held: sa.Row, **values: Any) -> bool:
        ours = cases.update().where(cases.c.id == held.id, cases.c.lease == held.lease, _OPEN)
        return db.execute(ours.values(values)).rowcount == 1


def _store(db: sa.Connection, case: str, kind: str, parts: Iterable[bytes]) -> None:
    for number, content in enumerate(parts):
        db.execute(sealed.insert(), {"case_id": case, "kind": kind, "part": number, "content": content})
