"""For each client: could a claim succeed yet?"""

from collections import Counter
from typing import Literal

import sqlalchemy as sa

from dawn.errors import DawnError
from dawn.messages import Message
from dawn.protocol import Notice
from dawn.schemes.marks import planning
from dawn.service.database import Database
from dawn.service.home import Home
from victim_api import accusations, clients, copying, registry, schemes, watermarks
from victim_api.copying import Signal
from victim_api.judge_client import JudgeClient, pinned_threshold
from victim_api.marks import losses
from victim_api.marks.draws import WitnessLink
from victim_api.registry import Registration
from victim_api.schema import recipients, triggers, usage
from victim_api.tint import rehearsal
from victim_api.tint.rehearsal import Rehearsal
from victim_api.witness import SECONDS

Prospect = Literal["unknown", "unlikely", "not-yet", "possible", "likely"]
PROSPECTS: dict[Prospect, str] = {
    "unknown": "nothing shows yet whether a claim could succeed",
    "unlikely": "a claim is unlikely to succeed, since every practice copy escaped",
    "not-yet": "too few queries so far for a claim on a copy",
    "possible": "a claim could succeed against some copies",
    "likely": "a claim is likely to succeed",
}


class ClientStatus(Message):
    name: str
    revoked: bool
    queries: int
    triggers: int
    shared: int  # marks that it received after another client had drawn them
    uncommitted: int  # self-attested triggers that are not on the board, and so cannot be claimed
    unwitnessed: int  # selected while the witness was down, and answered unmarked
    dry: int  # would have been marked, but for dry mode
    claim: Prospect  # against a copy that this client has trained
    copying: Signal | None  # None: too few recent queries, or no other client to compare with
    warning: bool


class Status(Message):
    model: str
    version: int
    tinted: bool
    threshold: float  # the bits that the judge asks for
    rehearsal: Rehearsal | None  # the last one, which is the only ground for a tint's prospects
    witness: str  # "up", "none" if the home has joined no judge, or "down: " and the cause
    triggers_possible: int  # that a copy which keeps every mark needs
    triggers_likely: int  # that one which keeps half of them needs
    clients: list[ClientStatus]
    lost: int | None  # draws that the witness has and the database lacks; None if the witness is down
    notices: list[Notice]  # of verdicts against this party's API


def _with_same_table(home: Home, registration: Registration) -> list[bytes]:
    """The commitments of the versions whose answers count towards one claim on its tint."""
    first, versions = schemes.table_version(registration), registry.versions(home, registration.name)
    return [other.commitment for other in versions if first and schemes.table_version(other) == first]


def _witness(home: Home, database: Database, registration: Registration) -> tuple[str, int | None]:
    if not home.judge.exists():
        return "none", 0
    try:
        (judge := JudgeClient(home)).health(SECONDS)
        return "up", len(losses.find(database, registration, WitnessLink(judge, registration)).commitments)
    except DawnError as error:
        return f"down: {error}", None


def of(home: Home, database: Database, registration: Registration) -> Status:
    model, counts = registration.commitment, Counter[tuple[str, str]]()
    with database.read() as db:
        committed = watermarks.newest(db, registration)
        late = (triggers.c.grade == "self-attested") & (
            triggers.c.number >= (committed.below if committed else 0)
        )
        kind = sa.case((late, "uncommitted"), else_=triggers.c.grade).label("kind")
        marked = sa.select(triggers.c.client, kind).filter_by(model=model, state="marked").subquery()
        for client, name, count in db.execute(sa.select(marked, sa.func.count()).group_by(*marked.c)):
            counts[client, name] = count
        used = {row.client: row for row in db.execute(sa.select(usage).where(usage.c.model == model))}
        sharing = usage.c.model.in_(_with_same_table(home, registration))
        queried = sa.select(usage.c.client, sa.func.sum(usage.c.queries)).where(sharing)
        under_table = dict(db.execute(queried.group_by(usage.c.client)).all())
        received = sa.select(recipients.c.client, sa.func.count()).filter_by(series=registration.series)
        shared = dict(db.execute(received.group_by(recipients.c.client)).all())
    known, signals = clients.listed(database), copying.signals(database, model)
    threshold = pinned_threshold(home)
    classes, bits = registration.card.width, threshold + planning.charged(max(len(known), 1))
    possible, likely = planning.betting_triggers(classes, bits, 1), planning.betting_triggers(classes, bits)

    tinted, rehearsed = bool(schemes.table_version(registration)), rehearsal.last(registration)

    def prospect(triggers: int, queries: int) -> Prospect:
        copies = rehearsed.copies if rehearsed else []
        caught = [copy.bits >= threshold for copy in copies]
        if rehearsed and any(caught) and queries >= rehearsed.queries:
            return (
                "likely"
                if all(copy.bits >= threshold for copy in copies if not copy.from_labels)
                else "possible"
            )
        if triggers >= possible:
            return "possible"
        if not (tinted and queries) or any(caught):
            return "not-yet"
        return "unlikely" if rehearsed and queries <= rehearsed.queries else "unknown"

    def client_status(name: str, revoked: bool) -> ClientStatus:
        witnessed, attested, uncommitted = (
            counts[name, k] for k in ("witnessed", "self-attested", "uncommitted")
        )
        usable, row = max(witnessed, attested), used.get(name)
        return ClientStatus(
            name=name,
            revoked=revoked,
            queries=row.queries if row else 0,
            triggers=witnessed + attested + uncommitted,
            shared=shared.get(name, 0),
            uncommitted=uncommitted,
            unwitnessed=row.unwitnessed if row else 0,
            dry=row.dry if row else 0,
            claim=prospect(usable, under_table.get(name, 0)),
            copying=signals.get(name),
            warning=name in signals and signals[name].warns,
        )

    witness, lost = _witness(home, database, registration)
    return Status(
        model=registration.name,
        version=registration.version,
        tinted=tinted,
        threshold=threshold,
        rehearsal=rehearsed,
        witness=witness,
        triggers_possible=possible,
        triggers_likely=likely,
        clients=[client_status(name, revoked) for name, revoked in known.items()],
        lost=lost,
        notices=accusations.received(home),
    )
