"""What every gateway shows its operator, and keeps from its clients."""

from collections.abc import Callable
from typing import Any

from flask import Flask, Response
from prometheus_client import CONTENT_TYPE_LATEST

from dawn.errors import Unavailable
from dawn.service import logs, server
from dawn.service.database import Database
from dawn.service.home import Home
from victim_api import copying, status
from victim_api.registry import Registration
from victim_api.serving import owner_page
from victim_api.serving.access import Access
from victim_api.serving.metrics import Metrics

UNAVAILABLE = "the model is not available; try again"


def add(
    app: Flask,
    access: Access,
    home: Home,
    database: Database,
    version: Registration,
    metrics: Metrics,
    check_ready: Callable[[], None],
) -> None:
    @app.get("/metrics")
    def show_metrics() -> Response:
        access.require_operator()
        try:
            check_ready()
            signals = copying.signals(database, version.commitment)
        except Unavailable:
            signals = None
        return Response(metrics.render(signals), content_type=CONTENT_TYPE_LATEST)

    @app.get("/status")
    def show_status() -> dict:
        access.require_operator()
        return status.of(home, database, version).model_dump()

    app.add_url_rule("/owner", "owner", lambda: owner_page.show(access, home, database, version))


def failure(
    metrics: Metrics, environ: dict[str, Any], error: Exception
) -> tuple[dict[str, str], int, dict[str, str]]:
    body, code, headers = server.error_response(error)
    metrics.errors.labels(code).inc()
    if code == 503:  # the cause names the database or the upstream, which is not a client's business
        environ[logs.CAUSE] = body["error"]
        body = {"error": UNAVAILABLE}
    return body, code, headers
