"""OpenAI's chat completions, for a caller. A row holds a `Question`, and its answer a text, as bytes."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from dawn import limits
from dawn.errors import InvalidInput
from dawn.inference.formats.common import expect, read_reply, write_json
from dawn.inference.formats.wire import Caller, WireFormat
from dawn.messages import Message
from dawn.outputs.answers import Answers

NAME, ROUTE = "openai-chat", "/v1/chat/completions"
_FROM_ELSEWHERE = ("tool_calls", "function_call", "annotations", "citations", "search_results", "context")
_TEXTS = ("content", "refusal", "reasoning_content", "reasoning")  # a hearing cuts off the end
# What servers call it when the model stopped by itself, or at a limit. They have more words for a failure.
_STOPPED = ("stop", "stop_sequence", "eos", "eos_token", "end_turn", "repetition")
_AT_A_LIMIT = ("length", "max_tokens", "model_length")


class Turn(Message):
    role: Literal["system", "user", "assistant"]
    content: str


class Question(Message):
    messages: list[Turn] = Field(min_length=1)
    max_tokens: int
    temperature: float

    def as_row(self) -> np.ndarray:
        return np.frombuffer(self.to_bytes(), np.uint8)


class OpenAiChat(WireFormat):
    takes_files, reply_seconds = True, limits.CHAT_REPLY_SECONDS
    is_usual = False  # for any claim but one on a chat model, which has a charge of its own
    endings, other_routes = (ROUTE,), ("/chat/completions",)
    vague_endings = ("(?P<route>/chat/completions)",)

    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        """The second form of request is for reasoning models, which refuse a temperature and `max_tokens`."""
        try:
            body = Question.parse(rows.tobytes(), "the prompt").model_dump() | {"model": caller.model}
        except InvalidInput:
            raise InvalidInput(f"the {NAME} format is for chat models") from None
        if every_score:
            body["max_completion_tokens"] = body.pop("max_tokens")
            del body["temperature"]
        text = text_of(read_reply(caller.send(caller.route or ROUTE, write_json(body)).body))
        return Answers([], np.frombuffer(text.encode(errors="replace"), np.uint8)[None], True)

    def may_show_more(self, caller: Caller, plain: Answers | None) -> bool:
        return plain is None


def first_choice(reply: dict[str, Any]) -> dict[str, Any]:
    return expect(next(iter(expect(reply.get("choices"), list, "choices")), None), dict, "the first choice")


def text_of(reply: dict[str, Any]) -> str:
    """All that the model wrote: its answers even if they were cut short, its refusal, and its reasoning."""
    choices = [first_choice(reply), *(expect(choice, dict, "a choice") for choice in reply["choices"][1:])]
    texts = (text for choice in choices for text in _texts_of(choice, reply))
    return "\n\n".join(dict.fromkeys(filter(None, texts)))  # some servers give the reasoning under both names


def _texts_of(choice: dict[str, Any], reply: dict[str, Any]) -> list[str]:
    message = expect(choice.get("message"), dict, "the message")
    for part in (reply, choice, message):
        _require_its_own(part)
    # Whoever overloads a server chooses which answers break off, so a hearing must pay for them as missing.
    if str(choice.get("finish_reason", "stop")).lower() not in (*_STOPPED, *_AT_A_LIMIT):
        raise InvalidInput("the answer's finish_reason does not rule out that a filter or a failure ended it")
    return [_joined(message.get(name)) for name in _TEXTS]


def _require_its_own(part: dict[str, Any]) -> None:
    if any(part.get(name) for name in _FROM_ELSEWHERE):
        raise InvalidInput("the answer calls a tool or cites a source, so it may not be the model's own")


def _joined(content: Any) -> str:
    if isinstance(content, list):
        for part in content:
            _require_its_own(expect(part, dict, "a part of the message"))
        return "".join(expect(part.get("text") or "", str, "a part's text") for part in content)
    return expect(content or "", str, "the message's text")
