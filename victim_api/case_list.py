"""The cases that a party has filed, as the judge has them now, or else as they were last saved."""

from contextlib import suppress
from typing import Literal

from dawn import envelopes, protocol, verdict
from dawn.envelopes import Envelope
from dawn.errors import DawnError, NotFound, Unavailable
from dawn.messages import Message
from dawn.protocol import CaseState
from dawn.service import files
from dawn.service.database import Database
from dawn.service.home import Home
from dawn.verdict import Verdict
from victim_api import cases, registry
from victim_api.judge_client import Docketed, JudgeClient

Kind = Literal["claim", "contest", "retest"]
_SECONDS = 3
# How a case went for the party that filed it.
_RESULTS = {
    ("claim", "demonstrated"): "you won: your claim is demonstrated",
    ("claim", "not-demonstrated"): "you lost: your claim is not demonstrated",
    ("claim", "inconclusive"): "nobody won: your claim is inconclusive",
    ("claim", "rejected"): "you lost: your claim broke the judge's rules",
    ("claim", "overturned"): "you lost: a contest overturned your claim",
    ("contest", "overturned"): "you won your contest: the verdict against the API has fallen",
    ("contest", "upheld"): "you lost your contest: the verdict against your API stands",
    ("contest", "inconclusive"): "your contest was not decided: the verdict against the API stands",
    ("contest", "rejected"): "your contest was rejected: the verdict against the API stands",
    ("retest", "retested"): "your retest is on the record, and changes no verdict",
}
_OUTLIVED = "your contest did not succeed, but another has since overturned the verdict"


class Listed(Message):
    case: str
    filed: int
    model: str  # its name and version
    contests: str | None
    kind: Kind
    state: str = "unknown"  # or a verdict's outcome, "overturned", "waiting", "hearing" or "not filed"
    result: str  # that state, in words for this party
    suspect: str | None = None
    page: str | None = None
    is_current: bool = False  # the judge was asked just now
    clients: list[str] = []  # whom a claim that stands names
    contest_until: int | None = None  # of a claim that stands
    statements: list[str] = []  # of the accused
    responses: list[str] = []  # the contests and retests of a claim, in words


def of(home: Home, most: int, database: Database | None = None) -> list[Listed]:
    """Newest first. Clients are named only with the gateway's database."""
    filed = {path.stem: files.read(path, Docketed) for path in home.cases.glob("*.json")}
    paths = list(home.verdicts.glob("*.json"))
    if not (filed or paths):
        return []
    judge, saved, is_up = JudgeClient(home), dict[str, Verdict](), True
    for path in paths:
        with suppress(DawnError):  # it may be another judge's
            saved[path.stem] = verdict.verify(files.read(path, Envelope), judge.signing_key)[0]
    names = {own.commitment.hex(): f"{own.name} {own.version}" for own in registry.every(home)}
    for case, found in saved.items():
        if found.model in names and not found.retest:  # the others are the other side's
            contests = found.claim if found.contests else None
            filed.setdefault(
                case, Docketed(case=case, filed=found.issued, model=found.model, contests=contests)
            )
    listed = []
    for note in sorted(filed.values(), key=lambda note: -note.filed)[:most]:
        kind: Kind = "claim" if not note.contests else "contest" if note.model else "retest"
        fields = note.model_dump(exclude={"version"}) | {
            "model": names.get(note.model or "", ""),
            "kind": kind,
        }
        view, own = None, saved.get(note.case)
        try:
            view = judge.view(note.case, _SECONDS) if is_up else None
        except NotFound:  # the command that noted it was stopped before the judge had it
            fields |= {} if own else {"state": "not filed", "is_current": True}
        except DawnError as error:
            is_up = not isinstance(error, Unavailable)
        if view:
            fields |= {"state": view.state, "page": view.page, "is_current": True}
            own = verdict.verify(view.verdict, judge.signing_key)[0] if view.verdict else own
        if own:
            fields |= _decided(kind, own, view, saved, judge.signing_key)
            if database and fields["state"] == "demonstrated":
                fields["clients"] = cases.naming(home, database, own).named
        state = fields.get("state", "unknown")
        listed.append(
            Listed.model_validate(
                {"result": f"your {kind} is {state.replace('hearing', 'being heard')}"} | fields
            )
        )
    return listed


def _decided(kind: Kind, own: Verdict, view: CaseState | None, saved: dict[str, Verdict], key: str) -> dict:
    heard = [verdict.verify(signed, key)[0] for signed in (view and view.later) or ()]
    known = saved | {found.case: found for found in heard}
    later = [
        found
        for found in known.values()
        if found.contests and found.claim == own.claim and found.case != own.case
    ]
    has_fallen = any(found.outcome == "overturned" for found in later)
    state = (
        "retested"
        if own.retest
        else "overturned"
        if has_fallen and own.outcome in ("demonstrated", "upheld")
        else own.outcome
    )
    is_outlived = kind == "contest" and has_fallen and own.outcome != "overturned"
    result = _OUTLIVED if is_outlived else _RESULTS["retest" if own.retest else kind, state]
    fields: dict = {"state": state, "result": result, "suspect": own.suspect and own.suspect.url}
    if kind == "claim":
        said = (
            envelopes.verify(signed, key, protocol.STATEMENT) for signed in (view and view.statements) or ()
        )
        fields["statements"] = [protocol.Statement.parse(payload, "a statement").text for payload in said]
        fields["responses"] = [_response(found) for found in sorted(later, key=lambda found: found.issued)]
    if state == "demonstrated":
        fields["contest_until"] = (view and view.contest_until) or own.contest_until
    return fields


def _response(found: Verdict) -> str:
    if again := found.retest:
        compared = f"{again.same:,} of {again.answered:,} answers were as before"
        counted = compared if again.bits is None else f"the new answers hold {max(again.bits, 0):.1f} bits"
        return f"The accused had the API retested, which decides nothing: {counted}."
    ended = {"overturned": "won", "upheld": "lost"}.get(found.outcome, "got no decision")
    filer = "The accused" if found.control or found.outcome == "upheld" else "A challenger"
    return f"{filer} contested, and {ended}."
