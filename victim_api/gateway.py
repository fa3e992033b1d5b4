"""The two ways to run a gateway: as a server of its own, and around a function."""

import json
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from flask import Flask, Response

from dawn.errors import DawnError, InvalidInput
from dawn.inference.formats.wire import ServedModel
from dawn.service import processes, server
from dawn.service.faults import log
from dawn.service.home import Home
from dawn.verdict import MarksGrade
from victim_api import registry
from victim_api.serving import backends, metrics
from victim_api.serving.backends import Backend
from victim_api.serving.operator_routes import UNAVAILABLE
from victim_api.serving.worker import GatewayWorker
from victim_api.settings import Settings


def up(
    settings: Settings,
    host: str,
    port: int,
    workers: int,
    on_ready: Callable[[str, ServedModel], None],
    serving: server.Options = server.PLAIN,
) -> None:
    """Serve until a signal. SIGHUP moves to the current version, if that can be served."""

    def load() -> ServedModel:
        return processes.in_child_process(lambda: GatewayWorker(settings).served)

    listener = server.listen(host, port)
    url = server.url_of(listener, serving)
    with metrics.shared_by_workers():
        on_ready(url, load())
        server.run(lambda: GatewayWorker(settings).start(), listener, workers, serving, check=load)


def protect(
    predict: Backend,
    home: str | Path,
    model: str | None = None,
    *,
    rate: float | None = None,
    grade: MarksGrade = "witnessed",
    show: str = "scores",
    database: str | None = None,
    trusted_header: str | None = None,
    cors: Sequence[str] = (),
) -> Callable[[dict[str, Any], Any], Iterable[bytes]]:
    """Wrap a prediction function in a gateway, which adds the model's tint, its marks, or both.

    Each process starts its gateway with its first request, so a server may fork after this call.

    Args:
        predict: From a batch to its scores. A batch is an array, a list of texts, or for mixed columns a
            dict with an array for each. It must agree with the registered model.
        home: The folder in which that model is protected or registered.
        model: Its name, if the home has several.
        rate: The share of inputs to mark. By default none with a tint, and 0.005 without.
        grade: Who makes the draws of marks.
        show: "scores", "labels", or how many of the best scores.
        database: A PostgreSQL URL, in place of a file in the home.
        trusted_header: Take the client's name from this header, which your own proxy must set.
        cors: The origins of web pages that may call it.

    Returns:
        A WSGI application.

    Raises:
        InvalidInput: The function does not give the registered model's answers, or an option is bad.
    """
    place = Home(Path(home).expanduser())
    settings = Settings(
        place, model, database, rate, grade, show, trusted_header=trusted_header, origins=cors
    )
    registered = registry.current(place, model).model()
    try:
        backends.check_agreement(backends.function(predict, registered), registered, show != "labels")
    except InvalidInput:
        raise
    except Exception as error:  # its model may load later, so the first request checks it again
        log.warning("the function cannot be checked yet: it raised %s", type(error).__name__)
    starting = threading.Lock()

    @cache
    def app_of(process: int) -> Flask:
        return GatewayWorker(settings, predict).start()

    def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
        try:
            with starting:
                app = app_of(os.getpid())
        except DawnError as error:
            log.error("the gateway cannot start: %s", error)
            refusal = Response(json.dumps({"error": UNAVAILABLE}), 503, content_type="application/json")
            return refusal(environ, start_response)
        return app(environ, start_response)

    return application
