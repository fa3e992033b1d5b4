"""The command that brings a claim."""

import re
import sys
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from dawn.errors import InvalidInput
from dawn_cli import verdicts
from dawn_cli.owner import DatabaseUrl, ModelName, ModelVersion, connect
from dawn_cli.shell import command, group, owner, progress, say, session
from dawn_cli.verdicts import Wait

if TYPE_CHECKING:
    from dawn.inference.suspect import Suspect

_NOT_DEMONSTRATED = 3
app = group("")


@command(app)
def claim(
    suspect: Annotated[
        Path,
        Option(help="A TOML file that describes the suspect's API; or a suspect model's file or folder."),
    ],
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
        Literal["witnessed", "self-drawn", "self-attested"] | None,
        Option(help="By default the best you have."),
    ] = None,
    scheme: Annotated[
        Literal["tint", "marks", "chat"] | None, Option(help="By default the tint, and then the marks.")
    ] = None,
    send_probes: Annotated[
        bool,
        Option("--send-probes", help="Let the suspect see an older tint's probes, which may be your sample."),
    ] = False,
    require_demonstrated: Annotated[
        bool, Option("--require-demonstrated", help="Exit with status 3 on any other outcome.")
    ] = False,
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
    """Ask the judge to test a suspect. By default: every client, and each table and version, newest first."""
    from dawn_judge import suspects
    from victim_api import cases
    from victim_api.marks import losses
    from victim_api.owner_scheme import Accusation, Scope

    if not (parts := re.fullmatch(r"(\d{1,7})/(\d{1,7})", part)):
        raise InvalidInput("--part takes a number and how many parts there are, such as 2/5")
    scope, (api, file) = (
        Scope(client or (), pooled, (int(parts[1]), int(parts[2]))),
        suspects.read(suspect, progress),
    )
    if check:
        return _check(api, file, model, version, sample, database)
    if sample or (require_demonstrated and not wait):
        raise InvalidInput("--sample goes with --check" if sample else "--require-demonstrated must wait")

    if wait:
        chosen: dict[str, Any] = {"model": model, "version": version, "scheme": scheme, "grade": grade}
        main = owner(database).claim(suspect, **asdict(scope), **chosen, send_probes=send_probes)
        decisions = [main, *main.others]
        filed = [
            cases.Filed(one.verdict.case, one.version or 0, one.verdict.scheme or "", one.lost)
            for one in decisions
        ]
        (result, lines), outcomes = verdicts.described(main), [one.outcome for one in decisions]
    else:
        accusation = Accusation(api, scope, grade, send_probes, file)
        filed, outcomes = (
            list(cases.claims(session.home, connect(database), accusation, model, version, scheme)),
            [],
        )
        result, lines = verdicts.follow(filed[0].case, wait, database)

    first, *others = [
        {"case": one.case, "model_version": one.version, "scheme": one.scheme, "outcome": outcome}
        for one, outcome in zip_longest(filed, outcomes)
    ]
    lines += [f"Warning: {losses.warning(filed[0].lost)}."] * bool(filed[0].lost)
    if others:
        lines += ["", "That case is about version {model_version}, by its {scheme}.".format(**first)]
        lines += [
            "Version {model_version}, by its {scheme}, is case {case}: {outcome}".format(
                **other | {"outcome": other["outcome"] or "filed"}
            )
            for other in others
        ]
    say(result | first | {"lost": filed[0].lost, "other_cases": others}, *lines)
    if require_demonstrated and outcomes[0] != "demonstrated":
        sys.exit(_NOT_DEMONSTRATED)


def _check(
    suspect: "Suspect",
    file: bytes | None,
    model: str | None,
    version: int | None,
    sample: Path | None,
    database: str | None,
) -> None:
    from judge import trial_run
    from victim_api import harmless, registry
    from victim_api.chat import kept
    from victim_api.chat.owner import require_chat_format

    own = registry.current(session.home, model, version)
    if own.card.is_chat:
        if sample:
            raise InvalidInput("--sample cannot be applied to a chat model")
        require_chat_format(suspect)
        found = trial_run.check_chat(suspect, *kept.questions_and_tokens(own))
    else:
        rows = harmless.rows(own, connect(database), sample)
        found = trial_run.check(suspect, own.card, rows, own.model()(rows), sample is not None, file)
    if found.fault:
        raise InvalidInput(f"a hearing would fail: {found.fault}")
    say(
        {"ready": True, "queries": found.queries, "notes": found.notes},
        f"The {'file' if file else 'API'} answers as described. Nothing was filed.",
        *found.notes,
    )
