"""Gather the triggers that a claim or a contest shows the judge."""

from collections import Counter
from typing import Any

import numpy as np
import sqlalchemy as sa

from dawn import limits
from dawn.errors import InvalidInput, NotFound, TooLarge
from dawn.filings import Exhibits, Opening
from dawn.inference.suspect import Suspect
from dawn.schemes.marks import nearby
from dawn.schemes.marks.claim import MarksClaim, Registered, Watermark
from dawn.schemes.marks.records import commit_trigger, record_type
from dawn.service.database import chunks
from dawn.verdict import MarksGrade
from victim_api import watermarks
from victim_api.marks.memo import sketches_of
from victim_api.owner_scheme import Scope
from victim_api.registry import Registration
from victim_api.schema import recipients, triggers

_SHALLOWEST = 8  # triggers of each log, below which a sweep is not worth filing
_TRIED_IN_THE_INDEX = 200
_RECEIVED = (recipients.c.series == triggers.c.series) & (recipients.c.number == triggers.c.number)


def claim(
    db: sa.Connection,
    registration: Registration,
    suspect: Suspect,
    grade: MarksGrade,
    scope: Scope,
    logged: set[bytes] | None = None,
) -> tuple[MarksClaim, Exhibits]:
    """`logged` are the witness's commitments, if known. Opening any other would void the claim."""
    witnessed, committed = grade == "witnessed", watermarks.newest(db, registration)
    if scope.pooled and not witnessed:
        raise InvalidInput("only witnessed triggers have a pooled log")
    below = committed.below if committed else 0
    drawn = _drawn(db, registration, grade, None if witnessed else below, logged)
    everyone = list(dict.fromkeys(client for _, client in drawn))
    holding = {name: _logs_holding(db, registration, drawn, name) for name in scope.clients}
    if missing := [name for name, logs in holding.items() if not logs]:
        raise NotFound(
            f"the client {missing[0]} has no {grade} trigger to claim with: see `dawn watermark status`"
        )
    chosen = list(dict.fromkeys(log for logs in holding.values() for log in logs))
    named = [] if scope.pooled else chosen or everyone[scope.part[0] - 1 :: scope.part[1]]
    borrowed = bool(set(chosen) - set(scope.clients))
    file = registration.file()
    room = _room(registration, len(file) + len(named) * (40 if witnessed else 2000))
    numbers = (
        [number for number, _ in drawn[:room]]
        if scope.pooled
        else _first_of_each(drawn, named, room, witnessed)
    )
    if (
        borrowed and witnessed and len(drawn) <= room
    ):  # marks from many logs may add up only in the pooled one
        numbers = [number for number, _ in drawn]
    if not numbers:
        raise NotFound(
            f"{registration.name} has no {grade} trigger to claim with: see `dawn watermark status`"
        )
    exhibits = _exhibits(db, registration, file, numbers)
    registration.card.input_kind.prepared(exhibits.inputs[:1], suspect.preparation)

    pseudonyms = {registration.pseudonym(name).hex(): name for name in named}
    fields: dict[str, Any] = {"grade": grade, "suspect": suspect, "sweep": borrowed or not scope.clients}
    shared = set(db.scalars(sa.select(recipients.c.number).filter_by(series=registration.series).distinct()))
    fields["shared"] = [place for place, number in enumerate(numbers) if number in shared]
    client_of = dict(drawn)  # the judge asks of the fullest log whether its test could have worked
    fullest = Counter(map(client_of.get, numbers)).most_common(1)[0][0]
    if _are_many_unserved(
        db, registration, numbers, [number for number in numbers if client_of[number] == fullest]
    ):
        fields["is_unserved"] = True
    if witnessed:
        whole = (borrowed or not scope.clients) and len(numbers) == len(drawn)
        fields |= {"clients": list(pseudonyms), "pooled": scope.pooled or whole}
    else:
        batch = watermarks.batch(db, registration, below)
        leaves = [
            Watermark(client=pseudonym, index=index, proof=[node.hex() for node in batch.tree.proof(index)])
            for pseudonym, name in pseudonyms.items()
            for index in [batch.leaves[name, grade]]
        ]
        fields["registered"] = Registered(
            root=batch.tree.root.hex(), salt=batch.salt.hex(), watermarks=leaves
        )
    return MarksClaim(**registration.opening(with_key=not witnessed), **fields), exhibits


def contest(
    db: sa.Connection, registration: Registration, logged: set[bytes] | None = None, taken: int = 0
) -> tuple[Opening, Exhibits]:
    """It also opens the accused's own log, which explains the answers that its gateway marked.

    Other exhibits have `taken` so many bytes.
    """
    file = registration.file()
    room = _room(registration, len(file) + taken)
    numbers = [number for number, _ in _drawn(db, registration, "witnessed", None, logged)[:room]]
    first = db.scalar(sa.select(sa.func.min(sa.func.coalesce(triggers.c.made, 0))))
    opening = Opening(**registration.opening(with_key=bool(numbers)), first_mark_at=first)
    return opening, _exhibits(db, registration, file, numbers)


def grades(db: sa.Connection, registration: Registration) -> set[MarksGrade]:
    kept = (
        sa.select(triggers.c.grade)
        .filter_by(model=registration.commitment)
        .where(triggers.c.state != "erased")
    )
    return set(db.scalars(kept.distinct()))


