"""The owner's own running server, as the author of the reference answers. Its weights stay where they are."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, Throttled
from dawn.inference.chat_model import Vocabulary
from dawn.inference.endpoint import Endpoint
from dawn.inference.formats import openai_chat
from dawn.inference.formats.common import read_reply, write_json
from dawn.inference.remote import Remote
from dawn.schemes.chat.design import ChatTerms, Prompt
from dawn.schemes.chat.serving import ServedTint
from victim_api.chat.cost import ChatCost, open_tokens

_AT_ONCE = 8
_LIKELIEST = 20  # the most that OpenAI's API and vLLM give by default


class Upstream:
    def __init__(self, endpoint: Endpoint, vocabulary: Vocabulary) -> None:
        if endpoint.format != openai_chat.NAME:
            raise InvalidInput(f'the server of a chat model must have format = "{openai_chat.NAME}"')
        self._remote = Remote(endpoint, seconds=limits.CHAT_REPLY_SECONDS)
        self._vocabulary = vocabulary

    def answers(self, prompts: Sequence[Prompt], terms: ChatTerms, done: Callable[[int], None]) -> list[str]:
        texts = []
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            for reply in pool.map(lambda prompt: self._ask(prompt, terms), prompts):
                texts.append(openai_chat.text_of(reply))
                done(len(texts))
        return texts

    def cost(self, prompts: Sequence[Prompt], tint: ServedTint) -> ChatCost | None:
        """With fresh signs on each step's likeliest tokens."""
        terms, random, nats, changed = tint.secret.terms, np.random.default_rng(), [], []
        variances = defaultdict[str, float](float)

        @cache
        def is_tinted(token: str) -> bool:
            return bool((own := self._vocabulary.encode(token)) and tint.is_tinted[own].all())

        for step in (step for prompt in prompts for step in self._likeliest(prompt, terms)):
            logs, is_shifted = np.array(list(step.values())), np.array(list(map(is_tinted, step)))
            shifted = logs + is_shifted * sum(
                strength / math.sqrt(2) * random.choice([-1, 1], (2, len(logs))).sum(axis=0)
                for strength in (terms.strength, terms.client_strength)
            )
            plain, tinted = (values - np.logaddexp.reduce(values) for values in (logs, shifted))
            nats.append(np.exp(tinted) @ (tinted - plain))
            changed.append(plain.argmax() != tinted.argmax())
            for token, chance in zip(step, np.exp(plain) * is_shifted, strict=True):
                variances[token] += float(chance * (1 - chance))
        if not nats:
            return None
        means = float(np.mean(nats)), float(np.mean(changed))
        return ChatCost(len(prompts), len(nats), *means, open_tokens(variances.values()))

    def _likeliest(self, prompt: Prompt, terms: ChatTerms) -> list[dict[str, float]]:
        """The tokens' log-probabilities at each step of one answer, if the server gives them."""
        try:
            reply = self._ask(prompt, terms, logprobs=True, top_logprobs=_LIKELIEST)
            found = [
                {
                    str(each["token"]): each["logprob"]
                    for each in step["top_logprobs"]
                    if math.isfinite(each["logprob"])
                }
                for step in openai_chat.first_choice(reply)["logprobs"]["content"]
            ]
        except (InvalidInput, KeyError, TypeError):
            return []
        return [step for step in found if step]

    def _ask(self, prompt: Prompt, terms: ChatTerms, **more: Any) -> dict[str, Any]:
        body = write_json(terms.question(prompt).model_dump() | {"model": self._remote.model} | more)
        deadline = time.monotonic() + limits.RETRY_AFTER_SECONDS
        while True:
            try:
                return read_reply(self._remote.send(openai_chat.ROUTE, body).body)
            except Throttled as error:
                if time.monotonic() + error.seconds > deadline:
                    raise
                time.sleep(max(error.seconds, 0.1))
