"""The cases that a party has filed, as the judge has them now, or else as they were last saved."""

from contextlib import suppress

from dawn import verdict
from dawn.envelopes import Envelope
from dawn.errors import DawnError, NotFound, Unavailable
from dawn.messages import Message
from dawn.service import files
from dawn.service.home import Home
from victim_api import registry
from victim_api.judge_client import Docketed, JudgeClient

_SECONDS = 3


class Listed(Message):
    case: str
    filed: int
    model: str  # its name and version
    contests: str | None
    state: str = "unknown"  # or a verdict's outcome, "overturned", "waiting", "hearing" or "not filed"
    suspect: str | None = None
    page: str | None = None
    is_current: bool = False  # the judge was asked just now


def of(home: Home, most: int) -> list[Listed]:
    """Newest first."""
    filed = {path.stem: files.read(path, Docketed) for path in home.cases.glob("*.json")}
    saved = {path.stem: path for path in home.verdicts.glob("*.json")}
    if not (filed or saved):
        return []
    judge, is_up = JudgeClient(home), True
    decided, fallen = {}, set()
    for case, path in saved.items():
        with suppress(DawnError):  # it may be another judge's
            found = decided[case] = verdict.verify(files.read(path, Envelope), judge.signing_key)[0]
            contests = found.contests.case if found.contests else None
            if contests and found.outcome == "overturned":
                fallen.add(contests)
            filed.setdefault(
                case, Docketed(case=found.case, filed=found.issued, model=found.model, contests=contests)
            )
    names, listed = (
        {
            registration.commitment.hex(): f"{registration.name} {registration.version}"
            for registration in registry.every(home)
        },
        [],
    )
    for note in sorted(filed.values(), key=lambda listed: -listed.filed)[:most]:
        fields = note.model_dump(exclude={"version"}) | {"model": names.get(note.model or "", "")}
        view = None
        try:
            view = judge.view(note.case, _SECONDS) if is_up else None
        except NotFound:  # the command that noted it was stopped before the judge had it
            fields |= {} if note.case in decided else {"state": "not filed", "is_current": True}
        except DawnError as error:
            is_up = not isinstance(error, Unavailable)
        if view:
            fields |= {"state": view.state, "page": view.page, "is_current": True}
        signed = view and view.verdict
        if own := verdict.verify(signed, judge.signing_key)[0] if signed else decided.get(note.case):
            fields |= {"state": own.outcome, "suspect": own.suspect and own.suspect.url}
            later = (
                verdict.verify(envelope, judge.signing_key)[0] for envelope in (view and view.later) or ()
            )
            if own.claim in fallen or any(followed.outcome == "overturned" for followed in later):
                fields |= {"state": "overturned"} if own.outcome in ("demonstrated", "upheld") else {}
            fields |= {"state": "retested"} if own.retest else {}
        listed.append(Listed.model_validate(fields))
    return listed