def recipients_of(db: sa.Connection, registration: Registration, client: str) -> dict[str, int]:
    """The other clients who received marks of this client's log, and how many each did."""
    query = (
        sa.select(recipients.c.client, sa.func.count())
        .join(triggers, _RECEIVED)
        .group_by(recipients.c.client)
    )
    return dict(
        db.execute(
            query.where(triggers.c.model == registration.commitment, triggers.c.client == client)
        ).all()
    )


def shared_marks(db: sa.Connection, registration: Registration) -> dict[str, int]:
    """For each client's log, how many of its marks others received."""
    counted = sa.select(triggers.c.client, sa.func.count(triggers.c.number.distinct())).join(
        recipients, _RECEIVED
    )
    own = counted.where(triggers.c.model == registration.commitment)
    return dict(db.execute(own.group_by(triggers.c.client)).all())


def _logs_holding(
    db: sa.Connection, registration: Registration, drawn: list[tuple[int, str]], client: str
) -> list[str]:
    """A client's own log and, if most of its marks were drawn for others who asked first, theirs."""
    received = set(
        db.scalars(sa.select(recipients.c.number).filter_by(series=registration.series, client=client))
    )
    own, others = (
        sum(name == client for _, name in drawn),
        [name for number, name in drawn if number in received],
    )
    return [client] * bool(own) + (list(dict.fromkeys(others)) if len(others) > own else [])


def _drawn(
    db: sa.Connection,
    registration: Registration,
    grade: MarksGrade,
    below: int | None,
    logged: set[bytes] | None,
) -> list[tuple[int, str]]:
    """Numbers and clients, in log order, with each record once."""
    owner, model = registration.stored.owner, registration.commitment
    query = sa.select(triggers.c.number, triggers.c.client, triggers.c.record).filter_by(
        model=model, grade=grade
    )
    query = query.where(triggers.c.seed.is_not(None)).order_by(triggers.c.position, triggers.c.number)
    found: dict[bytes, tuple[int, str]] = {}
    for number, client, record in db.execute(
        query if below is None else query.where(triggers.c.number < below)
    ):
        found.setdefault(commit_trigger(owner, model, record), (number, client))
    return [trigger for commitment, trigger in found.items() if logged is None or commitment in logged]


def _are_many_unserved(db: sa.Connection, registration: Registration, *logs: list[int]) -> bool:
    """Whether a near copy gets no mark for over a tenth of the triggers in one of these logs.

    One was answered unmarked while the witness was away, or is among the later ones of a full cell.
    """
    own, index = {"series": registration.series}, nearby.Index()
    stored = sa.select(triggers.c.sketch).filter_by(**own).order_by(triggers.c.number)
    index.add(sketches := sketches_of(db.execute(stored)))
    every_mark = sa.select(triggers.c.number).filter_by(**own, state="marked")
    for numbers in logs:
        tried = numbers[:: -(-len(numbers) // _TRIED_IN_THE_INDEX)]
        marked = set(db.scalars(every_mark.where(triggers.c.number.in_(tried))))
        found = index.near(sketches[tried, None])
        if sum(
            number in marked and number in found.get(at, ()) for at, number in enumerate(tried)
        ) < 0.9 * len(tried):
            return True
    return False


def _room(registration: Registration, taken: int) -> int:
    """How many triggers fit one case."""
    each = record_type(len(registration.card.labels)).itemsize + registration.card.input_kind.row_bytes
    each += 9  # its place in the list of shared marks
    return max(0, limits.FILING_BYTES - taken - 2 * len(registration.stored.card) - limits.MIB) // each


def _first_of_each(drawn: list[tuple[int, str]], named: list[str], room: int, may_cut: bool) -> list[int]:
    """Every log whole if they fit, or else each to the same depth."""
    wanted, seen, places = set(named), Counter[str](), []
    for number, client in drawn:
        if client in wanted:
            seen[client] += 1
            places.append((number, seen[client]))
    if len(places) <= room:
        return [number for number, _ in places]
    filled = np.cumsum(np.bincount([depth for _, depth in places]))
    deepest = int(filled.searchsorted(room, "right")) - 1
    if not may_cut or deepest < _SHALLOWEST:
        parts = 1 + (filled[: _SHALLOWEST + 1][-1] if may_cut else len(places)) // max(room, 1)
        raise TooLarge(
            f"the triggers do not fit one case: sweep in at least {parts} parts, with --part 1/{parts}"
        )
    return [number for number, depth in places if depth <= deepest]


def _exhibits(db: sa.Connection, registration: Registration, file: bytes, numbers: list[int]) -> Exhibits:
    kind, records = registration.card.input_kind, list[bytes]()
    inputs = kind.empty(len(numbers))
    query = sa.select(triggers.c.number, triggers.c.record, triggers.c.input).filter_by(
        series=registration.series
    )
    for part in chunks(numbers, 500):
        found = {row.number: row for row in db.execute(query.where(triggers.c.number.in_(part)))}
        for number in part:
            inputs[len(records)] = kind.from_bytes(found[number].input)
            records.append(found[number].record)
    return Exhibits(file, b"".join(records), inputs)
