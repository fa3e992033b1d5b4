"""Commands that fetch, list and check verdicts."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dawn.errors import InvalidInput, Unavailable
from dawn_cli import findings
from dawn_cli.owner import DatabaseUrl, connect
from dawn_cli.shell import CaseId, command, group, say, session, spinner, table, utc

Wait = Annotated[bool, Option(help="Wait for the verdict; otherwise fetch it with `dawn case`.")]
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
    rows = [(c.case, utc(c.filed), c.model, c.contests or "", c.state, c.suspect or "") for c in found]
    stale = ["The judge did not answer for all: a saved verdict may have been overturned since."]
    say(
        {"cases": [each.model_dump() for each in found]},
        *table(("case", "filed", "model", "about", "state", "suspect"), rows),
        *([] if all(each.is_current for each in found) else stale),
    )


@command(verdict)
def verify(
    file: Annotated[Path, Argument(help="A verdict's signed file, or a saved page.")],
    judge_key: Annotated[Path, Option(help="The judge.json that its operator published.")],
    rpc: Annotated[str | None, Option(help="Also check it against the board, through this node.")] = None,
    html: Annotated[Path | None, Option(help="If it is valid, save it here as a printable page.")] = None,
) -> None:
    """Say whether a verdict is genuine, and still stands. Exits with 0 only if nothing says otherwise."""
    from dawn.pages import sentence
    from dawn.protocol import Identity
    from dawn.service import files
    from dawn.verdict import Altered
    from judge.pages import documents, saved
    from judge.pages.record import File, Record
    from judge.pages.wording import Account

    judge = files.read(judge_key, Identity)
    try:
        genuine = saved.check(files.read_text(file), judge)
    except Altered as error:
        raise InvalidInput(f"Altered: do not rely on it. {sentence(str(error))}") from None
    known: dict[str, Any] = {"as_of": int(time.time())}
    if genuine.record:  # only its signed parts
        known |= {"later": genuine.record.later, "statements": genuine.record.statements}
    checked = File(genuine.envelope, judge, Record(**known))
    if rpc:
        from ledger import anchors

        found = anchors.find(checked.verdict, checked.digest, judge, anchors.board_of(judge, rpc))
        known |= {"board": found.state, "block": found.block, "overturned_on_board": found.overturned}
        checked = File(genuine.envelope, judge, Record(**known))
    says = Account(checked)
    if checked.is_set_aside or checked.record.board in ("absent", "contradicted"):
        raise InvalidInput(f"{says.checked}. {says.standing}")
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
        result | {"page_unchecked": bool(genuine.caveat)},
        f"{says.checked}. {says.standing}" + " Give --rpc to ask it." * (not rpc),
        *filter(None, [genuine.caveat]),
        "",
        *findings.described(checked, {}),
    )


def follow(case: str, wait: bool, database: str | None) -> tuple[dict[str, Any], list[str]]:
    """What to print of a case: as JSON, and as lines."""
    from dawn.protocol import Identity
    from dawn.service import files
    from judge.pages import documents
    from judge.pages.record import File, Record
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
    record = Record(
        as_of=int(time.time()),
        contest_until=decided.contest_until,
        later=decided.later,
        statements=decided.statements,
        judge_asked=decided.is_complete,
    )
    file = File(decided.envelope, files.read(session.home.judge, Identity), record)
    files.write(saved, documents.page_of(file, False).encode())
    found, store = decided.verdict, connect(database)
    names = cases.client_names(session.home, store, found)
    proved = {
        log.client: names.get(log.client, log.client)
        for log in found.logs
        if log.client and log.state == "demonstrated" and not file.is_set_aside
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
        "outcome": "overturned" if file.is_set_aside else found.outcome,
        "outcome_as_issued": found.outcome,
        "verdict": decided.file,
        "html": saved,
        "page": page,
        "anchored": decided.anchored,
        "clients": named,
        "shared_with": shared,
    }
    pending = "" if decided.anchored else " The judge has not yet recorded it on the board."
    return result, [
        *findings.described(file, names),
        *findings.naming(found, named, shared),
        "",
        f"The verdict is in {decided.file}, and to read or print in {saved.name} beside it.{pending}",
        *link,
    ]
