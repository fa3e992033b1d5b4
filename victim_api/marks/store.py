"""Decide which rows are triggers, and remember the decision before any answer leaves.

The first input of a neighbourhood decides for all later ones. All replicas decide under one lock, so
they agree; requests that wait for it are decided together, so they share its cost.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import bindparam

from dawn import marking, nearby
from dawn.mapping import FEATURES
from dawn.service.database import Database, Prepared
from victim_api.registry import Registration
from victim_api.schema import series, triggers, unmarked

_DESCRIBED_AT_ONCE = 1 << 18  # input values
_NEIGHBOURS = 4096  # remembered sketches that a selected input is compared with
_OF_SERIES = triggers.c.series == bindparam("id")
_TRIGGER = sa.select(triggers).where(_OF_SERIES, triggers.c.number == bindparam("n"))
_TWIN = sa.select(triggers).where(
    _OF_SERIES, triggers.c.hash == bindparam("h"), triggers.c.state != "refused"
)
_NEAR = (
    sa.select(unmarked.c.sketch)
    .where(unmarked.c.series == bindparam("id"), unmarked.c.cell.in_(bindparam("cells", expanding=True)))
    .limit(_NEIGHBOURS)
)

Trigger = dict[str, Any]  # a row of `triggers`


@dataclass
class Job:
    """One request. `create` gives the new trigger for a selected row, or None to leave it unmarked."""

    rows: np.ndarray
    create: Callable[[int], Trigger | None]
    found: dict[int, Trigger] = field(default_factory=dict)
    delay: float = 0.0  # what triggers added to its round
    error: BaseException | None = None
    done: bool = False
    wake: threading.Lock = field(default_factory=threading.Lock)


class Store:
    def __init__(self, database: Database, registration: Registration, rate: float) -> None:
        self._database, self._rate = database, rate
        self._key, self._id, self._input = registration.key, registration.series, registration.card.input
        self._mapping, self._index = registration.mapping(), nearby.Index()
        self._queue: list[Job] = []
        self._guard, self._led = threading.Lock(), False

        own = series.c.id == bindparam("series")
        self._lock = Prepared(database, sa.select(series.c.triggers).where(own).with_for_update())
        self._count = Prepared(database, series.update().where(own).values(triggers=bindparam("count")))
        self._add = Prepared(database, triggers.insert())
        self._remember = Prepared(database, database.insert_new(unmarked))
        same = [unmarked.c[name] == bindparam(name) for name in ("series", "cell", "hash")]
        self._recall = Prepared(database, sa.select(unmarked.c.cell).where(*same))
        with database.write() as db:
            db.execute(database.insert_new(series), {"id": self._id, "triggers": 0})
        with database.read() as db:
            self._catch_up(db)

    def decide(self, job: Job) -> None:
        """Fill `job.found`. Whoever finds no round under way leads one for all who wait."""
        job.wake.acquire()
        with self._guard:
            self._queue.append(job)
            leads, self._led = not self._led, True
        if not leads:
            job.wake.acquire()
        if not job.done:
            self._lead()
        if job.error:
            raise job.error

    def _lead(self) -> None:
        with self._guard:
            jobs, self._queue = self._queue, []
        try:
            self._round(jobs)
        except BaseException as error:
            for job in jobs:
                job.error = job.error or error
        with self._guard:
            self._led = bool(self._queue)
            if self._queue:
                self._queue[0].wake.release()
        for job in jobs:
            job.done = True
        for job in jobs[1:]:
            job.wake.release()

    def _round(self, jobs: list[Job]) -> None:
        rows = jobs[0].rows if len(jobs) == 1 else np.concatenate([job.rows for job in jobs])
        size = max(1, _DESCRIBED_AT_ONCE // rows[0].size)
        parts = [self._mapping.describe(self._key, rows[at : at + size]) for at in range(0, len(rows), size)]
        hashes = [hashed for part in parts for hashed in part[0]]
        sketches = parts[0][1] if len(parts) == 1 else np.concatenate([part[1] for part in parts])
        memos = [
            {"series": self._id, "cell": cell, "hash": hashed[:16], "sketch": sketch.tobytes()}
            for cell, hashed, sketch in zip(
                nearby.cells(sketches[:, 0]).tolist(), hashes, sketches[:, 0], strict=True
            )
        ]
        selected = {at for at, hashed in enumerate(hashes) if marking.is_selected(hashed, self._rate)}
        near, known = self._index.near(sketches), self._index.size
        with self._database.write(durable=bool(selected)) as db:
            if self._lock.run(db, {"series": self._id}).fetchone()[0] > known:
                self._catch_up(db)
                near = self._index.near(sketches)
            if not (near or selected):
                self._remember.run_many(db, memos)
                return
            started = perf_counter()
            self._one_by_one(db, jobs, sketches, memos, selected, near)
        for job in jobs:
            job.delay = perf_counter() - started

    def _one_by_one(
        self,
        db: sa.Connection,
        jobs: list[Job],
        sketches: np.ndarray,
        memos: list[dict[str, Any]],
        selected: set[int],
        near: dict[int, list[int]],
    ) -> None:
        count, places = self._index.size, [(job, row) for job in jobs for row in range(len(job.rows))]
        plain: list[dict[str, Any]] = []
        for at, (job, row) in enumerate(places):
            memo, trigger = memos[at], None
            if at in selected or at in near:
                self._remember.run_many(db, plain)
                plain = []
                if self._recall.run(db, memo).fetchone():
                    continue
                trigger = self._first_copy(db, job.rows[row], near.get(at, []))
            if trigger is None and at in selected:
                # In a crowded cell the index can miss even a trigger's own input.
                twin = db.execute(_TWIN, {"id": self._id, "h": memo["hash"]}).first()
                trigger = twin._asdict() if twin else None
                if (
                    trigger is None
                    and not self._beside_unmarked(db, sketches[at])
                    and (made := job.create(row))
                ):
                    trigger = made | {"series": self._id, "number": count, "input": job.rows[row].tobytes()}
                    trigger |= {"hash": memo["hash"], "sketch": memo["sketch"]}
                    self._add.run(db, trigger)
                    if at + 1 < len(sketches):
                        newest = nearby.Index(filter_bits=12)
                        newest.add(sketches[at, :1])
                        for later in newest.near(sketches[at + 1 :]):
                            near.setdefault(at + 1 + later, []).append(count)
                    count += 1
            if trigger is None:
                plain.append(memo)
            else:
                job.found[row] = trigger
        self._remember.run_many(db, plain)
        if count > self._index.size:
            self._count.run(db, {"series": self._id, "count": count})

    def _first_copy(self, db: sa.Connection, row: np.ndarray, numbers: list[int]) -> Trigger | None:
        for number in numbers:
            trigger = db.execute(_TRIGGER, {"id": self._id, "n": number}).one()
            stored = np.frombuffer(trigger.input, self._input.datatype).reshape(self._input.shape)
            if trigger.state != "refused" and self._mapping.confirms(row, stored):
                return trigger._asdict()
        return None

    def _beside_unmarked(self, db: sa.Connection, views: np.ndarray) -> bool:
        """Otherwise a stream of near copies would soon make a trigger, and be marked from then on."""
        cells = np.unique(nearby.covering_cells(views)[0]).tolist()
        found = b"".join(db.scalars(_NEAR, {"id": self._id, "cells": cells}).all())
        return nearby.any_close(np.frombuffer(found, np.int16).reshape(-1, FEATURES), views)

    def _catch_up(self, db: sa.Connection) -> None:
        query = sa.select(triggers.c.sketch).where(triggers.c.series == self._id).order_by(triggers.c.number)
        while part := db.scalars(query.where(triggers.c.number >= self._index.size).limit(50_000)).all():
            self._index.add(np.frombuffer(b"".join(part), np.int16).reshape(-1, FEATURES))
            if len(part) < 50_000:
                return
