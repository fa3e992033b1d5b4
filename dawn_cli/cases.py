"""Commands that bring cases and read verdicts."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from dawn.errors import InvalidInput, Unavailable
from dawn_cli import findings
from dawn_cli.owner import DatabaseUrl, ModelName, ModelVersion, OnnxFile, connect, onnx_of
from dawn_cli.shell import CaseId, command, group, say, session, spinner, table, utc

Wait = Annotated[bool, Option(help="Wait for the verdict; otherwise fetch it with `dawn case`.")]

app, verdict = group(""), group("Signed verdicts.")
app.add_typer(verdict, name="verdict")


@command(app)
def claim(
    suspect: Annotated[Path, Option(help="A TOML file that describes the suspect's API.")],
    client: Annotated[
        list[str] | None, Option(help="Test only this client's watermark; may be repeated.")
    ] = None,
    pooled: Annotated[
        bool, Option("--pooled", help="Test only what all clients share: the tint, or the pooled log.")
    ] = False,
    part: Annotated[
        str, Option(help="One part of a sweep that is too large for one case, such as 2/5.")
    ] = "1/1",
    model: ModelName = None,
    version: ModelVersion = None,
    grade: Annotated[
        Literal["witnessed", "self-attested"] | None, Option(help="By default the best you have.")
    ] = None,
    scheme: Annotated[
        Literal["tint", "marks"] | None, Option(help="By default the tint, and then the marks.")
    ] = None,
    wait: Wait = True,
    database: DatabaseUrl = None,
) -> None:
    """Ask the judge to test a suspect. By default: every client, and each version, newest first."""
    from dawn.inference import descriptions
    from dawn.inference.suspect import Suspect
    from dawn.service import files
    from victim_api import cases
    from victim_api.marks import losses
    from victim_api.marks.exhibits import Scope

    parts = re.fullmatch(r"([1-9]\d{0,6})/(\d{1,7})", part)
    if not parts or int(parts[1]) > int(parts[2]):
        raise InvalidInput("--part takes a number and how many parts there are, such as 2/5")
    if bool(client) + pooled + (part != "1/1") > 1:
        raise InvalidInput("give at most one of --client, --pooled and --part")
    scope, described = (
        Scope(client or (), pooled, (int(parts[1]), int(parts[2]))),
        files.read_toml(suspect, Suspect, descriptions.tidy),
    )
    reports = []
    for filed in cases.claims(
        session.home, connect(database), described, scope, model, version, grade, scheme
    ):
        result, lines = _follow(filed.case, wait, database)
        result |= {"model_version": filed.version, "lost": filed.lost, "scheme": filed.scheme}
        reports.append((result, [*lines, f"Warning: {losses.warning(filed.lost)}."] if filed.lost else lines))
        if wait and (
            result["outcome"] == "demonstrated" or (result["queries"] and not result["triggers_shown"])
        ):
            break
    result, lines = next((each for each in reports if each[0].get("outcome") == "demonstrated"), reports[0])
    others = [
        {key: each.get(key) for key in ("case", "model_version", "scheme", "outcome")}
        for each, _ in reports
        if each is not result
    ]
    if others:
        lines += ["", f"That case is about version {result['model_version']}, by its {result['scheme']}."]
        lines += [
            "Version {model_version}, by its {scheme}, is case {case}: ".format(**each)
            + (each["outcome"] or "filed")
            for each in others
        ]
    say(result | {"other_cases": others}, *lines)


@command(app)
def contest(
    case: CaseId, file: OnnxFile, model: ModelName = None, wait: Wait = True, database: DatabaseUrl = None
) -> None:
    """Contest a verdict with the registered model that your API served."""
    from victim_api import cases

    result, lines = _follow(
        cases.contest(session.home, connect(database), case, onnx_of(file), model), wait, database
    )
    if result.get("outcome") == "rejected" and result.get("control") is False:
        lines.append(f"If you run this API, `dawn control {case}` shows how to prove it.")
    say(result, *lines)


@command(app)
def control(case: CaseId) -> None:
    """Show what your API must serve, to prove in a contest that it is yours."""
    from dawn import protocol
    from ledger import accounts
    from victim_api import accusations

    case = protocol.case_id(case)
    proof = accusations.offer_proof(session.home, case, accounts.load_or_create(session.home.account).address)
    path = protocol.CONTROL_PATH + case
    say(
        {"path": path, "content": proof},
        f"Until your contest is decided, answer GET {path} on the API's own host and port with:",
        proof,
        f"A gateway or `dawn serve` that runs from {session.home.path} does so from now on.",
    )


@command(app)
def case(case: CaseId, database: DatabaseUrl = None) -> None:
    """Wait for the verdict of a case that you are party to, and save it."""
    result, lines = _follow(case, True, database)
    say(result, *lines)


@command(app, "cases")
def list_cases(most: Annotated[int, Option(min=1, help="How many to show.")] = 50) -> None:
    """List the cases that you have filed, newest first."""
    from victim_api import case_list

    found = case_list.of(session.home, most)
    rows = [
        (c.case, utc(c.filed), c.model, "contest" if c.contests else "claim", c.state, c.suspect or "")
        for c in found
    ]
    stale = ["The judge did not answer for all: a saved verdict may have been overturned since."]
    say(
        {"cases": [each.model_dump() for each in found]},
        *table(("case", "filed", "model", "kind", "state", "suspect"), rows),
        *([] if all(each.is_current for each in found) else stale),
    )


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
    say(result, *findings.described(decided, {}, decided.contest_until), "", standing)


def _follow(case: str, wait: bool, database: str | None) -> tuple[dict[str, Any], list[str]]:
    """What to print of a case: as JSON, and as lines."""
    from dawn.protocol import Identity
    from dawn.service import files
    from judge.pages.documents import verdict_page
    from victim_api import cases

    page = None
    with suppress(Unavailable):  # the case is filed, and waiting for it outlasts an outage
        page = cases.page(session.home, case)
    link = [f"The case's page, for anyone whom you give this link: {page}"] if page else []
    if not wait:
        return {"case": case, "page": page}, [f"Filed. Fetch the verdict with: dawn case {case}", *link]
    with spinner(f"Case {page or case}") as progress:
        decided = cases.await_verdict(session.home, case, progress)
    saved = decided.file.with_suffix(".html")
    files.write(saved, verdict_page(decided.envelope, files.read(session.home.judge, Identity)).encode())
    found, store = decided.verdict, connect(database)
    names = cases.client_names(session.home, store, found)
    proved = {
        log.client: names.get(log.client, log.client)
        for log in found.logs
        if log.client and log.state == "demonstrated"
    }
    others = {name: cases.recipients(session.home, store, found, name) for name in proved.values()}
    # Where the verdict does not say who is named, or no longer can, this gateway's own records decide.
    doubtful = cases.shared_since_filing(session.home, store, found)
    named = [
        name
        for client, name in proved.items()
        if (not others[name] if found.named is None else client in found.named and name not in doubtful)
    ]
    shared = {name: others[name] for name in proved.values() if name not in named}
    result: dict[str, Any] = found.model_dump() | {
        "verdict": decided.file,
        "html": saved,
        "page": page,
        "anchored": decided.anchored,
        "clients": named,
        "shared_with": shared,
    }
    pending = "" if decided.anchored else " The judge has not yet recorded it on the board."
    return result, [
        *findings.described(found, names, decided.contest_until or found.contest_until),
        *findings.naming(found, named, shared),
        "",
        f"The verdict is in {decided.file}, and to read or print in {saved.name} beside it.{pending}",
        *link,
    ]
