"""OpenAI's chat completions, for a server: read a request, and write its answer whole or as a stream."""

import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from pydantic import Field, StringConstraints

from dawn.errors import InvalidInput, NotFound, one_line
from dawn.inference.formats.openai_chat import Turn
from dawn.messages import Message, Tolerant
from dawn.schemes.chat.design import Prompt

_Stop = Annotated[str, StringConstraints(min_length=1, max_length=200)]
_WITHOUT_EFFECT = ("user", "metadata", "store", "safety_identifier", "prompt_cache_key", "service_tier")
_DEFAULTS = {
    "n": 1,
    "logprobs": False,
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "logit_bias": {},
    "tools": [],
}
_DEFAULTS |= {"response_format": {"type": "text"}, "tool_choice": "none"}


@dataclass(frozen=True)
class Sampling:
    max_tokens: int
    temperature: float = 1.0
    top_p: float | None = None  # by default the model's own
    seed: int | None = None


class Piece(NamedTuple):
    """One token."""

    text: str  # empty while a character is incomplete
    is_end: bool


class Writer(Protocol):
    """A loaded model, with its tint if it has one."""

    context: int

    def encode(self, prompt: Prompt) -> list[int]: ...

    def stream(self, prompt: list[int], sampling: Sampling, client: str) -> Iterator[Piece]: ...


class _Part(Tolerant):
    type: Literal["text"]
    text: str


class _Turn(Tolerant):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[_Part]

    @property
    def plain(self) -> Turn:
        text = self.content if isinstance(self.content, str) else "".join(part.text for part in self.content)
        return Turn(role="system" if self.role == "developer" else self.role, content=text)


class _StreamOptions(Tolerant):
    include_usage: bool = False


class _Request(Message):
    model: str
    messages: list[_Turn] = Field(min_length=1)
    max_tokens: int | None = Field(default=None, ge=1)
    max_completion_tokens: int | None = Field(default=None, ge=1)
    temperature: float = Field(default=1, ge=0, le=2)
    top_p: float | None = Field(default=None, ge=0, le=1)
    seed: int | None = Field(default=None, ge=-(2**63), lt=2**63)
    stop: _Stop | Annotated[list[_Stop], Field(max_length=4)] = []
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()


class Completion:
    """The answer to one request. Making it checks the request, and the model runs only once it is read."""

    def __init__(self, document: dict[str, Any], writer: Writer, name: str, client: str) -> None:
        given = {
            field: value
            for field, value in document.items()
            if value is not None and field not in _WITHOUT_EFFECT and value != _DEFAULTS.get(field)
        }
        if unknown := given.keys() - _Request.model_fields.keys():
            raise InvalidInput(f"this server does not support {one_line(min(unknown), 60)}")
        self._request = asked = _Request.parse(given, "the request")
        if asked.model.rpartition("/")[2] != name.rpartition("/")[2]:
            raise NotFound(f"this server has the model {name}")
        self._prompt = writer.encode([turn.plain for turn in asked.messages])
        most = asked.max_completion_tokens or asked.max_tokens or writer.context
        self._pieces = writer.stream(
            self._prompt, Sampling(most, asked.temperature, asked.top_p, asked.seed), client
        )
        self._head = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": name}
        self._written, self._finish, self.is_streamed = 0, "length", asked.stream

    def whole(self) -> dict[str, Any]:
        message = {"role": "assistant", "content": "".join(self._texts())}
        choice = {"index": 0, "message": message, "finish_reason": self._finish, "logprobs": None}
        return self._head | {"object": "chat.completion", "choices": [choice], "usage": self._usage}

    def chunks(self) -> Iterator[dict[str, Any]]:
        head = self._head | {"object": "chat.completion.chunk"}

        def chunk(delta: dict[str, str], finish: str | None = None) -> dict[str, Any]:
            return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}

        yield chunk({"role": "assistant", "content": ""})
        yield from (chunk({"content": text}) for text in self._texts() if text)
        yield chunk({}, self._finish)
        if self._request.stream_options.include_usage:
            yield head | {"choices": [], "usage": self._usage}

    @property
    def _usage(self) -> dict[str, int]:
        read, written = len(self._prompt), self._written
        return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}

    def _texts(self) -> Iterator[str]:
        """It holds back what may be the start of a stop sequence."""
        stop, held = self._request.stop, ""
        stops: Sequence[str] = [stop] if isinstance(stop, str) else stop
        for piece in self._pieces:
            self._written, held = self._written + 1, held + piece.text * (not piece.is_end)
            if (found := [held.find(stop) for stop in stops if stop in held]) or piece.is_end:
                self._finish = "stop"
                yield held[: min(found, default=len(held))]
                return
            free = max(0, len(held) + 1 - max(map(len, stops), default=1))
            yield held[:free]
            held = held[free:]
        yield held
