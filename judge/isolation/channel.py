"""Calls between the judge's processes. They carry JSON and plain arrays, never pickles."""

from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from dawn import bundles, limits
from dawn.errors import DawnError, InvalidInput, Unavailable, one_line
from dawn.messages import Message

Arrays = dict[str, np.ndarray]


class Frame(Message):
    name: str
    values: dict[str, Any]


class Closed(Exception):
    """The process at the other end has died."""


class Channel:
    def __init__(self, connection: Connection, largest: int | None = None) -> None:
        self.connection, self._largest = connection, largest

    def send(self, name: str, values: dict[str, Any] | None = None, **arrays: np.ndarray | bytes) -> None:
        self.send_bytes(bundles.pack(Frame(name=name, values=values or {}), **arrays))

    def send_error(self, error: DawnError) -> None:
        self.send("invalid" if isinstance(error, InvalidInput) else "unavailable", {"message": str(error)})

    def send_bytes(self, data: bytes) -> None:
        try:
            self.connection.send_bytes(data)
        except OSError:
            raise Closed from None

    def receive_bytes(self) -> bytes:
        try:
            return self.connection.recv_bytes(self._largest)
        except (EOFError, OSError):
            raise Closed from None

    def receive(self) -> tuple[str, dict[str, Any], Arrays]:
        """The next frame. One that carries an error raises it."""
        frame, arrays = bundles.unpack(self.receive_bytes(), Frame, "a worker's message")
        if frame.name in ("invalid", "unavailable"):
            message = one_line(frame.values.get("message"), limits.KIB)
            raise InvalidInput(message) if frame.name == "invalid" else Unavailable(message)
        return frame.name, frame.values, arrays

    def call(
        self, name: str, values: dict[str, Any] | None = None, **arrays: np.ndarray | bytes
    ) -> tuple[dict[str, Any], Arrays]:
        self.send(name, values, **arrays)
        return self.receive()[1:]
