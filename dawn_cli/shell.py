"""What all commands share: `--home`, `--json`, and printing."""

import inspect
import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dawn.errors import InvalidInput, one_line
from dawn.service.home import Home

if TYPE_CHECKING:
    from dawn_judge.owner import Owner

HomeOption = Annotated[Path | None, typer.Option(help="Where state is kept: DAWN_HOME, or else ~/.dawn.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
CaseId = Annotated[str, typer.Argument(help="The case's 32 hexadecimal digits.")]
Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")]
Workers = Annotated[int, typer.Option(min=1, max=256, help="Server processes.")]


@dataclass
class Session:
    home: Home = field(
        default_factory=lambda: Home(Path(os.environ.get("DAWN_HOME") or "~/.dawn").expanduser())
    )
    json: bool = False


session = Session()


def options(home: HomeOption = None, as_json: JsonOption = False) -> None:
    if home:
        session.home = Home(home.expanduser())
    session.json |= as_json


def group(help: str) -> typer.Typer:
    return typer.Typer(help=help, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def command(app: typer.Typer, name: str | None = None) -> Callable[[Callable[..., None]], None]:
    """Add a command that takes the shared options after its name too."""

    def add(function: Callable[..., None]) -> None:
        @wraps(function)
        def run(home: Path | None, as_json: bool, **arguments: Any) -> None:
            options(home, as_json)
            if function.__name__ != "restore":
                session.home.require_whole()
            function(**arguments)

        parameters = [
            *inspect.signature(function).parameters.values(),
            *inspect.signature(options).parameters.values(),
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = function.__annotations__ | options.__annotations__
        app.command(name)(run)

    return add


def say(result: dict[str, Any], *lines: str) -> None:
    """The result as JSON, or the lines for people. Control characters in them never reach the terminal."""
    safe = ("".join(c if c.isprintable() else " " for c in line) for line in lines)
    print(json.dumps(result, default=str) if session.json else "\n".join(safe), flush=True)


def utc(seconds: float) -> str:
    from dawn import pages

    return pages.utc(seconds)


def progress(note: str) -> None:
    if not session.json:
        print(one_line(f"{note[:1].upper()}{note[1:]} ...", 300), file=sys.stderr, flush=True)


def owner(database: str | None = None) -> "Owner":
    from dawn_judge.owner import Owner

    return Owner(session.home.path, database, progress)


def shape_of(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(side) for side in text.replace("x", ",").split(",")]
    except ValueError:
        raise InvalidInput("--shape takes the sides of one input, such as 3,224,224") from None


def needs_lab(what: str, beyond_torch: Sequence[str] = ("matplotlib", "timm", "transformers")) -> None:
    if not all(map(find_spec, ("torch", "onnxscript", *beyond_torch))):
        raise InvalidInput(f"{what} needs the lab extra: run `pip install '.[lab]'` in the project's folder")
