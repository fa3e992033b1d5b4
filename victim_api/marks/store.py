"""Decide which rows are triggers, and remember the decision before any answer leaves.

The first input of a neighbourhood decides for all later ones. All replicas decide under one lock, so
they agree; requests that wait for it are decided together, so they share its cost.
"""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import bindparam

from dawn import limits
from dawn.schemes.marks import marking, nearby
from dawn.service.database import Database, fetch
from victim_api.marks.memo import Entry, Memo, sketches_of
from victim_api.marks.trigger import VOID, Outcome, Trigger
from victim_api.registry import Registration
from victim_api.schema import recipients, series, triggers

_SKETCHED_AT_ONCE = 1 << 18  # input values
_LOADED_AT_ONCE = 50_000
_WAS_PENDING = triggers.c.state == sa.literal_column("'pending'")
_SETTLE = (
    triggers.update()
    .where(triggers.c.series == bindparam("id"), triggers.c.number == bindparam("n"))
    .values(
        state=sa.case((_WAS_PENDING, bindparam("new_state")), else_=triggers.c.state),
        ranking=sa.case(
            (_WAS_PENDING, bindparam("new_ranking", type_=sa.LargeBinary)), else_=triggers.c.ranking
        ),
        **{
            name: sa.func.coalesce(triggers.c[name], bindparam(f"new_{name}", type_=triggers.c[name].type))
            for name in ("seed", "position", "receipt")
        },
    )
    .returning(triggers.c.state, triggers.c.ranking)
)


@dataclass
class Job:
    """One request. From a selected row and a number, `create` gives a trigger, or None to mark nothing."""

    client: str
    rows: np.ndarray
    create: Callable[[int, int], Trigger | None]
    hashes: list[bytes]
    selected: list[int]
    found: dict[int, Trigger] = field(default_factory=dict)
    error: BaseException | None = None
    done: bool = False


