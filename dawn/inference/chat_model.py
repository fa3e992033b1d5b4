"""What stands for a chat model in a home and at a hearing: its files' digests and its tokenizer."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Literal

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput
from dawn.inference import tokens
from dawn.inputs import cells
from dawn.messages import Hex32, Message


class ChatFile(Message):
    """A chat model's card holds the digest of this document, in place of an ONNX file's."""

    version: Literal[1] = 1
    files: dict[str, Hex32]  # the SHA-256 of each in the model's folder
    tokenizer: str  # the content of its tokenizer.json


class Vocabulary:
    def __init__(self, description: str) -> None:
        self._tokenizer = tokens.parsed(description)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self.size = max(self._tokenizer.get_vocab().values(), default=0) + 1
        if not 2 <= self.size <= limits.VOCABULARY:
            raise InvalidInput(f"a chat model's tokenizer must have 2 to {limits.VOCABULARY:,} tokens")

    @classmethod
    def of(cls, file: bytes) -> "Vocabulary":
        return cls(ChatFile.parse(file, "the chat model").tokenizer)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The tokens' numbers in each row of text, and then -1."""
        try:
            each = [self.encode(text)[: rows.shape[1]] for text in cells.unpadded(rows)]
        except Exception:  # it raises no narrower kind
            raise InvalidInput("the tokenizer failed on a text") from None
        return tokens.padded(each)

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def spelling(self, token: int) -> str:
        return self._tokenizer.id_to_token(token) or ""

    def plain_tokens(self) -> np.ndarray:
        """Which are neither added to the vocabulary, as special tokens are, nor hold a digit."""
        texts = self._tokenizer.decode_batch([[token] for token in range(self.size)])
        is_plain = np.array([not any(map(str.isdigit, text)) for text in texts])
        is_plain[list(self._tokenizer.get_added_tokens_decoder())] = False
        return is_plain & np.array([bool(self.spelling(token)) for token in range(self.size)])


def digest_of_spellings(spellings: Iterable[str]) -> str:
    """By it a server knows that its model numbers the tinted tokens as the design does."""
    return sha256("\0".join(spellings).encode()).hexdigest()
