"""Run a WSGI application under gunicorn, and answer its errors."""

import logging
import math
import socket
import sys
from collections.abc import Callable
from typing import Any

from gunicorn.app.base import BaseApplication
from werkzeug import Request
from werkzeug.exceptions import HTTPException

from dawn.errors import HTTP_STATUS, DawnError, InvalidInput, Throttled, TooLarge
from dawn.service.faults import log, log_fault


def listen(host: str, port: int) -> socket.socket:
    """Take the port first, so that a busy one is a clear error and port 0 has a number."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InvalidInput(f"cannot listen on {host}:{port}: {error}") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run(create_app: Callable[[], Any], listener: socket.socket, workers: int, threads: int = 32) -> None:
    """Serve until a signal. Each worker calls `create_app` after its fork, and again on SIGHUP."""
    settings = {
        "bind": f"fd://{listener.detach()}",
        "workers": workers,
        "worker_class": "gthread",
        "threads": threads,
        "keepalive": 75,
        "timeout": 120,
        "graceful_timeout": 5,
        "loglevel": "warning",
        "control_socket_disable": True,
    }

    class Application(BaseApplication):
        def load_config(self) -> None:
            for name, value in settings.items():
                self.cfg.set(name, value)

        def load(self) -> Any:
            try:
                return create_app()
            except DawnError as error:
                log.error("a worker cannot start: %s", error)
                sys.exit(1)  # gunicorn tries again, so the service outlives an outage of its database

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    Application().run()


def error_response(error: Exception) -> tuple[dict[str, str], int, dict[str, str]]:
    """Any exception as `{"error": message}`, a status and headers."""
    if isinstance(error, DawnError):
        status = next(code for kind, code in HTTP_STATUS.items() if isinstance(error, kind))
        wait = {"Retry-After": str(max(1, math.ceil(error.seconds)))} if isinstance(error, Throttled) else {}
        return {"error": str(error)}, status, wait
    if isinstance(error, HTTPException):
        headers = {name: value for name, value in error.get_headers() if name == "Allow"}
        return {"error": error.description or error.name}, error.code or 400, headers
    log_fault(error)
    return {"error": "internal error"}, 500, {}


def read_body(request: Request, limit: int) -> bytes:
    """The whole body. Werkzeug alone would cut a chunked one off at the limit, without an error."""
    request.max_content_length = limit + 1
    if (request.content_length or 0) > limit or len(body := request.get_data()) > limit:
        raise TooLarge(f"the body may have at most {limit} bytes")
    return body
