"""Commands that bring cases and read verdicts."""

import re
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from dawn.errors import InvalidInput, Unavailable
from dawn_cli.owner import DatabaseUrl, ModelName, ModelVersion, OnnxFile, connect
from dawn_cli.shell import command, group, say, session, spinner, table

if TYPE_CHECKING:
    from dawn.verdict import Verdict

CaseId = Annotated[str, Argument(help="The case's 32 hexadecimal digits.")]
Wait = Annotated[bool, Option(help="Wait for the verdict; otherwise fetch it with `dawn case`.")]

app, verdict = group(""), group("Signed verdicts.")
app.add_typer(verdict, name="verdict")


@command(app)
def claim(
    suspect: Annotated[Path, Option(help="A TOML file that describes the suspect's API.")],
    client: Annotated[
        list[str] | None, Option(help="Test only this client's watermark; may be repeated.")
    ] = None,
    pooled: Annotated[bool, Option("--pooled", help="Test only the pooled log of all clients.")] = False,
    part: Annotated[
        str, Option(help="One part of a sweep that is too large for one case, such as 2/5.")
    ] = "1/1",
    model: ModelName = None,
    version: ModelVersion = None,
    grade: Annotated[
        Literal["witnessed", "self-attested"] | None, Option(help="By default the best you have.")
    ] = None,
    wait: Wait = True,
    database: DatabaseUrl = None,
) -> None:
    """Ask the judge to test a suspect. With no client, sweep them all."""
    from dawn.inference.suspect import Suspect
    from dawn.service import files
    from victim_api import cases
    from victim_api.evidence import Scope

    parts = re.fullmatch(r"([1-9]\d{0,6})/(\d{1,7})", part)
    if not parts or int(parts[1]) > int(parts[2]):
        raise InvalidInput("--part takes a number and how many parts there are, such as 2/5")
    if bool(client) + pooled + (part != "1/1") > 1:
        raise InvalidInput("give at most one of --client, --pooled and --part")
    scope, described = (
        Scope(client or (), pooled, (int(parts[1]), int(parts[2]))),
        files.read_toml(suspect, Suspect),
    )
    _follow(
        cases.claim(session.home, connect(database), described, scope, model, version, grade), wait, database
    )


@command(app)
def contest(
    case: CaseId, file: OnnxFile, model: ModelName = None, wait: Wait = True, database: DatabaseUrl = None
) -> None:
    """Contest a verdict with the registered model that your API served."""
    from victim_api import cases

    _follow(cases.contest(session.home, connect(database), case, file, model), wait, database)


@command(app)
def case(case: CaseId, database: DatabaseUrl = None) -> None:
    """Wait for the verdict of a case that you are party to, and save it."""
    _follow(case, True, database)


@command(verdict)
def verify(
    file: Annotated[Path, Argument(help="A verdict.")],
    judge_key: Annotated[Path, Option(help="The judge.json that its operator published.")],
    rpc: Annotated[str | None, Option(help="Also check it against the board, through this node.")] = None,
    html: Annotated[Path | None, Option(help="If it is valid, save it here as a printable page.")] = None,
) -> None:
    """Check a verdict's signature. Exits with 0 only if it is valid."""
    from dawn import verdict
    from dawn.envelopes import Envelope
    from dawn.protocol import Identity
    from dawn.service import files

    judge = files.read(judge_key, Identity)
    decided, digest = verdict.verify(envelope := files.read(file, Envelope), judge.signing_key)
    standing = "The signature is valid. Give --rpc to see whether the verdict still stands."
    if rpc:
        from ledger import anchors

        block = anchors.check(decided, digest, judge, rpc).block
        standing = (
            f"The signature is valid. The verdict is on the board in block {block}, and not overturned."
        )
    if html:
        from judge.pages.documents import verdict_page

        if html.resolve() in (file.resolve(), judge_key.resolve()):
            raise InvalidInput("--html would overwrite the signed file or the judge's key: name a new file")
        files.write(html, verdict_page(envelope, judge).encode())
    result = decided.model_dump() | {"valid": True, "digest": digest.hex(), "board_checked": bool(rpc)}
    say(result, *_described(decided, {}), "", standing)


def _follow(case: str, wait: bool, database: str | None) -> None:
    from dawn.protocol import Identity
    from dawn.service import files
    from judge.pages.documents import verdict_page
    from victim_api import cases

    page = None
    with suppress(Unavailable):  # the case is filed, and waiting for it outlasts an outage
        page = cases.page(session.home, case)
    link = [f"The case's page, for anyone whom you give this link: {page}"] if page else []
    if not wait:
        say({"case": case, "page": page}, f"Filed. Fetch the verdict with: dawn case {case}", *link)
        return
    with spinner(f"Case {page or case}") as progress:
        decided = cases.await_verdict(session.home, case, progress)
    saved = decided.file.with_suffix(".html")
    files.write(saved, verdict_page(decided.envelope, files.read(session.home.judge, Identity)).encode())
    names = cases.client_names(session.home, connect(database), decided.verdict)
    named = [
        names.get(log.client, log.client)
        for log in decided.verdict.logs
        if log.client and log.state == "demonstrated"
    ]
    result: dict[str, Any] = decided.verdict.model_dump() | {
        "verdict": decided.file,
        "html": saved,
        "page": page,
        "anchored": decided.anchored,
        "clients": named,
    }
    pending = "" if decided.anchored else " The judge has not yet recorded it on the board."
    say(
        result,
        *_described(decided.verdict, names),
        "",
        f"The verdict is in {decided.file}, and to read or print in {saved.name} beside it.{pending}",
        *link,
    )


def _described(decided: "Verdict", names: dict[str, str]) -> list[str]:
    lines = [f"Case {decided.case}: {decided.outcome}", f"{decided.reason[:1].upper()}{decided.reason[1:]}."]
    if decided.contests:
        lines.append(f"It contests case {decided.contests.case}.")
    if suspect := decided.suspect:
        lines.append(f"Suspect: {suspect.url}" + (f", model {suspect.model}" if suspect.model else ""))
    if decided.steps:
        lines += [
            "",
            *table(("step", "result", ""), [(step.name, step.result, step.detail) for step in decided.steps]),
        ]
    if decided.logs:
        shown = [log for at, log in enumerate(decided.logs) if at < 5 or log.state == "demonstrated"]
        rows = [
            (
                names.get(log.client, log.client) if log.client else "(pooled)",
                log.state,
                f"{log.bits:.1f}",
                f"{log.tested} of {log.length}",
            )
            for log in shown
        ]
        lines += ["", *table(("log", "state", "bits", "triggers tested"), rows)]
        lines.append(f"Logs tested: {decided.logs_tested}. Queries: {decided.queries}.")
        if any(log.state == "unfinished" for log in decided.logs):
            lines.append(
                "An unfinished log was not opened to its end. If it did not fit, claim it with --client."
            )
    if decided.contest_until:
        until = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(decided.contest_until))
        lines += ["", f"Until {until} the accused can run: dawn contest {decided.case} MODEL.onnx"]
    return [
        *lines,
        "",
        f"Grade: {decided.grade or 'none'}. Isolation: {decided.isolation}. {decided.meaning}",
    ]
