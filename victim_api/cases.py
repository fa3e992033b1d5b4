"""Bring a claim or a contest, and keep its verdict."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dawn import bundles, verdict
from dawn.envelopes import Envelope
from dawn.errors import InvalidInput, NotFound
from dawn.inference.suspect import Suspect
from dawn.service import files
from dawn.service.database import Database
from dawn.service.home import Home
from dawn.verdict import Grade, Verdict
from ledger.board import Board
from victim_api import clients, evidence, registry, watermarks
from victim_api.judge_client import JudgeClient
from victim_api.marks.draws import WitnessLink


@dataclass(frozen=True)
class Decided:
    verdict: Verdict
    file: Path
    anchored: bool
    envelope: Envelope


def claim(
    home: Home,
    database: Database,
    suspect: Suspect,
    scope: evidence.Scope,
    model: str | None = None,
    version: int | None = None,
    grade: Grade | None = None,
) -> str:
    """File a claim with the newest version that has triggers, at the best grade that it has."""
    judge = JudgeClient(home)
    with database.read() as db:
        held = [(each, evidence.grades(db, each)) for each in registry.versions(home, model, version)]
    usable = [(each, grades) for each, grades in held if grades]
    if not usable:
        raise NotFound("there is no trigger to claim with yet: see `dawn watermark status`")
    registration, grades = usable[-1]
    grade = grade or ("witnessed" if "witnessed" in grades else "self-attested")
    if grade == "witnessed":
        Board.of(home).commit_model(judge.account, registration.commitment)
        WitnessLink(judge, registration).settle(database)
    else:
        watermarks.commit(home, database, registration.name)
    with database.snapshot() as db:
        document, exhibits = evidence.claim(db, registration, suspect, grade, scope)
    return judge.file(bundles.pack_evidence(document, exhibits), registration.commitment)


def contest(home: Home, database: Database, case: str, model: Path, name: str | None = None) -> str:
    case, judge, registration = _case_id(case), JudgeClient(home), registry.of_file(home, model, name)
    WitnessLink(judge, registration).settle(database)
    with database.snapshot() as db:
        packed = evidence.contest(db, registration)
    return judge.file(packed, registration.commitment, case)


def page(home: Home, case: str) -> str:
    return JudgeClient(home).view(_case_id(case)).page


def await_verdict(home: Home, case: str, progress: Callable[[str], None] = lambda _: None) -> Decided:
    judge, case = JudgeClient(home), _case_id(case)
    state = judge.wait(case, progress)
    assert state.verdict is not None
    decided, _ = verdict.verify(state.verdict, judge.identity.signing_key)
    if decided.case != case:
        raise InvalidInput("the judge sent the verdict of another case")
    file = home.verdicts / f"{case}.json"
    files.write(file, state.verdict.to_bytes())
    return Decided(decided, file, state.anchored, state.verdict)


def client_names(home: Home, database: Database, decided: Verdict) -> dict[str, str]:
    """The names behind a verdict's pseudonyms, which only the claimant can tell."""
    own = [each for each in registry.every(home) if each.commitment.hex() == decided.model]
    return {each.pseudonym(name).hex(): name for each in own for name in clients.listed(database)}


def _case_id(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{32}", case := text.strip().lower()):
        raise InvalidInput(
            "a case is named by 32 hexadecimal digits; `dawn verdict verify` shows a verdict's"
        )
    return case
