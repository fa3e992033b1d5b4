"""Start the judge."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from flask import Flask

from dawn.protocol import Identity
from dawn.service import files, server
from judge.isolation import launch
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
    with ThreadPoolExecutor() as beside:  # a trial worker starts while the chain's slow libraries load
        sandbox_check = beside.submit(launch.check, settings)
        from judge import api
        from judge.parts import Parts
        from judge.runner import Runner

        parts = Parts(settings, url)
        parts.database.close()
        parts.board.check()
        parts.operator_data.check()
        sandbox_check.result()
    files.write(settings.home.judge, parts.identity.as_file())

    def create_app() -> Flask:
        own = Parts(settings, url, parts.operator_data)
        own.board.node.origin = own.hurried_board.node.origin = "its private address"  # errors reach parties
        runner = Runner(own)
        runner.start()
        return api.create_app(own, runner.filed.set)

    on_ready(parts.identity)
    server.run(create_app, listener, workers, serving, settings.home.court)
