"""Clients' limits of rows for each minute and each UTC day, held across all workers and replicas.

A worker takes a hundredth of a limit from the database at a time. So a limit is never passed, and a client
may be refused early by what the other workers hold.
"""

import threading
import time
from dataclasses import dataclass

import sqlalchemy as sa

from dawn.errors import Throttled, TooLarge
from dawn.service.database import Database
from victim_api.schema import allowances

_PERIODS = {60: "minute", 86_400: "day"}


@dataclass
class _Held:
    most: int
    period: int = -1
    left: int = 0
    is_last: bool = False  # the database has no more for this period


class Quotas:
    def __init__(self, database: Database) -> None:
        self._database, self._guard = database, threading.Lock()
        self._held: dict[str, dict[int, _Held]] = {}

    def learn(self, client: str, per_minute: int | None, per_day: int | None) -> None:
        given = {seconds: most for seconds, most in zip(_PERIODS, (per_minute, per_day), strict=True) if most}
        if given != {seconds: allowance.most for seconds, allowance in self._held.get(client, {}).items()}:
            self._held[client] = {seconds: _Held(most) for seconds, most in given.items()}

    def spend(self, client: str, rows: int) -> None:
        if not (own := self._held.get(client)):
            return
        with self._guard:
            for seconds, held in own.items():
                limit = f"this client may send {held.most} rows a {_PERIODS[seconds]}"
                if rows > held.most:
                    raise TooLarge(f"{limit}: send fewer at once")
                period, passed = divmod(time.time(), seconds)
                if held.period != period:
                    held.period, held.left, held.is_last = int(period), 0, False
                if held.left < rows and not held.is_last:
                    self._take(client, seconds, held, max(rows - held.left, held.most // 100))
                if held.left < rows:
                    raise Throttled(limit, seconds - passed)
            for held in own.values():
                held.left -= rows

    def _take(self, client: str, seconds: int, held: _Held, wanted: int) -> None:
        key = {"client": client, "seconds": seconds}
        with self._database.write(durable=False) as db:
            db.execute(self._database.insert_new(allowances), key | {"period": held.period, "taken": 0})
            row = db.execute(sa.select(allowances).filter_by(**key).with_for_update()).one()
            taken = row.taken if row.period >= held.period else 0  # another replica's clock may be ahead
            given = max(0, min(wanted, held.most - taken))
            now = {"period": max(row.period, held.period), "taken": taken + given}
            db.execute(allowances.update().filter_by(**key), now)
        held.left, held.is_last = held.left + given, given < wanted
