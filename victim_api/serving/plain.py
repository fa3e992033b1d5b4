"""`dawn serve`: the gateway's server with no DAWN in it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from flask import Flask

from dawn.inference.formats.wire import ServedModel
from dawn.service import bridge, processes, server
from dawn.service.home import Home
from victim_api import accusations
from victim_api.intake import models
from victim_api.intake.models import Options, Prepared
from victim_api.serving import backends, batches, routes
from victim_api.serving.backends import Backend
from victim_api.serving.batches import Batcher, Job
from victim_api.serving.express import Express


def serve(
    home: Home,
    path: Path,
    host: str,
    port: int,
    on_ready: Callable[[str, ServedModel], None],
    workers: int = 1,
    threads: int = 1,
    options: Options | None = None,
    show: str = "scores",
    name: str | None = None,
    origins: Sequence[str] = (),
    serving: server.Options = server.PLAIN,
) -> None:
    def load() -> tuple[Prepared, ServedModel]:
        own = models.read(path, options or Options(), threads)
        return own, backends.served_model(own.model, own.file, name or path.stem, 1, own.labels, show)

    def create_app() -> Flask:
        accusations.add_routes(app := app_of(*load(), threads, origins), home)
        return app

    def check() -> ServedModel:
        return processes.in_child_process(lambda: load()[1])

    served = check()
    listener = server.listen(host, port)
    on_ready(server.url_of(listener, serving), served)
    server.run(create_app, listener, workers, serving, check=check)


def app_of(own: Prepared, served: ServedModel, threads: int = 1, origins: Sequence[str] = ()) -> Flask:
    backend: Backend = own.model
    if models.contradiction(own.model, own.file):
        backend = _with_own_label(backend, own)

    def score(jobs: list[Job]) -> None:
        batches.fill(jobs, lambda some: backend(batches.rows_of(some)))

    batcher = Batcher(score, lambda _: None, *batches.sized_for(own.model, threads))
    app = routes.create_app(served, lambda client, rows: batcher(Job(client, rows)), origins=origins)
    app.extensions[bridge.EXPRESS] = Express(served, batcher)
    return app


def _with_own_label(backend: Backend, own: Prepared) -> Backend:
    values = models.label_values(own.model, own.file)

    def answer(rows: np.ndarray) -> np.ndarray:
        scores, named = backend(rows), models.own_classes(own.model, values, rows)
        return np.column_stack([scores, np.where(named < 0, scores.argmax(axis=1), named).astype(np.float32)])

    return answer
