"""Typed messages between the judge's processes. They travel as JSON and plain arrays, never as pickles."""

from abc import ABC, abstractmethod
from functools import cache
from multiprocessing.connection import Connection
from typing import Annotated, Any, Generic, TypeVar, get_args

import numpy as np
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, TypeAdapter, ValidationError

from dawn import bundles, limits
from dawn.errors import DawnError, InvalidInput, TooLarge, Unavailable, one_line
from dawn.messages import Message

T = TypeVar("T")
Provider = TypeVar("Provider")
_ERRORS: dict[str, type[DawnError]] = {kind.__name__: kind for kind in (TooLarge, InvalidInput, Unavailable)}


def _set_aside(value: np.ndarray | bytes, info: SerializationInfo) -> str:
    assert info.context is not None
    info.context[name := str(len(info.context))] = value
    return name


# Fields of these types travel beside the JSON. The serializer comes last, or the validator would wrap it.
Array = Annotated[
    np.ndarray, PlainValidator(lambda name, info: info.context[name]), PlainSerializer(_set_aside)
]
Blob = Annotated[
    bytes, PlainValidator(lambda name, info: info.context[name].tobytes()), PlainSerializer(_set_aside)
]


class Call(ABC, Generic[Provider, T]):
    """A request, as a dataclass, that a `Provider` at the other end answers with a `T`."""

    @abstractmethod
    def answer(self, provider: Provider) -> T: ...

    @classmethod
    def reply_type(cls) -> Any:
        return get_args(cls.__orig_bases__[0])[1]  # type: ignore[attr-defined]


class _Frame(Message):
    kind: str
    value: Any = None


class Closed(Exception):
    """The process at the other end has died."""


class Channel:
    def __init__(self, connection: Connection, largest: int | None = None) -> None:
        self.connection, self._largest = connection, largest

    def send(self, message: object) -> None:
        self._send(type(message).__name__, message, type(message))

    def receive(self, *kinds: type[T]) -> T:
        """The next message, which must be of one of these types. One that carries an error raises it."""
        return self._receive({kind.__name__: kind for kind in kinds})

    def call(self, call: Call[Any, T]) -> T:
        self.send(call)
        return self.reply_to(call)

    def reply_to(self, call: Call[Any, T]) -> T:
        return self._receive({"reply": call.reply_type()})

    def answer(self, call: Call[Provider, Any], provider: Provider) -> None:
        self._send("reply", call.answer(provider), call.reply_type())

    def send_error(self, error: DawnError) -> None:
        self._send(next(name for name, kind in _ERRORS.items() if isinstance(error, kind)), str(error), str)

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

    def _send(self, name: str, value: object, kind: Any) -> None:
        arrays: dict[str, np.ndarray | bytes] = {}
        plain = _adapter(kind).dump_python(value, mode="json", context=arrays)
        self.send_bytes(bundles.pack(_Frame(kind=name, value=plain), **arrays))

    def _receive(self, kinds: dict[str, Any]) -> Any:
        frame, arrays = bundles.unpack(self.receive_bytes(), _Frame, "a worker's message")
        if frame.kind in _ERRORS:
            raise _ERRORS[frame.kind](one_line(frame.value, limits.KIB))
        try:
            return _adapter(kinds[frame.kind]).validate_python(frame.value, context=arrays)
        except (LookupError, TypeError, ValidationError):
            raise Closed from None  # it no longer keeps to the protocol


_adapter = cache(TypeAdapter)
