"""The tint in llama-cpp-python."""

from collections.abc import Generator, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from llama_cpp import Llama, LogitsProcessorList, llama_vocab_get_text

from dawn.errors import InvalidInput, Unavailable
from dawn.schemes.chat.serving import ServedTint, Shifter


class TintedLlama(Llama):
    """A `Llama` whose every completion is tinted.

    A bare processor would not do: the library drops it from a request with `logit_bias`, samples on if it
    raises, and gives log-probabilities that it has not seen.

    Args:
        model_path: The GGUF file.
        tint: The secret file that `dawn model export` wrote.
        **options: `Llama`'s.

    Attributes:
        client: The name of the client whom the next completion is for, if the tint has clients' tables.

    Raises:
        InvalidInput: The tint is for another tokenizer, or `logits_all` or `draft_model` is given.
    """

    def __init__(self, model_path: str, tint: str | Path, **options: Any) -> None:
        super().__init__(model_path, **options)
        if options.get("logits_all") or options.get("draft_model"):
            raise InvalidInput("with logits_all or a draft_model, log-probabilities would leave untinted")
        served, vocabulary = ServedTint.read(tint), self._model.vocab
        served.require_vocabulary(
            lambda token: llama_vocab_get_text(vocabulary, token).decode(errors="replace"), self.n_vocab()
        )
        self._shifter = Shifter(served, self.n_vocab())
        self.client: str | None = None

    def _create_completion(self, *arguments: Any, **options: Any) -> Iterator[Any]:
        return self._for_client(self.client, super()._create_completion(*arguments, **options))

    def _for_client(self, client: str | None, chunks: Iterator[Any]) -> Iterator[Any]:
        """A stream starts when it is first read, and by then `self.client` may name another."""
        later, self.client = self.client, client
        try:
            first = list(islice(chunks, 1))
        finally:
            self.client = later
        yield from chain(first, chunks)

    def generate(
        self, tokens: Sequence[int], *, logits_processor: LogitsProcessorList | None = None, **options: Any
    ) -> Generator[int, Sequence[int] | None, None]:
        client, is_tinted = self.client, False

        def tinted(previous: np.ndarray, logits: np.ndarray) -> np.ndarray:
            nonlocal is_tinted
            shifted, is_tinted = self._shifter(logits[None], previous[-1:], client)[0], True
            return shifted

        processors = LogitsProcessorList([*(logits_processor or ()), tinted])
        steps, given = super().generate(tokens, logits_processor=processors, **options), None
        while True:
            try:
                is_tinted, token = False, None
                token = steps.send(given)
            except StopIteration:
                return
            if not is_tinted:
                raise Unavailable("the tint could not be applied to a token")
            given = yield token
