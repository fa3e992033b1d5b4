"""The command that brings a claim."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from dawn.errors import InvalidInput
from dawn_cli.owner import DatabaseUrl, ModelName, ModelVersion, connect
from dawn_cli.shell import command, group, say, session
from dawn_cli.verdicts import Wait, follow

if TYPE_CHECKING:
    from dawn.inference.suspect import Suspect

app = group("")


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
    check: Annotated[
        bool, Option("--check", help="Only try the description, from here and with harmless inputs.")
    ] = False,
    sample: Annotated[
        Path | None,
        Option(help="With --check: typical inputs that the suspect may see, to test its labels' order."),
    ] = None,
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
    if check:
        return _check(described, model, version, sample, database)
    if sample:
        raise InvalidInput("--sample goes with --check")
    reports = []
    for filed in cases.claims(
        session.home, connect(database), described, scope, model, version, grade, scheme
    ):
        result, lines = follow(filed.case, wait, database)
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


def _check(
    suspect: "Suspect", model: str | None, version: int | None, sample: Path | None, database: str | None
) -> None:
    from judge import trial_run
    from victim_api import harmless, registry

    own = registry.versions(session.home, model, version)[-1]
    rows = harmless.rows(own, connect(database), sample)
    found = trial_run.check(suspect, own.card, rows, own.model()(rows), is_typical=sample is not None)
    if found.fault:
        raise InvalidInput(f"a hearing would fail: {found.fault}")
    say(
        {"ready": True, "queries": found.queries, "notes": found.notes},
        "The API answers as described. Nothing was filed.",
        *found.notes,
    )
