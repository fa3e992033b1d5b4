"""Run a WSGI application under gunicorn, and answer its errors."""

import gc
import math
import resource
import socket
import ssl
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException

from dawn.errors import HTTP_STATUS, DawnError, InvalidInput, Throttled, TooLarge
from dawn.service import bridge, logs
from dawn.service.faults import log, log_fault

_THREADS = 64
_YOUNG_OBJECTS = 2000  # between two collections, so that each is brief
_OPEN_FILES = 65_536
_UNREAD_MS = 60_000  # for which a client may leave its answer unread


@dataclass(frozen=True)
class Options:
    """What the operator of any of our servers may choose."""

    certificate: Path | None = None
    key: Path | None = None  # unless it is in the certificate's file
    json_logs: bool = False
    access_log: bool = False

    def __post_init__(self) -> None:
        if self.key and not self.certificate:
            raise InvalidInput("--tls-key needs --tls-cert")
        self.check_certificate()

    def check_certificate(self) -> None:
        try:
            if self.certificate:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key, "")
        except OSError:
            raise InvalidInput(
                "--tls-cert and --tls-key must be a readable PEM certificate and its unencrypted key"
            ) from None


PLAIN = Options()


def listen(host: str, port: int) -> socket.socket:
    """Take the port first, so that a busy one is a clear error and port 0 has a number."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InvalidInput(f"cannot listen on {host}:{port}: {error}") from None
    if sys.platform == "linux":
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNREAD_MS)
    return listener


def url_of(listener: socket.socket, options: Options = PLAIN) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    scheme = "https" if options.certificate else "http"
    return f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"


def run(
    create_app: Callable[[], Any],
    listener: socket.socket,
    workers: int,
    options: Options = PLAIN,
    spool: Path | None = None,
    check: Callable[[], object] = lambda: None,
) -> None:
    """Serve until a signal. Each worker calls `create_app` after its fork.

    SIGHUP replaces the workers, unless the certificate is bad or `check` raises. Then the old ones serve on.
    """
    settings = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "worker_class": "dawn.service.connections.HttpWorker",
        "keepalive": 75,
        "timeout": 120,
        "graceful_timeout": 5,
        "loglevel": "warning",
        "control_socket_disable": True,
        "certfile": options.certificate and str(options.certificate),
        "keyfile": options.key and str(options.key),
        "on_starting": lambda _: logs.configure(options.json_logs, options.access_log),
        "on_reload": lambda _: logs.configure(options.json_logs, options.access_log),
    }

    class Application(BaseApplication):
        def load_config(self) -> None:
            for name, value in settings.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            try:
                application = bridge.Bridge(create_app(), _THREADS, spool)
            except DawnError as error:
                log.error("a worker cannot start: %s", error)
                sys.exit(1)  # gunicorn tries again, so the service outlives an outage of its database
            gc.freeze()  # or each full collection walks every module, and all requests wait for it
            gc.set_threshold(_YOUNG_OBJECTS)
            return application

    class Master(Arbiter):
        def handle_hup(self) -> None:
            try:
                options.check_certificate()
                check()
            except (DawnError, OSError) as error:
                log.error("the reload was refused, and nothing has changed: %s", error)
            else:
                super().handle_hup()

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
    Master(Application()).run()


def error_response(error: Exception) -> tuple[dict[str, str], int, dict[str, str]]:
    """Any exception as `{"error": message}`, a status and headers."""
    if isinstance(error, DawnError):
        status = next(code for kind, code in HTTP_STATUS.items() if isinstance(error, kind))
        wait = {"Retry-After": str(max(1, math.ceil(error.seconds)))} if isinstance(error, Throttled) else {}
        return {"error": str(error)}, status, wait
    if isinstance(error, HTTPException):
        headers = {name: value for name, value in error.get_headers() if name == "Allow"}
        return {"error": error.description or error.name}, error.code or 400, headers
    if isinstance(error, MemoryError):
        return {"error": "the server is short of memory; try again"}, 503, {}
    log_fault(error)
    return {"error": "internal error"}, 500, {}


def finished(request: Any, response: Response) -> Response:
    """Name a Flask request in its response, and in the log."""
    response.headers[logs.HEADER] = logs.request_id(request.environ)
    logs.answered(request.environ, str(request.url_rule or ""), response.status_code)
    return response


def expect_body(request: Request, limit: int) -> None:
    """Werkzeug alone would cut a chunked body off at the limit, without an error. So it may read one more."""
    request.max_content_length = request.environ[bridge.MOST] = limit + 1
    if (request.content_length or 0) > limit:
        raise TooLarge(f"the body may have at most {limit} bytes")


def read_body(request: Request, limit: int) -> bytes:
    expect_body(request, limit)
    if len(body := request.get_data(cache=False)) > limit:
        raise TooLarge(f"the body may have at most {limit} bytes")
    return body
