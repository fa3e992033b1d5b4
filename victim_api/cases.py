"""Bring a claim or a contest, and keep its verdict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from dawn import filings, protocol, verdict
from dawn.envelopes import Envelope
from dawn.errors import InvalidInput, NotFound
from dawn.inference.suspect import Suspect
from dawn.messages import Message
from dawn.service import files
from dawn.service.database import Database
from dawn.service.home import Home
from dawn.verdict import Grade, Verdict
from ledger.board import Board
from victim_api import accusations, clients, registry, watermarks
from victim_api.judge_client import JudgeClient
from victim_api.marks import exhibits, losses
from victim_api.marks.draws import WitnessLink
from victim_api.registry import Registration
from victim_api.tint import exhibits as tint
from victim_api.witness import Witness


class _Filing(Message):
    version: Literal[1] = 1
    shared: dict[str, int]  # how many marks of each client's log others had received


@dataclass(frozen=True)
class Filed:
    case: str
    version: int
    lost: int  # draws that the witness holds and the gateway's database lacks
    scheme: str = filings.FIRST_SCHEME


@dataclass(frozen=True)
class Decided:
    verdict: Verdict
    file: Path
    anchored: bool
    envelope: Envelope
    contest_until: int | None  # once the accused has notice
    later: list[Envelope]  # the verdicts of the claim's contests and retests
    statements: list[Envelope]
    is_complete: bool  # the judge is new enough to have sent those


def claims(
    home: Home,
    database: Database,
    suspect: Suspect,
    scope: exhibits.Scope,
    model: str | None = None,
    version: int | None = None,
    grade: Grade | None = None,
    scheme: str | None = None,
) -> Iterator[Filed]:
    """A claim for each version and each of its schemes, newest first, filed when the caller asks for it.

    A copy carries the watermark of the version that its thief queried, and each version has its own draws.
    """
    judge, filed = JudgeClient(home), False
    lacking = NotFound("there is no tint and no trigger to claim with yet: see `dawn watermark status`")
    for registration in reversed(registry.versions(home, model, version)):
        filer = _Filer(home, database, judge, registration, suspect, scope, grade)
        for name, file in filer.in_order().items():
            try:
                case = file() if scheme in (None, name) else None
            except _Lacking as error:
                case, lacking = None, error
            if case:
                filed = True
                yield case
    if not filed:
        raise lacking


class _Lacking(NotFound):
    """A version has triggers, but none that this claim could open."""


@dataclass(frozen=True)
class _Filer:
    home: Home
    database: Database
    judge: JudgeClient
    registration: Registration
    suspect: Suspect
    scope: exhibits.Scope
    grade: Grade | None

    def in_order(self) -> dict[str, Callable[[], Filed | None]]:
        """The tint spends no trigger, so it goes first, unless only marks can name the given clients."""
        if self.scope.clients and not self._with_tables():
            return {"marks": self._marks, "tint": self._tint}
        return {"tint": self._tint, "marks": self._marks}

    def _with_tables(self) -> list[str]:
        if not tint.design(self.registration):
            return []
        witness, (part, parts) = Witness(self.judge, self.registration), self.scope.part
        logs = {bytes.fromhex(each.client) for each in witness.log(0, witness.log_length())}
        wanted = self.scope.clients or list(clients.seen(self.database, self.registration.commitment))
        return tint.with_tables(self.registration, wanted, logs)[part - 1 :: parts]

    def _tint(self) -> Filed | None:
        own = self.registration
        if self.grade == "self-attested" or not tint.design(own):
            return None
        Board.of(self.home).commit_model(self.judge.account, own.commitment)
        filing = tint.claim(own, self.suspect, [] if self.scope.pooled else self._with_tables())
        return Filed(self.judge.file(filings.pack(*filing), own.commitment), own.version, 0, "tint")

    def _marks(self) -> Filed | None:
        home, database, judge, own = self.home, self.database, self.judge, self.registration
        with database.read() as db:
            grades = exhibits.grades(db, own)
        if not grades:
            return None
        best: Grade = self.grade or ("witnessed" if "witnessed" in grades else "self-attested")
        logged, lost = None, 0
        if best == "witnessed":
            Board.of(home).commit_model(judge.account, own.commitment)
            logged = _settled_log(judge, database, own)
            lost = len(losses.find(database, own, WitnessLink(judge, own)).commitments)
        else:
            watermarks.commit(home, database, own.name)
        try:
            with database.snapshot() as db:
                document, shown = exhibits.claim(db, own, self.suspect, best, self.scope, logged)
                shared = exhibits.shared_marks(db, own)
        except NotFound as error:
            raise _Lacking(f"{error}; {losses.warning(lost)}" if lost else str(error)) from None
        if not judge.can(protocol.RECIPIENTS):
            document = document.model_copy(update={"shared": None})
        case = judge.file(filings.pack(document, shown), own.commitment)
        files.write(home.filings / f"{case}.json", _Filing(shared=shared).to_bytes())
        return Filed(case, own.version, lost)


def claim(
    home: Home, database: Database, suspect: Suspect, scope: exhibits.Scope, model: str | None = None
) -> str:
    """The case of the newest version that has a tint or triggers."""
    return next(claims(home, database, suspect, scope, model)).case


def contest(home: Home, database: Database, case: str, model: Path, name: str | None = None) -> str:
    case, judge, registration = protocol.case_id(case), JudgeClient(home), registry.of_file(home, model, name)
    accusations.offer_proof(home, case, judge.account.address)
    logged = _settled_log(judge, database, registration)
    more = tint.design(registration)
    with database.snapshot() as db:
        opening, shown = exhibits.contest(db, registration, logged, sum(map(len, more.values())))
    packed = filings.pack(opening, replace(shown, more=more))
    return judge.file(packed, registration.commitment, case)


def page(home: Home, case: str) -> str:
    return JudgeClient(home).view(protocol.case_id(case)).page


def await_verdict(home: Home, case: str, progress: Callable[[str], None] = lambda _: None) -> Decided:
    judge, case = JudgeClient(home), protocol.case_id(case)
    state = judge.wait(case, progress)
    assert state.verdict is not None
    decided, _ = verdict.verify(state.verdict, judge.identity.signing_key)
    if decided.case != case:
        raise InvalidInput("the judge sent the verdict of another case")
    file = home.verdicts / f"{case}.json"
    files.write(file, state.verdict.to_bytes())
    for signed in state.later or ():  # so that a list made offline knows of them
        later = verdict.verify(signed, judge.identity.signing_key)[0]
        files.write(home.verdicts / f"{later.case}.json", signed.to_bytes())
    followed = state.later or [], state.statements or [], judge.can(protocol.RESPONSES)
    return Decided(decided, file, state.anchored, state.verdict, state.contest_until, *followed)


def client_names(home: Home, database: Database, decided: Verdict) -> dict[str, str]:
    """The names behind a verdict's pseudonyms, which only the claimant can tell."""
    return {
        each.pseudonym(name).hex(): name
        for each in _own(home, decided)
        for name in clients.seen(database, each.commitment)
    }


