"""Answer small, plain prediction requests on the event loop. A thread and Flask cost more than a small model.

It takes only a request that needs no waiting before its batch. Any other, and any that is wrong, goes
on to the WSGI application, which has the same routes, readers and batches.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic_core import to_json
from werkzeug.datastructures import EnvironHeaders

from dawn import limits
from dawn.inference.formats import FORMATS
from dawn.inference.formats.wire import Payload, ServedModel
from dawn.service import logs, server
from dawn.service.bridge import Answer
from victim_api.serving import routes
from victim_api.serving.batches import Batcher, Job

Environ = dict[str, Any]
_SMALL = 64 * limits.KIB


class Express:
    def __init__(
        self,
        served: ServedModel,
        batcher: Batcher,
        admit: Callable[[Environ], str | None] = lambda _: "",
        job_of: Callable[..., Job] = Job,
        fail: Callable[[Environ, Exception], tuple[dict[str, str], int, dict[str, str]]] | None = None,
    ) -> None:
        """`admit` names a client that it knows without asking anyone."""
        self._served, self._batcher, self._admit, self._job_of = served, batcher, admit, job_of
        self._fail = fail or (lambda _, error: server.error_response(error))
        self._routes = {
            rule.replace("<name>", served.name).replace("<version>", served.version): (rule, route)
            for wire in FORMATS.values()
            for route in wire.routes
            for rule in routes.forms(route.rule)
            if not wire.takes_files and "<label>" not in rule and batcher.most_rows > 1
        }

    async def __call__(self, environ: Environ, body: bytes) -> Answer | None:
        rule, route = self._routes.get(environ["PATH_INFO"], ("", None))
        is_plain = not ("HTTP_ORIGIN" in environ or "HTTP_CONTENT_ENCODING" in environ or len(body) > _SMALL)
        may_hold_images = b'"b64"' in body or b"\\u00" in body  # a small file can be slow to decode
        if route is None or environ["REQUEST_METHOD"] != "POST" or not is_plain or may_hold_images:
            return None
        job = None
        with suppress(Exception):
            if (client := self._admit(environ)) is not None:
                query = route.read(Payload(body, EnvironHeaders(environ)), self._served)  # type: ignore[arg-type]
                job = None if len(query.rows) > self._batcher.most_rows else self._job_of(client, query.rows)
        if job is None:
            return None
        loop, done = asyncio.get_running_loop(), asyncio.Event()
        self._batcher.submit(job, partial(loop.call_soon_threadsafe, done.set))
        await done.wait()
        try:
            payload, status = query.answer(job.result()), 200
        except Exception as error:
            said, status, headers = self._fail(environ, error)
            payload = Payload(to_json(said) + b"\n", {"Content-Type": "application/json"} | headers)
        logs.answered(environ, rule, status)
        added = ("Content-Length", str(len(payload.body))), (logs.HEADER, logs.request_id(environ))
        return status, [*payload.headers.items(), *added], payload.body