class Store:
    def __init__(
        self,
        database: Database,
        registration: Registration,
        rate: float,
        memo_rows: int = limits.MEMO_ROWS,
        dry: bool = False,
    ) -> None:
        """A `dry` store remembers no input, so each is decided afresh once marking begins."""
        self._database, self._rate, self._dry = database, rate, dry
        self._memo = Memo(database, registration.series, memo_rows)
        self._key, self._id, self._input = registration.key, registration.series, registration.card.input_kind
        self._mapping, self._index = registration.mapping(), nearby.Index()
        self._queue, self._leading = deque[Job](), threading.Lock()

        sql, own = database.sql, bindparam("series", type_=sa.BigInteger)
        advanced = series.update().filter_by(id=own).values(rows=series.c.rows + bindparam("more"))
        self._lock = sql(advanced.returning(series.c.triggers, series.c.rows))
        self._count = sql(series.update().filter_by(id=own), "triggers")
        self._add = sql(triggers.insert())
        self._settling = sql(_SETTLE, "state")
        self._receive = sql(database.insert_new(recipients))
        self._numbered = sql(sa.select(triggers).filter_by(series=own, number=bindparam("number")))
        self._hashed = sql(sa.select(triggers).filter_by(series=own, hash=bindparam("hash")))
        newer = triggers.c.number.between(bindparam("first"), bindparam("last"))
        self._sketches = sql(
            sa.select(triggers.c.sketch).filter_by(series=own).where(newer).order_by(triggers.c.number)
        )
        with database.write() as db:
            db.execute(database.insert_new(series), {"id": self._id, "triggers": 0})
        with database.read() as db:
            count = db.execute(sa.select(series.c.triggers).filter_by(id=self._id)).scalar_one()
            self._catch_up(db.connection.cursor(), count)

    def selects_any(self, rows: np.ndarray) -> bool:
        return any(
            marking.is_selected(digest, self._rate) for digest in self._mapping.hashes(self._key, rows)
        )

    def submit(self, client: str, rows: np.ndarray, create: Callable[[int, int], Trigger | None]) -> Job:
        hashes = self._mapping.hashes(self._key, rows)
        job = Job(
            client,
            rows,
            create,
            hashes,
            [at for at, digest in enumerate(hashes) if marking.is_selected(digest, self._rate)],
        )
        self._queue.append(job)
        return job

    def decide(self, job: Job) -> None:
        """Fill `job.found`. If no round has taken the job yet, lead one for all that are waiting."""
        if not job.done:
            with self._leading:
                if not job.done:
                    self._lead([self._queue.popleft() for _ in range(len(self._queue))])
        if job.error:
            raise job.error

    def check(self) -> None:
        """Take the lock and write, as a round does."""
        with self._database.direct(durable=False) as db:
            db.execute(self._lock, {"series": self._id, "more": 0}).fetchone()

    def settle(self, outcomes: dict[int, Outcome]) -> dict[int, Outcome]:
        """By number. A trigger leaves `pending` once, so this returns what whoever came first decided."""
        settled = {}
        # The record and its draw are both on disk, so after a power cut they give the same class again.
        with self._database.direct(durable=False) as db:
            for number, outcome in outcomes.items():
                values = {f"new_{name}": value for name, value in outcome.columns().items()}
                (row,) = fetch(db, self._settling, values | {"id": self._id, "n": number})
                settled[number] = Outcome(row["state"], ranking=row["ranking"])
        return settled

    def _lead(self, jobs: list[Job]) -> None:
        error = None
        try:
            self._round(jobs)
        except BaseException as caught:
            error = caught
        for job in jobs:
            job.error, job.done = error, True

    def _round(self, jobs: list[Job]) -> None:
        hashes: list[bytes] = []
        selected: set[int] = set()
        for job in jobs:
            selected.update(len(hashes) + row for row in job.selected)
            hashes += job.hashes
        rows = np.concatenate([job.rows for job in jobs])
        size = max(1, _SKETCHED_AT_ONCE // rows[0].size)
        parts = (slice(at, at + size) for at in range(0, len(rows), size))
        sketches = np.concatenate([self._mapping.sketches(rows[part], hashes[part]) for part in parts])
        own = sketches[:, 0]
        entries = list(
            zip(
                nearby.cells(own).tolist(),
                (digest[:16] for digest in hashes),
                map(np.ndarray.tobytes, own),
                strict=True,
            )
        )
        near = self._index.near(sketches)
        with self._database.direct(durable=bool(selected)) as db:
            count, clock = db.execute(self._lock, {"series": self._id, "more": len(rows)}).fetchone()
            if count > self._index.size:
                self._catch_up(db, count)
                near = self._index.near(sketches)

            def remember(plain: list[Entry]) -> None:
                self._memo.add(db, [] if self._dry else plain, clock)

            if near or selected:
                self._one_by_one(db, jobs, sketches, entries, selected, near, remember)
            else:
                remember(entries)
            self._memo.sweep(db, clock - len(rows), clock)

    def _one_by_one(
        self,
        db: Any,
        jobs: list[Job],
        sketches: np.ndarray,
        entries: list[Entry],
        selected: set[int],
        near: dict[int, list[int]],
        remember: Callable[[list[Entry]], None],
    ) -> None:
        count, places = self._index.size, [(job, row) for job in jobs for row in range(len(job.rows))]
        plain: list[Entry] = []
        for at, (job, row) in enumerate(places):
            entry, trigger = entries[at], None
            if at in selected or at in near:
                remember(plain)
                plain = []
                if self._memo.holds(db, entry):
                    plain.append(entry)
                    continue
                trigger = self._first_copy(db, job.rows[row], near.get(at, []))
            if trigger is None and at in selected:
                # In a crowded cell the index can miss even a trigger's own input.
                own = {"series": self._id, "hash": entry[1]}
                trigger = next(
                    (Trigger.of(t) for t in fetch(db, self._hashed, own) if t["state"] not in VOID), None
                )
                # Beside an unmarked input there is none, or a stream of near copies would soon make one.
                if (
                    trigger is None
                    and not self._memo.has_neighbour(db, sketches[at])
                    and (trigger := job.create(row, count))
                ):
                    db.execute(self._add, trigger.columns() | own | {"sketch": entry[2], "made": time.time()})
                    if at + 1 < len(sketches):
                        newest = nearby.Index(filter_bits=12)
                        newest.add(sketches[at, :1])
                        for later in newest.near(sketches[at + 1 :]):
                            near.setdefault(at + 1 + later, []).append(count)
                    count += 1
            if trigger is None:
                plain.append(entry)
            else:
                job.found[row] = trigger
                if trigger.client != job.client and trigger.outcome.state != "withheld":
                    db.execute(
                        self._receive, {"series": self._id, "number": trigger.number, "client": job.client}
                    )
        remember(plain)
        if count > self._index.size:
            db.execute(self._count, {"series": self._id, "triggers": count})

    def _first_copy(self, db: Any, row: np.ndarray, numbers: list[int]) -> Trigger | None:
        for number in numbers:
            trigger = Trigger.of(*fetch(db, self._numbered, {"series": self._id, "number": number}))
            if trigger.outcome.state not in VOID and self._mapping.confirms(
                row, self._input.from_bytes(trigger.input)
            ):
                return trigger
        return None

    def _catch_up(self, db: Any, count: int) -> None:
        for first in range(self._index.size, count, _LOADED_AT_ONCE):
            last = min(first + _LOADED_AT_ONCE, count) - 1
            self._index.add(
                sketches_of(db.execute(self._sketches, {"series": self._id, "first": first, "last": last}))
            )
