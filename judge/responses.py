"""What the accused may add to the record of a demonstrated claim. None of it changes the verdict.

A verdict's link is in the claimant's hands too, so whoever adds something must speak for the API.
"""

import time

import sqlalchemy as sa

from dawn import envelopes, limits, protocol, verdict
from dawn.envelopes import Envelope
from dawn.errors import InvalidInput, NotFound, Unauthorized
from dawn.filings import FIRST_SCHEME
from judge import notices
from judge.links import Holder
from judge.parts import Parts
from judge.schema import statements


def demonstrated(parts: Parts, case: str) -> tuple[sa.Row, verdict.Verdict]:
    if (row := parts.docket.find(case)) and row.verdict:
        decided = parts.docket.verdict(case, parts.identity.signing_key)[0]
        if decided.outcome == "demonstrated":
            return row, decided
    raise NotFound("no demonstrated claim has that id")


def contestable(parts: Parts, case: str) -> protocol.Contestable:
    until, decided = parts.docket.open_to_contest(case).keep_until, demonstrated(parts, case)[1]
    return protocol.Contestable(
        claimant=next(entry for entry in decided.timeline if entry.kind == "model"),
        grade=decided.grade or "witnessed",
        scheme=decided.scheme or FIRST_SCHEME,
        contest_until=int(until),
    )


def standing(parts: Parts, case: str) -> protocol.Standing:
    (row, decided), key = demonstrated(parts, case), parts.identity.signing_key
    outcomes = (verdict.verify(signed, key)[0].outcome for signed in parts.docket.contests_of(case))
    until = int(row.window_end or decided.contest_until or 0)
    return protocol.Standing(is_overturned="overturned" in outcomes, contest_until=until)


def require_accused(parts: Parts, case: str, party: str) -> None:
    row, _ = demonstrated(parts, case)
    if party == row.party:
        raise Unauthorized("the claimant cannot speak for the API that it accused")
    if party.lower() == row.accused:
        return
    if not notices.accept_control(parts, case, party):
        raise Unauthorized(
            f"the API does not serve your proof of control: see `dawn control {case}`, or if the API "
            "is gone ask the judge's operator to record your address"
        )


def holder(parts: Parts, case: sa.Row, party: str) -> Holder | None:
    """Which link to a case is this party's, by the record alone. A stranger who contested has none."""
    if party == case.party:
        return "filer"
    if case.contests:
        return "other" if party == parts.docket.get(case.contests).party else None
    spoke = (
        later.retest or later.control
        for row in parts.docket.filed_about(case.id, party)
        for later in [parts.docket.verdict(row.id, parts.identity.signing_key)[0]]
    )
    return "other" if party.lower() == case.accused or any(spoke) else None


def add_statement(parts: Parts, case: str, party: str, body: bytes, digest: bytes, signature: str) -> None:
    said, now = protocol.Said.parse(body, "the statement"), time.time()
    require_accused(parts, case, party)
    stated = protocol.Statement(
        case=case, party=party, text=said.text, filed=int(now), body=body.decode(), signature=signature
    )
    signed = envelopes.sign(parts.keys.signing, protocol.STATEMENT, stated.to_bytes()).to_bytes()
    with parts.database.write() as db:
        parts.database.take_turns(db)
        known = db.scalars(sa.select(statements.c.digest).filter_by(case_id=case)).all()
        if digest in known:
            return
        if len(known) >= limits.STATEMENTS:
            raise InvalidInput(f"a case may have {limits.STATEMENTS} statements, and this one has them")
        parts.budget.spend(db.connection.cursor(), party, size=len(signed))
        db.execute(statements.insert(), {"case_id": case, "digest": digest, "filed": now, "signed": signed})


def statements_of(parts: Parts, case: str) -> list[Envelope]:
    query = sa.select(statements.c.signed).filter_by(case_id=case).order_by(statements.c.filed)
    with parts.database.read() as db:
        return [Envelope.parse(stored, "a stored statement") for stored in db.scalars(query)]


def later_verdicts(parts: Parts, case: str) -> list[Envelope]:
    """The first that overturned it, its retests, and the accused's last contests. Anyone can file others."""
    signed = parts.docket.contests_of(case)
    read = [verdict.verify(envelope, parts.identity.signing_key)[0] for envelope in signed]
    overturning = [at for at, statement in enumerate(read) if statement.outcome == "overturned"][:1]
    own = [at for at, statement in enumerate(read) if statement.control or statement.outcome == "upheld"][
        -limits.STATEMENTS :
    ]
    return [
        envelope for at, envelope in enumerate(signed) if at in overturning or at in own or read[at].retest
    ]
