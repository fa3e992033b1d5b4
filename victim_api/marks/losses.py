"""Draws that the witness made and this store lacks, as after restoring an old backup.

Each is a gap that counts against a claim, until its input is sent again: the same input then makes the
same record, and so gets its old draw and its old mark.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import sqlalchemy as sa

from dawn.schemes.court import TABLE_LOG
from dawn.schemes.marks.records import commit_trigger
from dawn.service.database import Database
from victim_api import clients
from victim_api.marks.draws import WitnessLink
from victim_api.registry import Registration
from victim_api.schema import triggers

_CLIENTS_TRIED = 64  # for each new trigger, while the store is locked


@dataclass(frozen=True)
class Lost:
    commitments: set[bytes] = field(default_factory=set)
    clients: list[str] = field(default_factory=list)  # those that the store still knows
    has_table: bool = False  # the witness has drawn a tint's table for this version

    def first_recipient(self, registration: Registration, record_for: Callable[[str], bytes]) -> str | None:
        """The client in whose log this input already has a draw, whoever is asking now."""
        owner, model = registration.stored.owner, registration.commitment
        tried = self.clients[:_CLIENTS_TRIED]
        return next(
            (c for c in tried if commit_trigger(owner, model, record_for(c)) in self.commitments), None
        )


def warning(count: int) -> str:
    return (
        f"the witness has {count} draws that this gateway's database lacks, and each counts against a claim: "
        "restore a newer backup, or send the lost requests through the gateway again"
    )


def find(database: Database, registration: Registration, witness: WitnessLink) -> Lost:
    """The witness is read first. A trigger is stored before it is drawn, so one in flight is never lost."""
    own = triggers.c.model == registration.commitment
    length = witness.log_length()
    with database.read() as db:
        held = set(db.scalars(sa.select(triggers.c.position).where(own, triggers.c.position.is_not(None))))
    absent = [position for position in range(length) if position not in held]
    if not absent:
        return Lost()
    logged = witness.log(absent[0], absent[-1] + 1)
    lacking = [logged[at - absent[0]] for at in absent]
    wanted = {draw.commitment: draw.client for draw in lacking if not draw.client.startswith(TABLE_LOG.hex())}
    unsettled = own & (triggers.c.position.is_(None) | triggers.c.position.between(absent[0], absent[-1]))
    with database.read() as db:
        for record in db.scalars(sa.select(triggers.c.record).where(unsettled)):
            wanted.pop(commit_trigger(registration.stored.owner, registration.commitment, record).hex(), None)
    pseudonyms = set(wanted.values())
    names = [name for name in clients.listed(database) if registration.pseudonym(name).hex() in pseudonyms]
    has_table = any(draw.client.startswith(TABLE_LOG.hex()) for draw in lacking)
    return Lost(set(map(bytes.fromhex, wanted)), names, has_table)
