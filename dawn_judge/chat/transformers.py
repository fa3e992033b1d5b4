"""The tint in Hugging Face's transformers."""

from collections.abc import Callable
from copy import copy
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch
from transformers import LogitsProcessor

from dawn.schemes.chat.serving import ServedTint
from dawn_judge.chat.tensors import TensorShifter


class TintProcessor(LogitsProcessor):
    """Tints what `generate` writes, before temperature, top-k and top-p. Its `output_logits` stay untinted.

    Args:
        tint: The secret file that `dawn model export` wrote.
        tokenizer: The model's, as transformers loads it.

    Raises:
        InvalidInput: The file is no tint, or was made for another tokenizer.
    """

    def __init__(self, tint: str | Path | ServedTint, tokenizer: Any) -> None:
        served = tint if isinstance(tint, ServedTint) else ServedTint.read(tint)
        served.require_vocabulary(tokenizer.convert_ids_to_tokens, len(tokenizer))
        self._shifter: Callable[[int, torch.device], TensorShifter] = cache(partial(TensorShifter, served))
        self._client: str | None = None

    def for_client(self, name: str) -> "TintProcessor":
        """Add a client's own table, if the model was protected with `--per-client`.

        Args:
            name: As `dawn client add` knows it. Take it from your own login, and never from the request.

        Returns:
            A processor for that client's requests. It shares this one's table, so it is cheap to make.
        """
        own = copy(self)
        own._client = name
        return own

    def __call__(self, input_ids: torch.LongTensor, scores: torch.FloatTensor) -> torch.FloatTensor:
        return self._shifter(scores.shape[1], scores.device)(scores, input_ids[:, -1], self._client)
