"""The owner's own running server, as the author of the reference answers. Its weights stay where they are."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, Throttled
from dawn.inference.endpoint import Endpoint
from dawn.inference.formats import openai_chat
from dawn.inference.formats.common import read_json, write_json
from dawn.inference.remote import Remote
from dawn.schemes.chat.design import ChatTerms, Prompt
from dawn.schemes.chat.serving import ServedTint
from victim_api.chat.cost import ChatCost

_AT_ONCE = 8
_LIKELIEST = 20  # the most that OpenAI's API and vLLM give by default


class Upstream:
    def __init__(self, endpoint: Endpoint) -> None:
        if endpoint.format != openai_chat.NAME:
            raise InvalidInput(f'the server of a chat model must have format = "{openai_chat.NAME}"')
        self._remote = Remote(endpoint, seconds=limits.CHAT_REPLY_SECONDS)

    def answers(self, prompts: Sequence[Prompt], terms: ChatTerms, done: Callable[[int], None]) -> list[str]:
        texts = []
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for reply in pool.map(lambda prompt: self._ask(prompt, terms), prompts):
                texts.append(openai_chat.text_of(reply))
                done(len(texts))
        return texts

    def cost(self, prompts: Sequence[Prompt], tint: ServedTint) -> ChatCost | None:
        """With fresh signs on each step's likeliest tokens, as if none of them were a digit or special."""
        terms, random, nats, changed = tint.secret.terms, np.random.default_rng(), [], []
        for prompt in prompts:
            for logs in self._likeliest(prompt, terms):
                shifted = logs + sum(
                    strength / math.sqrt(2) * random.choice([-1, 1], (2, len(logs))).sum(axis=0)
                    for strength in (terms.strength, terms.client_strength)
                )
                plain, tinted = (values - np.logaddexp.reduce(values) for values in (logs, shifted))
                nats.append(np.exp(tinted) @ (tinted - plain))
                changed.append(plain.argmax() != tinted.argmax())
        return (
            ChatCost(len(prompts), len(nats), float(np.mean(nats)), float(np.mean(changed))) if nats else None
        )

    def _likeliest(self, prompt: Prompt, terms: ChatTerms) -> list[np.ndarray]:
        """The log-probabilities at each step of one answer. None, if the server does not give them."""
        try:
            reply = self._ask(prompt, terms, logprobs=True, top_logprobs=_LIKELIEST)
            steps = openai_chat.first_choice(reply)["logprobs"]["content"]
            found = [np.array([token["logprob"] for token in step["top_logprobs"]], float) for step in steps]
        except (InvalidInput, KeyError, TypeError):
            return []
        return [logs[np.isfinite(logs)] for logs in found if len(logs) > 1]

    def _ask(self, prompt: Prompt, terms: ChatTerms, **more: Any) -> dict[str, Any]:
        body = write_json(terms.question(prompt).model_dump() | {"model": self._remote.model} | more)
        deadline = time.monotonic() + limits.RETRY_AFTER_SECONDS
        while True:
            try:
                return read_json(self._remote.send(openai_chat.ROUTE, body).body)
            except Throttled as error:
                if time.monotonic() + error.seconds > deadline:
                    raise
                time.sleep(max(error.seconds, 0.1))
