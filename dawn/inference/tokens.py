"""Run a model's tokenizer."""

import os
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from dawn import limits
from dawn.errors import InvalidInput, one_line
from dawn.inputs import cells

os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # the sandbox allows no thread, and servers fork

_USUAL_CUT: dict[str, Any] = {"max_length": 512, "direction": "right"}


def parsed(description: str) -> Tokenizer:
    try:
        tokenizer = Tokenizer.from_str(description)
    except Exception as error:  # it raises no narrower kind
        raise InvalidInput(f"the tokenizer is not a tokenizer.json: {one_line(error)}") from None
    if getattr(tokenizer.model, "dropout", None):
        raise InvalidInput("the tokenizer drops merges at random: save it without dropout")
    return tokenizer


def padded(each: list[list[int]]) -> np.ndarray:
    """A row for each list of tokens, which ends with -1s."""
    tokens = np.full((len(each), max([1, *map(len, each)])), -1, np.int32)
    for row, own in zip(tokens, each, strict=True):
        row[: len(own)] = own
    return tokens


def cut_at(description: str, longest: int) -> str:
    """The same tokenizer, for texts of up to this many tokens. It keeps its bytes if it has that length."""
    tokenizer = parsed(description)
    own = tokenizer.truncation or _USUAL_CUT
    if own["max_length"] == longest:
        return description
    tokenizer.enable_truncation(longest, direction=own["direction"])
    return tokenizer.to_str()


class Tokens:
    def __init__(self, description: str) -> None:
        self._tokenizer = tokenizer = parsed(description)
        own = tokenizer.truncation or _USUAL_CUT
        tokenizer.enable_truncation(min(own["max_length"], limits.TOKENS), direction=own["direction"])
        # For a model that takes a fixed number of tokens. Any other is padded only if that is harmless.
        padding = tokenizer.padding or {"pad_id": 0, "direction": "right"}
        self.pad_id, self.pads_left = padding["pad_id"], padding["direction"] == "left"
        self.names_padding = tokenizer.padding is not None
        tokenizer.no_padding()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The tokens' numbers in each row of text, and then -1."""
        try:
            each = [self._tokenizer.encode(text).ids[: limits.TOKENS] for text in cells.unpadded(rows)]
        except Exception:
            raise InvalidInput("the tokenizer failed on a text") from None
        return padded(each)
