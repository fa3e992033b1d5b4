"""Start the judge."""

from collections.abc import Callable

from flask import Flask

from dawn.protocol import Identity
from dawn.service import files, server
from judge import api, operator_data
from judge.isolation import launch
from judge.parts import Parts
from judge.runner import Runner
from judge.settings import Settings


def up(
    settings: Settings,
    host: str,
    port: int,
    public_url: str | None,
    workers: int,
    on_ready: Callable[[Identity], None],
    serving: server.Options = server.PLAIN,
) -> None:
    """Check everything that can be checked, publish `judge.json`, and serve until a signal."""
    _ = settings.policy
    listener = server.listen(host, port)
    url = public_url or server.url_of(listener, serving)
    parts = Parts(settings, url)
    parts.database.close()
    parts.board.check()
    operator_data.check(settings.shadows, settings.reference)
    launch.check(settings)
    files.write(settings.home.judge, parts.identity.as_file())

    def create_app() -> Flask:
        own = Parts(settings, url)
        own.board.node.origin = own.hurried_board.node.origin = "its private address"  # errors reach parties
        runner = Runner(own)
        runner.start()
        return api.create_app(own, runner.filed.set)

    on_ready(parts.identity)
    server.run(create_app, listener, workers, serving, settings.home.court)
