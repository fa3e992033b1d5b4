"""The prediction routes. Every one answers from `predict`, so none can reveal a true answer."""

import re
import threading
import traceback
import zlib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from copy import copy
from functools import partial
from typing import Any

import numpy as np
from flask import Flask, Response, request
from flask_cors import CORS

from dawn import limits
from dawn.errors import InvalidInput, NotFound, TooLarge
from dawn.inference.formats import FORMATS
from dawn.inference.formats.common import write_json
from dawn.inference.formats.wire import Payload, Query, Route, ServedModel, WireFormat
from dawn.service import server

_SMALL = limits.MIB


def empty_app(origins: Sequence[str]) -> Flask:
    """Web pages of these `origins` may call it."""
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = limits.REQUEST_BYTES
    app.register_error_handler(Exception, server.error_response)
    app.after_request(partial(server.finished, request))
    if origins:
        CORS(
            app,
            origins=[".*" if origin == "*" else f"^{re.escape(origin.rstrip('/'))}$" for origin in origins],
            always_send=False,
        )
    return app


def create_app(
    served: ServedModel,
    predict: Callable[[str, np.ndarray], np.ndarray],
    identify: Callable[[], str] = str,
    check_ready: Callable[[], None] = lambda: None,
    origins: Sequence[str] = (),
) -> Flask:
    """`identify` names the caller or raises; `predict` gives that caller's values."""
    app, added = empty_app(origins), set[tuple[str, str]]()
    opening, speakers = threading.Lock(), dict[str, WireFormat]()
    opener = ThreadPoolExecutor(1)  # malloc keeps what a thread has freed for that thread, so one opens all
    name_rule = served.name if "/" in str(served.name) else "<name>"

    def add(methods: str, rule: str, view: Callable[[], Any]) -> None:
        def checked(name: str = served.name, version: str = served.version, label: str = "") -> Any:
            if (name, version) != (served.name, served.version):
                raise NotFound(f"this server has the model {served.name}, version {served.version}")
            return view()

        if (methods, rule) not in added:  # two formats may share their routes
            added.add((methods, rule))
            for form in forms(rule):
                app.add_url_rule(
                    form.replace("<name>", name_rule), f"{methods} {rule}", checked, methods=methods.split()
                )

    def answer(route: Route, takes_files: bool) -> Response:
        client = identify()  # before the body is read
        body, encoded = _upload() if takes_files else _body()
        headers = request.headers

        def read() -> Query:
            return route.read(Payload(_inflated(body) if encoded else body, headers), served)  # type: ignore[arg-type]

        # A small body can stand for much memory, so those that do are opened one at a time.
        with ExitStack() as turn:
            if encoded or len(body) > _SMALL:
                turn.enter_context(opening)
                turn.push(_free_frames)
                query = opener.submit(read).result()
            else:
                query = read()
            if query.rows.nbytes <= 8 * _SMALL:
                turn.close()
            payload = query.answer(predict(client, query.rows))
        return Response(payload.body, headers=dict(payload.headers))

    def describe(metadata: Callable[[ServedModel], dict[str, Any]]) -> dict[str, Any]:
        identify()
        return metadata(served)

    def ready(more: Callable[[ServedModel], dict[str, Any]]) -> dict[str, Any]:
        check_ready()
        return {"name": served.name, "ready": True} | more(served)

    @app.after_request
    def in_the_routes_format(response: Response) -> Response:
        wire = (
            speakers.get((request.endpoint or "").partition(" ")[2]) if response.status_code >= 400 else None
        )
        if wire and (said := wire.error(response.get_json()["error"], response.status_code)):
            response.set_data(write_json(said).body)
        return response

    for wire in FORMATS.values():
        speakers |= dict.fromkeys([*(route.rule for route in wire.routes), *wire.metadata_routes], wire)
        for route in wire.routes:
            add(route.methods, route.rule, partial(answer, route, wire.takes_files))
        for rule, metadata in wire.metadata_routes.items():
            add("GET", rule, partial(describe, metadata))
        for rule, more in wire.ready_routes.items():
            add("GET", rule, partial(ready, more))
        for rule, page in wire.fixed_routes.items():
            add("GET", rule, partial(copy, page))
    return app


def forms(rule: str) -> set[str]:
    """With and without its optional part."""
    start, _, rest = rule.partition("[")
    optional, _, end = rest.partition("]")
    return {start + end, start + optional + end}


def _body() -> tuple[bytes, bool]:
    """And whether it is compressed."""
    body = server.read_body(request, limits.REQUEST_BYTES)
    return body, request.environ.get("HTTP_CONTENT_ENCODING", "identity") != "identity"


def _free_frames(_: object, error: BaseException | None, __: object) -> None:
    """An error's traceback holds the opened body, which must be gone before the next one is opened."""
    while error:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__


def _inflated(body: bytes) -> bytes:
    try:
        body = zlib.decompressobj(32 + zlib.MAX_WBITS).decompress(body, limits.REQUEST_BYTES + 1)
    except zlib.error:
        raise InvalidInput("Content-Encoding must be gzip or deflate, and the body must match it") from None
    if len(body) > limits.REQUEST_BYTES:
        raise TooLarge(f"the body may have at most {limits.REQUEST_BYTES} bytes once it is decompressed")
    return body


def _upload() -> tuple[bytes, bool]:
    if request.mimetype != "multipart/form-data":
        return _body()
    if len(request.files) != 1:
        raise InvalidInput("the form must hold one file, named data")
    return next(iter(request.files.values())).read(), False
