"""Erase triggers, which are clients' inputs, and say first what that costs a claim.

An erased trigger keeps only its number and its place in the witness's log. The witness still holds its
commitment, so a hearing counts it as a lost bet: erasing cannot be used to drop unlucky triggers.
"""

import time
from collections import defaultdict

import numpy as np
import sqlalchemy as sa

from dawn import charges, limits
from dawn.errors import NotFound
from dawn.inputs.mapping import FEATURES
from dawn.messages import Message
from dawn.schemes.marks import betting, marking, planning
from dawn.service.database import Database
from dawn.service.home import Home
from victim_api import clients, registry, schema
from victim_api.registry import Registration
from victim_api.schema import UNKNOWN_CLIENT, commits, recipients, triggers

_ERASED = {
    **dict.fromkeys(("hash", "record", "input"), b""),
    **dict.fromkeys(("seed", "receipt", "ranking")),
    "state": "erased",
    "sketch": np.full(FEATURES, 32767, np.int16).tobytes(),  # further out than any input's
}
_SETTLING_SECONDS = 1.5  # in which the workers write what they hold of a client that was just refused
_KEPT = triggers.c.state != "erased"


class ErasureCost(Message):
    """To one log. The bits are those of a label-only copy that keeps every other mark."""

    model: str
    version: int
    log: str | None  # a client, or None for the pooled log
    erased: int
    left: int
    bits_before: float
    bits_after: float
    bits_needed: float


def of_client(name: str) -> sa.ColumnElement[bool]:
    return _KEPT & (triggers.c.client == name)


def older_than(days: float) -> sa.ColumnElement[bool]:
    return _KEPT & (triggers.c.made < time.time() - days * 86_400)


def costs(home: Home, database: Database, chosen: sa.ColumnElement[bool]) -> list[ErasureCost]:
    return [cost for registration in registry.every(home) for cost in _costs(database, registration, chosen)]


def _costs(
    database: Database, registration: Registration, chosen: sa.ColumnElement[bool]
) -> list[ErasureCost]:
    query = sa.select(triggers.c.client, triggers.c.position, _KEPT, chosen).filter_by(
        model=registration.commitment
    )
    query = query.where(triggers.c.state != "refused").order_by(triggers.c.position, triggers.c.number)
    logs = defaultdict[str | None, list[tuple[bool, bool, bool]]](list)
    with database.read() as db:
        for client, position, kept, goes in db.execute(query):
            for name in (client, None) if position is not None else (client,):
                logs[name].append((kept, kept and not goes, position is not None))
    needed, found = charges.THRESHOLD + planning.charged(len(logs)), []
    for name, members in logs.items():
        before, after, witnessed = np.array(members, bool).T
        if erased := int(before.sum() - after.sum()):
            # A self-attested watermark is committed again without them, and has no gaps.
            bits = [_bits(opened[opened | witnessed], registration.card.width) for opened in (before, after)]
            found.append(
                ErasureCost(
                    model=registration.name,
                    version=registration.version,
                    log=name,
                    erased=erased,
                    left=int(after.sum()),
                    bits_before=bits[0],
                    bits_after=bits[1],
                    bits_needed=round(needed, 1),
                )
            )
    return found


def _bits(opened: np.ndarray, classes: int) -> float:
    opened = opened[: limits.LOG_TRIGGERS]
    wins = np.arange(len(opened)) % (4 if classes == 2 else 2) == 0
    paid = np.where(wins, marking.candidate_slots(classes), 1.0) * opened
    return round(float(betting.curve(np.repeat(paid[:, None], betting.BETS, axis=1)).max(initial=0)), 1)


def erase(database: Database, chosen: sa.ColumnElement[bool]) -> int:
    with database.write() as db:
        count = _erase(db, chosen)
    if count:
        database.forget_deleted()
    return count


def require_client(database: Database, name: str) -> None:
    if name not in clients.listed(database):
        raise NotFound(f"there is no client named {name}")


def erase_client(database: Database, name: str) -> int:
    """Its triggers, its keys, its usage and its name. A digest of the name keeps it revoked."""
    clients.revoke(database, name)
    time.sleep(_SETTLING_SECONDS)
    with database.write() as db:
        count = _erase(db, of_client(name))
        db.execute(triggers.update().filter_by(client=name), {"client": UNKNOWN_CLIENT})
        # The marks that it shared stay shared, or a verdict would name the others as their only recipients.
        shared = db.execute(recipients.delete().filter_by(client=name).returning(recipients)).mappings().all()
        if shared:
            db.execute(database.insert_new(recipients), [{**row, "client": UNKNOWN_CLIENT} for row in shared])
        for table in (schema.usage, schema.daily, schema.habits, schema.allowances):
            db.execute(table.delete().filter_by(client=name))
        db.execute(database.insert_new(schema.erased_clients), {"digest": clients.name_digest(name)})
        db.execute(schema.clients.delete().filter_by(name=name))
    database.forget_deleted()
    return count


def _erase(db: sa.Connection, chosen: sa.ColumnElement[bool]) -> int:
    models = list(db.scalars(triggers.update().where(chosen).values(_ERASED).returning(triggers.c.model)))
    db.execute(
        commits.delete().where(commits.c.model.in_(set(models)))
    )  # those batches cannot be built again
    return len(models)
