"""The inputs that were answered unmarked, for as long as they keep coming.

An input is kept until `most` later rows have passed without it. As rows pass, a sweep moves through the
table and deletes what is older, so the table holds at most a quarter more than that.
"""

from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import bindparam

from dawn.inputs.mapping import FEATURES
from dawn.schemes.marks import nearby
from dawn.service.database import Database, chunks
from victim_api.schema import unmarked

Entry = tuple[int, bytes, bytes]  # a cell, a hash and a sketch
_NEIGHBOURS = 4096  # remembered sketches that a selected input is compared with
_STEP = 256  # rows between two steps of the sweep
_CELLS = 1 << 38


class Memo:
    def __init__(self, database: Database, series: int, most: int) -> None:
        self._database, self._series, self._most = database, series, most
        sql, own = database.sql, unmarked.c.series == bindparam("series", type_=sa.BigInteger)
        self._sketches = sql(sa.select(unmarked.c.sketch).where(own))
        one = sa.select(unmarked.c.cell).where(own).filter_by(cell=bindparam("cell"), hash=bindparam("hash"))
        self._recall = sql(one)
        part = unmarked.c.cell.between(bindparam("first"), bindparam("last"))
        self._forget = sql(unmarked.delete().where(own, part, unmarked.c.seen < bindparam("oldest")))

    def add(self, db: Any, entries: list[Entry], clock: int) -> None:
        for part in chunks(list({entry[1]: entry for entry in entries}.values()), 1024):
            db.execute(
                "INSERT INTO unmarked (series, seen, cell, hash, sketch) "
                f"VALUES {self._database.rows_sql(5, len(part))} "
                "ON CONFLICT (series, cell, hash) DO UPDATE SET seen = excluded.seen",
                [value for entry in part for value in (self._series, clock, *entry)],
            )

    def holds(self, db: Any, entry: Entry) -> bool:
        found = db.execute(self._recall, {"series": self._series, "cell": entry[0], "hash": entry[1]})
        return found.fetchone() is not None

    def has_neighbour(self, db: Any, views: np.ndarray) -> bool:
        cells = ",".join(map(str, dict.fromkeys(nearby.covering_cells(views)[0].tolist())))
        db.execute(f"{self._sketches} AND cell IN ({cells}) LIMIT {_NEIGHBOURS}", {"series": self._series})
        return nearby.any_close(sketches_of(db), views)

    def sweep(self, db: Any, before: int, clock: int) -> None:
        """The part of the table that falls to these rows. Every replica thus does its share."""
        parts = max(1, self._most // (4 * _STEP))
        for step in range(before // _STEP, clock // _STEP)[:parts] if clock > self._most else ():
            first, end = (_CELLS * (step % parts + offset) // parts for offset in (0, 1))
            bounds = {"first": first, "last": end - 1, "oldest": clock - self._most}
            db.execute(self._forget, {"series": self._series} | bounds)


def sketches_of(cursor: Any) -> np.ndarray:
    return np.frombuffer(b"".join(sketch for (sketch,) in cursor.fetchall()), np.int16).reshape(-1, FEATURES)
