"""Gunicorn's worker: uvicorn's, with a deadline for a request's headers."""

import asyncio
import os
import signal
import sys
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn_worker import UvicornWorker

from dawn import limits


class _Connection(H11Protocol):
    _cutoff: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._watch()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._watch()

    def _watch(self) -> None:
        """Bytes that start no request are either its headers, or the rest of a body that was refused."""
        if self.cycle is None or self.cycle.response_complete:
            self._cutoff = self._cutoff or self.loop.call_later(limits.HEADER_SECONDS, self.transport.abort)
        elif self._cutoff:
            self._cutoff.cancel()
            self._cutoff = None


class HttpWorker(UvicornWorker):
    CONFIG_KWARGS = {
        "http": _Connection,
        "h11_max_incomplete_event_size": limits.HEADER_BYTES,
        "interface": "asgi3",
        "lifespan": "off",
        "ws": "none",
        "access_log": False,
        "server_header": False,
        "proxy_headers": False,
        "timeout_notify": 1,
    }

    def run(self) -> None:
        signal.signal(
            signal.SIGTERM, lambda *_: sys.exit()
        )  # uvicorn raises it again, and counts are unsaved
        super().run()

    async def callback_notify(self) -> None:
        self.notify()
        if os.getppid() != self.ppid:  # its master was killed
            signal.raise_signal(signal.SIGTERM)
