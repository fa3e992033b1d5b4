"""Counts for the status, kept in memory between writes."""

import atexit
import threading
import time
from collections import Counter
from contextlib import suppress
from datetime import date, timedelta
from typing import Literal, get_args

import sqlalchemy as sa
from sqlalchemy import bindparam

from dawn.errors import DawnError, Unavailable
from dawn.service import processes
from dawn.service.database import Database
from victim_api.schema import daily, usage

Kind = Literal["queries", "unwitnessed", "dry"]


class UsageTally:
    def __init__(self, database: Database, model: bytes) -> None:
        self._database, self._model = database, model
        self._counts: Counter[tuple[str, Kind]] = Counter()
        self._guard = threading.Lock()

    def start(self) -> None:
        processes.every(1, self.write_counts)
        atexit.register(self._stop)

    def _stop(self) -> None:
        with suppress(DawnError):
            self.write_counts()

    def add(self, client: str, kind: Kind, count: int = 1) -> None:
        with self._guard:
            self._counts[client, kind] += count

    def write_counts(self) -> None:
        with self._guard:
            counts, self._counts = self._counts, Counter()
        if not counts:
            return
        clients, kinds = sorted({client for client, _ in counts}), get_args(Kind)
        empty = [{"model": self._model, "client": client} | dict.fromkeys(kinds, 0) for client in clients]
        added = usage.update().where(usage.c.model == self._model, usage.c.client == bindparam("name"))
        added = added.values({kind: usage.c[kind] + bindparam(f"new_{kind}") for kind in kinds})
        try:
            with self._database.write(durable=False) as db:
                db.execute(self._database.insert_new(usage), empty)
                db.execute(
                    added, [{"name": c} | {f"new_{kind}": counts[c, kind] for kind in kinds} for c in clients]
                )
                today = {"day": int(time.time() // 86_400), "model": self._model}
                db.execute(
                    self._database.insert_new(daily), [today | {"client": c, "queries": 0} for c in clients]
                )
                db.execute(
                    daily.update()
                    .filter_by(**today, client=bindparam("name"))
                    .values(queries=daily.c.queries + bindparam("more")),
                    [{"name": c, "more": counts[c, "queries"]} for c in clients],
                )
        except Unavailable:
            with self._guard:
                self._counts += counts
            raise


def by_day(
    database: Database, first: date, last: date, client: str | None
) -> list[tuple[date, bytes, str, int]]:
    """The rows answered on each day, for each model's commitment and each client."""
    epoch = date(1970, 1, 1)
    query = sa.select(daily).where(daily.c.day.between((first - epoch).days, (last - epoch).days))
    query = query if client is None else query.filter_by(client=client)
    with database.read() as db:
        found = db.execute(query.order_by(daily.c.day, daily.c.client))
        return [(epoch + timedelta(row.day), row.model, row.client, row.queries) for row in found]
