"""Serve a WSGI application from an event loop, so that a thread is spent only on a request that has arrived.

A large body is fetched only once the application asks for it, and so after it has checked the caller.
"""

import asyncio
import io
import json
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from werkzeug.exceptions import HTTPException, RequestEntityTooLarge, RequestTimeout, ServiceUnavailable

from dawn import limits
from dawn.service.logs import ARRIVED

Receive = Callable[[], Awaitable[dict[str, Any]]]
Answer = tuple[int, list[tuple[str, str]], bytes | Iterable[bytes]]
STREAM = "text/event-stream"  # a body of this type goes out as it is made
EXPRESS = "dawn.express"  # an extension of a Flask application, which may answer a small request on the loop
MOST = "dawn.most"  # in the environ: the application may set it, before it reads, to its largest body
_UNASKED = limits.MIB


class _BodyWanted(BaseException):
    """It passes the application's error handlers."""


class _Absent(io.RawIOBase):
    def readinto(self, buffer: Any) -> int:
        raise _BodyWanted


class _Upload:
    def __init__(self, receive: Receive, file: IO[bytes], others: set["_Upload"]) -> None:
        """`others` holds every large upload that is under way, so that they share a bound on the disk."""
        self._receive, self.file, self.is_whole = receive, file, False
        self._others, self.size = others, 0
        self._started = time.monotonic()

    async def fetch(self, most: int) -> None:
        """Until it is whole, or longer than `most`."""
        while not self.is_whole and self.file.tell() <= most:
            allowed = limits.BODY_SECONDS + self.file.tell() / limits.BODY_BYTES_PER_SECOND
            try:
                left = self._started + allowed - time.monotonic()
                async with asyncio.timeout(min(left, limits.BODY_SECONDS)):
                    message = await self._receive()
                if message["type"] != "http.request":
                    raise TimeoutError
                self._write(message["body"])
            except TimeoutError:
                raise RequestTimeout("the request's body came too slowly") from None
            except OSError:
                raise ServiceUnavailable("the server has no room for the request's body") from None
            self.is_whole = not message["more_body"]

    def _write(self, part: bytes) -> None:
        self.size += len(part)
        if self.size > 2 * _UNASKED:
            self._others.add(self)
            if sum(upload.size for upload in self._others) > limits.SPOOLED_BYTES:
                raise OSError
        self.file.write(part)


class Bridge:
    def __init__(self, application: Any, threads: int, spool: Path | None = None) -> None:
        """Large bodies wait in nameless files, in `spool` or the system's temporary folder."""
        self._application, self._pool, self._spool = (
            application,
            ThreadPoolExecutor(threads),
            str(spool) if spool else None,
        )
        self._uploads: set[_Upload] = set()
        self._express = getattr(application, "extensions", {}).get(EXPRESS)

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Any) -> None:
        try:
            with tempfile.SpooledTemporaryFile(4 * _UNASKED, dir=self._spool) as file:
                upload = _Upload(receive, file, self._uploads)
                try:
                    status, headers, body = await self._answer(_environ(scope), upload)
                finally:
                    self._uploads.discard(upload)
        except HTTPException as error:
            status, body = error.code or 400, json.dumps({"error": error.description}).encode()
            headers = [("Content-Type", "application/json"), ("Content-Length", str(len(body)))]
            headers += [("Connection", "close")] * isinstance(error, RequestTimeout)
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        await send({"type": "http.response.start", "status": status, "headers": encoded})
        if isinstance(body, bytes):
            await send({"type": "http.response.body", "body": body})
        else:
            await self._stream(body, receive, send)

    async def _stream(self, parts: Iterable[bytes], receive: Receive, send: Any) -> None:
        """Until they end or the client leaves. A thread is spent only while a part is made."""
        in_thread, remaining = asyncio.get_running_loop().run_in_executor, iter(parts)
        has_left = asyncio.ensure_future(receive())  # the request's body has been read, so only that can come
        try:
            while (
                not has_left.done()
                and (part := await in_thread(self._pool, next, remaining, None)) is not None
            ):
                await send({"type": "http.response.body", "body": part, "more_body": True})
            await send({"type": "http.response.body"})
        finally:
            has_left.cancel()
            with suppress(ValueError):  # a thread is still making a part
                getattr(parts, "close", tuple)()

    async def _answer(self, environ: dict[str, Any], upload: _Upload) -> Answer:
        in_thread = asyncio.get_running_loop().run_in_executor
        if int(environ.get("CONTENT_LENGTH", 0)) <= _UNASKED:
            await upload.fetch(_UNASKED)
        if upload.is_whole and self._express:
            upload.file.seek(0)
            environ[ARRIVED] = time.perf_counter()
            if answer := await self._express(environ, upload.file.read()):
                return answer
        if not upload.is_whole:
            trial: dict[str, Any] = environ | {"wsgi.input": _Absent(), ARRIVED: time.perf_counter()}
            if refusal := await in_thread(self._pool, self._try, trial):
                return refusal
            await upload.fetch(most := trial.get(MOST, limits.REQUEST_BYTES))
            if not upload.is_whole:
                raise RequestEntityTooLarge(f"the body may have at most {most} bytes")
        upload.file.seek(0)
        whole = environ | {"wsgi.input": upload.file, ARRIVED: time.perf_counter()}
        return await in_thread(self._pool, self._run, whole)

    def _try(self, environ: dict[str, Any]) -> Answer | None:
        try:
            return self._run(environ)
        except _BodyWanted:
            return None

    def _run(self, environ: dict[str, Any]) -> Answer:
        head: list[Any] = []
        parts = self._application(environ, lambda *given: head.extend(given))
        if dict(head[1]).get("Content-Type", "").startswith(STREAM):
            return int(head[0][:3]), head[1], parts
        try:
            body = b"".join(parts)
        finally:
            getattr(parts, "close", tuple)()
        return int(head[0][:3]), head[1], body


def _environ(scope: dict[str, Any]) -> dict[str, Any]:
    host, port = scope["server"]
    environ = {
        "REQUEST_METHOD": scope["method"],
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": host,
        "SERVER_PORT": str(port),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.errors": sys.stderr,
        "wsgi.input_terminated": True,
    }
    for name, value in scope["headers"]:
        if b"_" not in name:  # or X_User could pass for the X-User that a proxy has set
            key, text = name.decode("latin-1").upper().replace("-", "_"), value.decode("latin-1")
            key = key if key in ("CONTENT_LENGTH", "CONTENT_TYPE") else f"HTTP_{key}"
            environ[key] = f"{environ[key]},{text}" if key in environ else text
    return environ
