"""Commands that fetch, list and check verdicts."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from dawn.columns import table
from dawn.errors import InvalidInput, Unavailable
from dawn_cli import findings
from dawn_cli.owner import DatabaseUrl
from dawn_cli.shell import CaseId, command, group, owner, say, session, utc

if TYPE_CHECKING:
    from dawn_judge.results import Decision

Wait = Annotated[bool, Option(help="Wait for the verdict; otherwise fetch it with `dawn case`.")]
_LISTED = 10
app, verdict = group(""), group("Signed verdicts.")
app.add_typer(verdict, name="verdict")


@command(app)
def case(case: CaseId, database: DatabaseUrl = None) -> None:
    """Wait for the verdict of a case that you are party to, and save it."""
    result, lines = follow(case, True, database)
    say(result, *lines)


@command(app, "cases")
def list_cases(most: Annotated[int, Option(min=1, help="How many to show.")] = 50) -> None:
    """List the cases that you have filed, newest first."""
    from victim_api import case_list

    found = case_list.of(session.home, most)
    rows = [(c.case, utc(c.filed), c.model, c.contests or "", c.result, c.suspect or "") for c in found]
    stale = ["The judge did not answer for all: a saved verdict may have been overturned since."]
    say(
        {"cases": [listed.model_dump() for listed in found]},
        *table(("case", "filed", "model", "about", "result", "suspect"), rows),
        *([] if all(listed.is_current for listed in found) else stale),
    )


@command(verdict)
def verify(
    file: Annotated[Path, Argument(help="A verdict's signed file, or a saved page.")],
    judge_key: Annotated[Path, Option(help="The judge.json that its operator published.")],
    rpc: Annotated[str | None, Option(help="Also check it against the board, through this node.")] = None,
    html: Annotated[Path | None, Option(help="If it is valid, save it here as a printable page.")] = None,
) -> None:
    """Say whether a verdict is genuine, and still stands. Exits with 0 only if nothing says otherwise."""
    from dawn.service import files
    from dawn_judge.verification import verify
    from judge.pages import documents

    genuine = verify(file, judge_key, rpc)
    checked = genuine.record
    if html:
        if html.resolve() in (file.resolve(), judge_key.resolve()):
            raise InvalidInput("--html would overwrite the signed file or the judge's key: name a new file")
        files.write(html, documents.page_of(checked, False).encode(), mode=files.ORDINARY)
    result = checked.verdict.model_dump() | {
        "valid": True,
        "digest": checked.digest.hex(),
        "board_checked": bool(rpc),
    }
    say(
        result | {"page_unchecked": bool(genuine.caveat), "known_hole": checked.verdict.has_old_rules},
        *[checked.verdict.heard_under] * checked.verdict.has_old_rules,
        genuine.summary + " Give --rpc to ask it." * (not rpc),
        *filter(None, [genuine.caveat]),
        "",
        *(line for line in findings.described(checked, {}) if line != checked.verdict.heard_under),
    )


@command(verdict)
def recount(
    file: Annotated[Path, Argument(help="The signed file of a verdict on a tint.")],
    judge_key: Annotated[Path | None, Option(help="The judge.json. By default the one you joined.")] = None,
    evidence: Annotated[Path | None, Option(help="As an auditor: the file that the claimant saved.")] = None,
    save: Annotated[Path | None, Option(help="As the claimant: write that file. It is secret.")] = None,
) -> None:
    """Count a verdict's bits again, from the design and the answers that it signs. Exits with 0 if equal."""
    from dawn.protocol import Identity
    from dawn.schemes import registry
    from dawn.schemes.evidence import open_evidence
    from dawn.service import files
    from judge.pages import saved
    from judge.pages.record import File, Record
    from victim_api import recounts

    if save and save.exists():
        raise InvalidInput(f"{save} exists already")
    judge = files.read(judge_key or session.home.judge, Identity, "give the judge's file as --judge-key")
    decided = File(saved.check(files.read_bytes(file), judge).envelope, judge, Record(as_of=0)).verdict
    shown = evidence.read_bytes() if evidence else recounts.evidence(session.home, decided)
    found = registry.named(decided.scheme).recount(decided, open_evidence(decided, shown))
    if save:
        files.write(save, shown)
    if other := next((counted for counted in found if not counted.agrees), None):
        raise InvalidInput(
            f"the verdict gives {other.signed:.1f} bits where the recount gives {other.bits:.1f}"
        )
    rows = [(own.client or "(the shared tint)", f"{own.signed:.1f}", f"{own.bits:.1f}") for own in found]
    secret = f"Wrote {save}. It holds your model and its tables: give it only to an auditor whom you trust."
    say(
        {"case": decided.case, "bits": found[0].bits, "tables": list(map(asdict, found)), "evidence": save},
        f"The recount of case {decided.case} gives the verdict's bits.",
        "",
        *table(("table", "signed bits", "recounted"), rows[:_LISTED]),
        *[secret] * bool(save),
    )


def follow(case: str, wait: bool, database: str | None) -> tuple[dict[str, Any], list[str]]:
    """What to print of a case that has been filed: as JSON, and as lines."""
    from dawn import protocol
    from victim_api.judge_client import JudgeClient

    if wait:
        return described(owner(database).case(case))
    page = None
    with suppress(Unavailable):  # the case is filed all the same
        page = JudgeClient(session.home).view(protocol.case_id(case)).page
    return {"case": case, "page": page}, [f"Filed. Fetch the verdict with: dawn case {case}", *_link(page)]


def described(decision: "Decision") -> tuple[dict[str, Any], list[str]]:
    verdict, html = decision.verdict, decision.file.with_suffix(".html")
    shared = {} if decision.record.is_set_aside else decision.naming.shared
    result: dict[str, Any] = verdict.model_dump() | {
        "outcome": decision.outcome,
        "outcome_as_issued": verdict.outcome,
        "verdict": decision.file,
        "html": html,
        "page": decision.page,
        "anchored": decision.anchored,
        "clients": decision.clients,
        "shared_with": shared,
    }
    pending = "" if decision.anchored else " The judge has not yet recorded it on the board."
    return result, [
        *findings.described(decision.record, decision.naming.names),
        *findings.naming(verdict, decision.clients, shared),
        "",
        f"The verdict is in {decision.file}, and to read or print in {html.name} beside it.{pending}",
        *_link(decision.page),
    ]


def _link(page: str | None) -> list[str]:
    return [f"The case's page, for anyone whom you give this link: {page}"] if page else []
