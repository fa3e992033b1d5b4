"""Serve a chat model behind OpenAI's routes: plainly, or as a gateway with its tint, keys and quotas."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from flask import Flask, Response, request

from dawn import limits
from dawn.errors import InvalidInput
from dawn.inference.formats import openai_chat
from dawn.inference.formats.common import read_json
from dawn.schemes.chat.serving import ServedTint
from dawn.service import bridge, logs, server
from victim_api import accusations, registry, schema
from victim_api.chat import kept
from victim_api.chat.completions import Completion, Writer
from victim_api.clients import Gate
from victim_api.serving import metrics, operator_routes, routes
from victim_api.serving.access import Access
from victim_api.settings import Settings
from victim_api.tally import UsageTally

Loader = Callable[[Path, ServedTint | None, int], Writer]  # from a folder, its tint and a number of threads
_TYPES = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}


def create_app(
    writer: Writer,
    name: str,
    origins: Sequence[str] = (),
    identify: Callable[[], str] = str,
    admit: Callable[[str], None] = lambda _: None,
    check_ready: Callable[[], None] = lambda: None,
    fail: Callable[[Exception], tuple[dict[str, str], int, dict[str, str]]] = server.error_response,
) -> Flask:
    """`identify` names the caller, and `admit` counts its request. Either may raise."""
    app = routes.empty_app(origins)

    def refusal(error: Exception) -> tuple[dict[str, Any], int, dict[str, str]]:
        said, status, headers = fail(error)
        kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
        return (
            {"error": {"message": said["error"], "type": kind, "param": None, "code": None}},
            status,
            headers,
        )

    def events(completion: Completion) -> Iterator[str]:
        try:
            yield from (f"data: {json.dumps(chunk)}\n\n" for chunk in completion.chunks())
            yield "data: [DONE]\n\n"
        except Exception as error:  # the status has gone out, so the stream itself must say it
            yield f"data: {json.dumps(refusal(error)[0])}\n\n"

    @app.post(openai_chat.ROUTE)
    def complete() -> Response | dict[str, Any]:
        client = identify()  # before the body is read
        completion = Completion(
            read_json(server.read_body(request, limits.CHAT_REQUEST_BYTES)), writer, name, client
        )
        admit(client)
        if not completion.is_streamed:
            return completion.whole()
        return Response(
            events(completion),
            mimetype=bridge.STREAM,
            headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"},
        )

    @app.get("/v1/models")
    def models() -> dict[str, Any]:
        identify()
        return {
            "object": "list",
            "data": [{"id": name, "object": "model", "created": 0, "owned_by": "owner"}],
        }

    @app.get("/v2/health/ready")
    @app.get("/health")
    def ready() -> dict[str, Any]:
        check_ready()
        return {"name": name, "ready": True}

    app.add_url_rule("/v2/health/live", "live", lambda: {"live": True})
    app.register_error_handler(Exception, refusal)
    return app


class ChatGateway:
    """One worker of a chat model's gateway. Make it after a fork."""

    def __init__(self, settings: Settings, load: Loader) -> None:
        given = {"--rate": settings.rate, "--dry": settings.dry, "--upstream": settings.upstream}
        if unapplied := [option for option, value in (given | {"--show": settings.top}).items() if value]:
            raise InvalidInput(f"{' and '.join(unapplied)} cannot be applied to a chat model")
        self._settings, self.version = settings, registry.current(settings.home, settings.model)
        self._writer = load(kept.folder_of(self.version), kept.tint_of(self.version), settings.threads)
        self._database = schema.connect(settings.home, settings.database)
        self._gate, self._metrics = Gate(self._database), metrics.Metrics()
        self._access = Access(settings, self._gate)
        self._tally = UsageTally(self._database, self.version.commitment)

    def start(self) -> Flask:
        self._tally.start()
        name, settings, ready = self.version.name, self._settings, self._database.ping
        app = create_app(self._writer, name, settings.origins, self._identify, self._admit, ready, self._fail)
        operator_routes.add(
            app, self._access, settings.home, self._database, self.version, self._metrics, ready
        )
        accusations.add_routes(app, settings.home)
        return app

    def _identify(self) -> str:
        client = request.environ[logs.CLIENT] = self._access.client()
        return client

    def _admit(self, client: str) -> None:
        self._gate.quotas.spend(client, 1)
        self._tally.add(client, "queries")
        self._metrics.rows.inc()

    def _fail(self, error: Exception) -> tuple[dict[str, str], int, dict[str, str]]:
        return operator_routes.failure(self._metrics, request.environ if request else {}, error)
