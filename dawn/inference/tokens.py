"""Run a model's tokenizer."""

import os
from typing import Any

import numpy as np
from tokenizers import AddedToken, Tokenizer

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
    return _with_one_reading(tokenizer)


def _with_one_reading(tokenizer: Tokenizer) -> Tokenizer:
    """Between added tokens that normalise alike, such as "ab" and "AB", the library picks anew at each load.

    So all but the first of those match only as they are spelt.
    """
    seen, normalizer = set(), tokenizer.normalizer
    for _, token in sorted(tokenizer.get_added_tokens_decoder().items()):
        if normalizer and token.normalized:
            if (read := normalizer.normalize_str(token.content)) in seen:
                kept = {name: getattr(token, name) for name in ("single_word", "lstrip", "rstrip", "special")}
                tokenizer.add_tokens([AddedToken(token.content, normalized=False, **kept)])
            seen.add(read)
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
    def __init__(self, description: str, prompt: str = "") -> None:
        """The `prompt` goes before each text that has none of its own."""
        self._prompt = prompt
        self._tokenizer = tokenizer = parsed(description)
        own = tokenizer.truncation or _USUAL_CUT
        self.longest = min(own["max_length"], limits.TOKENS)
        tokenizer.enable_truncation(self.longest, direction=own["direction"])
        # For a model that takes a fixed number of tokens. Any other is padded only if that is harmless.
        padding = tokenizer.padding or {"pad_id": 0, "direction": "right"}
        self.pad_id, self.pads_left = padding["pad_id"], padding["direction"] == "left"
        self.names_padding = tokenizer.padding is not None
        tokenizer.no_padding()

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """The tokens' numbers in each row of text, and then -1."""
        return padded([self._encoded(row).ids[: limits.TOKENS] for row in rows])

    def types(self, rows: np.ndarray) -> np.ndarray:
        """Which text of a pair each of those tokens is in. For a single text it is 0."""
        encoded = ((self._encoded(row), len(cells.paired(row)) - 1) for row in rows)
        return padded(
            [[kind * is_pair for kind in own.type_ids[: limits.TOKENS]] for own, is_pair in encoded]
        ).clip(0)

    def _encoded(self, row: np.ndarray) -> Any:
        first, *second = cells.paired(row)
        prompt = self._prompt * (row[:1].tobytes() != cells.PROMPTED)
        try:
            return self._tokenizer.encode(prompt + first, second[0] if second else None)
        except Exception:
            raise InvalidInput("the tokenizer failed on a text") from None
