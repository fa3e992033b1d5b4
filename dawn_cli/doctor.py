"""`dawn doctor`: try each part that a user may need, and say how to get those that are missing."""

import sys
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec

from dawn.columns import table
from dawn.errors import DawnError, NotFound
from dawn_cli.owner import DatabaseUrl, connect
from dawn_cli.shell import command, group, needs_lab, say, session

app = group("")


def _lab() -> str:
    needs_lab("the demo, a study or a PyTorch export")
    return "installed"


def _ray() -> str:
    if not find_spec("ray"):
        raise NotFound("a study on a cluster needs `pip install '.[cluster]'` in the project's folder")
    return "installed"


def _anvil() -> str:
    from ledger import anvil

    return anvil.binary()


def _sandbox() -> str:
    from judge.isolation import launch
    from judge.settings import Settings

    launch.check(settings := Settings(session.home))
    return settings.isolation


def _board() -> str:
    from ledger.board import Board

    (board := Board.of(session.home)).check()
    return f"{board.chain.contract} on chain {board.chain.chain_id}"


def _judge() -> str:
    from victim_api.judge_client import JudgeClient

    (judge := JudgeClient(session.home)).attest()
    return f"{judge.identity.url} runs the pinned code"


def _models() -> str:
    from victim_api import registry

    found = list(registry.every(session.home)) or registry.versions(session.home)
    return ", ".join(
        f"{registration.name} version {registration.version}" for registration in found if registration.file()
    )


@command(app)
def doctor(database: DatabaseUrl = None) -> None:
    """Name what is missing, and how to get it. Exits with 1 if something that is set up does not work."""

    def triggers() -> str:
        if not (database or session.home.triggers.exists()):
            raise NotFound("there is no database yet: run `dawn client add`")
        with closing(connect(database)) as opened:
            opened.ping()
        return "the database opens"

    home = session.home
    parts: dict[str, tuple[Callable[[], str], bool]] = {  # a check, and whether the home depends on it
        "lab extra": (_lab, False),
        "cluster extra": (_ray, False),
        "anvil": (_anvil, home.chain_state.exists()),
        "sandbox": (_sandbox, home.court.exists()),
        "board": (_board, home.chain.exists()),
        "judge": (_judge, home.judge.exists()),
        "models": (_models, home.models.exists()),
        "triggers": (triggers, bool(database) or home.triggers.exists()),
    }
    rows = []
    for name, (check, set_up) in parts.items():
        try:
            rows.append((name, "ok", check()))
        except (DawnError, OSError) as error:
            rows.append((name, "broken" if set_up else "missing", str(error)))
    header = ("part", "state", "detail")
    say({"checks": [dict(zip(header, row, strict=True)) for row in rows]}, *table(header, rows))
    sys.exit(int(any(state == "broken" for _, state, _ in rows)))
