"""The `dawn` command. Commands import what they need when they run, so that `--help` is quick."""

import json
import sys

import typer

from dawn.errors import DawnError, one_line
from dawn_cli import (
    accused,
    audit,
    cases,
    clients,
    doctor,
    operator,
    owner,
    party,
    serving,
    shell,
    studies,
    tint,
    tools,
    verdicts,
)

app = shell.group("Prove that an API serves a model extracted from yours.")
app.callback()(shell.options)
for part in (
    tools,
    operator,
    party,
    tint,
    owner,
    clients,
    serving,
    cases,
    verdicts,
    accused,
    audit,
    studies,
    doctor,
):
    app.add_typer(part.app)


def main() -> None:
    try:
        sys.exit(app(args=sys.argv[1:] or ["--help"], prog_name="dawn", standalone_mode=False))
    except typer.TyperException as error:
        message, status = error.format_message(), 2
    except DawnError as error:
        message, status = str(error), 1
    except OSError as error:
        message, status = f"{error.filename}: {error.strerror}" if error.filename else str(error), 1
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    message = one_line(message, 1000)
    if "--json" in sys.argv:
        print(json.dumps({"error": message}))
    print(f"error: {message}", file=sys.stderr)
    sys.exit(status)