def recipients(home: Home, database: Database, decided: Verdict, client: str) -> dict[str, int]:
    """Who else received the marks of one of a verdict's logs, by this gateway's own records."""
    with database.read() as db:
        return next((exhibits.recipients_of(db, each, client) for each in _own(home, decided)), {})


def shared_since_filing(home: Home, database: Database, decided: Verdict) -> set[str]:
    """The clients whom a verdict must not be read as naming.

    A suspect that passes the judge's queries on to this gateway receives their marks during the hearing.
    """
    if decided.scheme not in (None, filings.FIRST_SCHEME):
        return set()
    path = home.filings / f"{decided.case}.json"
    before = files.read(path, _Filing).shared if path.exists() else {}
    with database.read() as db:
        now = next((exhibits.shared_marks(db, each) for each in _own(home, decided)), {})
    return {client for client, count in now.items() if count > before.get(client, 0)}


def _own(home: Home, decided: Verdict) -> list[Registration]:
    return [each for each in registry.every(home) if each.commitment.hex() == decided.model]


def _settled_log(judge: JudgeClient, database: Database, registration: Registration) -> set[bytes] | None:
    """The commitments in the witness's log, once every draw that was asked for has been heard."""
    witness = WitnessLink(judge, registration)
    witness.settle(database)
    logged = witness.log(0, witness.log_length())
    return {bytes.fromhex(each.commitment) for each in logged} or None
