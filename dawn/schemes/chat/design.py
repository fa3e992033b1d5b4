"""All that a hearing of a chat model reads, beside its tokenizer. It is fixed before the table is drawn."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from dawn import bundles, limits
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.inference.formats.openai_chat import Question, Turn
from dawn.inputs import cells
from dawn.inputs.kind import Tokenize
from dawn.messages import Message

BUCKETS = 4096  # so that a table for 150,000 tokens takes 77 MB
_BYTES_PER_TOKEN = 8  # after which an answer is cut, if the suspect has ignored its limit
_LINK = re.compile(r"://|\b\d{1,3}(\.\d{1,3}){3}\b|[^\W_]\.[a-z]{2,}\b", re.IGNORECASE)
Prompt = list[Turn]


class ChatTerms(Message):
    version: Literal[1] = 1
    strength: float = Field(gt=0, le=100)  # in logits
    client_strength: float = Field(default=0, ge=0, le=100)  # of a client's own table, which is added
    buckets: int = Field(default=BUCKETS, ge=1, le=BUCKETS)  # a token's is its number modulo this
    answer_tokens: int = Field(ge=limits.LEAST_ANSWER_TOKENS, le=limits.ANSWER_TOKENS)
    temperature: float = Field(default=1, ge=0, le=2)

    @property
    def answer_bytes(self) -> int:
        return _BYTES_PER_TOKEN * self.answer_tokens

    def question(self, prompt: Prompt) -> Question:
        return Question(messages=prompt, max_tokens=self.answer_tokens, temperature=self.temperature)

    def cut(self, text: str) -> str:
        return text.encode(errors="replace")[: self.answer_bytes].decode(errors="ignore")


class _Document(Message):
    terms: ChatTerms
    probes: list[Prompt] = Field(min_length=1, max_length=limits.PROBES)


@dataclass(frozen=True)
class ChatDesign:
    terms: ChatTerms
    probes: list[Prompt]
    is_tinted: np.ndarray  # for each token of the vocabulary
    references: np.ndarray  # the tokens of the untinted model's answer to each probe, and then -1

    def pack(self) -> bytes:
        document = _Document(terms=self.terms, probes=self.probes)
        return bundles.pack(document, is_tinted=self.is_tinted, references=self.references)

    @classmethod
    def unpack(cls, packed: bytes, card: ModelCard) -> "ChatDesign":
        document, arrays = bundles.unpack(packed, _Document, "the chat tint's design")
        is_tinted, references = (arrays.get(name, np.zeros(0)) for name in ("is_tinted", "references"))
        if not card.is_chat or (is_tinted.dtype, is_tinted.shape) != (bool, (card.width,)):
            raise InvalidInput("the design is not for a chat model with this vocabulary")
        shape, most = references.shape, document.terms.answer_bytes
        if (
            references.dtype != np.int32
            or len(shape) != 2
            or shape[0] != len(document.probes)
            or shape[1] > most
        ):
            raise InvalidInput("the design must hold one reference answer for each probe")
        if ((references < -1) | (references >= card.width)).any():
            raise InvalidInput("a reference answer holds a token that the vocabulary lacks")
        if cause := next(filter(None, map(unfit_as_probe, document.probes)), None):
            raise InvalidInput(f"a probe {cause}")
        return cls(document.terms, document.probes, is_tinted, references)

    def tokens_of(self, texts: Sequence[str], tokenize: Tokenize) -> np.ndarray:
        """A row for each text, as in `references`."""
        tokens = tokenize(
            cells.padded(list(map(self.terms.cut, texts)), self.terms.answer_bytes, "an answer")
        )
        if tokens.ndim != 2 or len(tokens) != len(texts) or (tokens >= len(self.is_tinted)).any():
            raise InvalidInput("the tokenizer gave a token that the design's vocabulary lacks")
        return tokens.astype(np.int32)


def unfit_as_probe(prompt: Prompt) -> str | None:
    """A probe is older than the table, so it cannot hold the tint. But it could point to a page that does."""
    if not prompt or prompt[-1].role != "user":
        return "does not end with a user's message"
    if sum(len(turn.content.encode(errors="replace")) + 32 for turn in prompt) > limits.PROMPT_BYTES:
        return f"is longer than {limits.PROMPT_BYTES:,} bytes"
    return "holds what may be a link" if any(_LINK.search(turn.content) for turn in prompt) else None
