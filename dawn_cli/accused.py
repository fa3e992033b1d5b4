"""Commands for a party whose API a verdict names."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from dawn import limits
from dawn.errors import InvalidInput, TooLarge
from dawn_cli.owner import DatabaseUrl, ModelName, connect
from dawn_cli.shell import CaseId, command, group, progress, say, session
from dawn_cli.verdicts import Wait, follow

app = group("")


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
def statement(case: CaseId, file: Annotated[Path, Argument(help="Your statement, as plain text.")]) -> None:
    """Sign a statement, and have the judge show it beside the verdict. It cannot be withdrawn."""
    from dawn.service import files
    from victim_api import defence

    text = "\n".join(files.read_text(file).splitlines()).strip()
    if not text or "\0" in text or text.startswith(("%PDF", "{\\rtf")):
        raise InvalidInput(f"{file} must hold your statement as plain UTF-8 text")
    if len(text) > limits.STATEMENT_CHARACTERS:
        raise TooLarge(
            f"a statement may have {limits.STATEMENT_CHARACTERS:,} characters, and this has {len(text):,}"
        )
    defence.state(session.home, case, text)
    say({"case": case, "characters": len(text)}, "Filed. The verdict's page now shows your statement.")


@command(app)
def retest(
    case: CaseId,
    auth: Annotated[
        str | None, Option(envvar="DAWN_RETEST_AUTH", help="A key to your API, such as 'Bearer abc'.")
    ] = None,
    auth_header: Annotated[
        Literal["Authorization", "X-API-Key", "API-Key"] | None, Option(help="By default the hearing's.")
    ] = None,
    wait: Wait = True,
) -> None:
    """Have the hearing's inputs sent to your API again. It adds to the record, and erases nothing."""
    from dawn.filings import Again
    from victim_api import defence

    asked = Again.parse({"auth": auth, "auth_header": auth_header}, "the retest")
    result, lines = follow(defence.retest(session.home, case, asked), wait, None)
    say(result, *lines)


@command(app)
def contest(
    case: CaseId,
    file: Annotated[
        Path | None, Argument(help="The ONNX file or Hugging Face folder that you served.")
    ] = None,
    model: ModelName = None,
    version: Annotated[
        int | None,
        Option(help="The version that was served, if the file has had several tints or logs of marks."),
    ] = None,
    wait: Wait = True,
    database: DatabaseUrl = None,
    check: Annotated[bool, Option("--check", help="Say whether it can succeed, and file nothing.")] = False,
    anyway: Annotated[bool, Option("--anyway", help="File it even if it cannot succeed.")] = False,
) -> None:
    """Contest a verdict with the registered model that your API served."""
    from dawn_judge import reading
    from victim_api import cases, defence
    from victim_api.chat import folder

    if file is None and not check:
        raise InvalidInput("name the model that your API served, or give --check")
    path, store = (
        reading.onnx_of(file, progress) if file and not folder.is_chat(file) else file,
        connect(database),
    )
    prospect = defence.prospect(session.home, store, case, path, model)
    if check or path is None:
        return say(prospect.model_dump(), prospect.reason)
    prospect.require(anyway)
    if not session.json:
        print(prospect.reason, file=sys.stderr)
    result, lines = follow(cases.contest(session.home, store, case, path, model, version), wait, database)
    if result.get("outcome") == "rejected" and result.get("control") is False:
        lines.append(f"If you run this API, `dawn control {case}` shows how to prove it.")
    say(result | {"prospect": prospect.model_dump()}, *lines)
