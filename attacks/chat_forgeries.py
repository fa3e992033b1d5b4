"""Claimants who try to convict an innocent chat API. Each design is counted against many drawn tables.

The API is a Markov chain of made-up words, which answers in microseconds. The count is the hearing's own.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from zlib import crc32

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers

from dawn import charges
from dawn.inference import tokens
from dawn.inference.chat_model import Vocabulary
from dawn.inference.formats.openai_chat import Turn
from dawn.schemes.chat import directions, hearing, probing
from dawn.schemes.chat.design import ChatDesign, ChatTerms
from dawn.schemes.chat.probing import Collected
from dawn.schemes.chat.table import Table
from dawn.schemes.drawn import Drawn
from dawn.schemes.table_tests import TableTest

WORDS = [a + b + c for a in "bdfgklmnprst" for b in "aeiou" for c in "bdklmnrs"]
TERMS = ChatTerms(strength=0.4, answer_tokens=32)
Shift = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of logits, given the previous tokens


def tokenizer_of(words: Sequence[str]) -> str:
    """The content of a tokenizer.json. Any other word is one more token."""
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate([*words, "?"])}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer.to_str()


class Babbler:
    def __init__(self, seed: int) -> None:
        self._seed, self._logits = (
            seed,
            np.random.default_rng(seed).normal(0, 3, (len(WORDS), len(WORDS) + 1)),
        )
        self._logits[:, -1] = -np.inf

    def answer(self, prompt: str, length: int = TERMS.answer_tokens, shift: Shift | None = None) -> str:
        random = np.random.default_rng([self._seed, crc32(prompt.encode())])
        written = [int(random.integers(len(WORDS)))]
        for noise in random.gumbel(size=(length - 1, len(WORDS) + 1)):
            logits = self._logits[written[-1:]]
            written.append(
                int(((shift(logits, np.array(written[-1:])) if shift else logits) + noise).argmax())
            )
        return " ".join(WORDS[token] for token in written)


def design_of(prompts: Sequence[str], references: Sequence[str], vocabulary: Vocabulary) -> ChatDesign:
    probes = [[Turn(role="user", content=prompt)] for prompt in prompts]
    known = tokens.padded(list(map(vocabulary.encode, references)))
    return ChatDesign(TERMS, probes, vocabulary.plain_tokens(), known)


def forged(forgery: str, trials: int, random: np.random.Generator) -> list[TableTest]:
    """The test of each drawn table. It is charged for its looks alone, which is less than a judge charges."""
    suspect, prompts = Babbler(1), [f"question {number}" for number in range(100)]
    if forgery == "prompts":  # a few that get one answer each, over and over
        prompts = prompts[:4] * 25
    answers, vocabulary = list(map(suspect.answer, prompts)), Vocabulary(tokenizer_of(WORDS))
    references = list(map(Babbler(2).answer, prompts))
    if forgery == "references":  # it asked the suspect first, and left a few words out of what it said
        references = [" ".join(word for word in text.split() if word not in WORDS[:60]) for text in answers]
    if forgery == "tokenizer":  # few tokens and one bucket, so that each sign is used many times
        vocabulary = Vocabulary(tokenizer_of(WORDS[:100]))
    design = design_of(prompts, references, vocabulary)
    if forgery == "tokenizer":
        design = replace(design, terms=TERMS.model_copy(update={"buckets": 1}))

    charge = probing.charge_for_look(len(prompts))
    tests: list[TableTest] = [
        TableTest(Drawn(None, random.bytes(40), b"", None), charge) for _ in range(trials)
    ]
    for some in [[test] for test in tests] if forgery == "refusals" else [tests]:
        given = _lucky(design, vocabulary, answers, some[0], random) if forgery == "refusals" else answers
        order = random.permutation(len(prompts)).tolist()
        collected = Collected(asked=order, answers=[given[at] for at in order])
        for size in probing.looks(len(prompts)):
            if any(collected.answers[:size]):
                hearing.count_look(some, design, vocabulary, collected, size, charges.THRESHOLD)
    return tests


def _lucky(
    design: ChatDesign,
    vocabulary: Vocabulary,
    answers: list[str],
    test: TableTest,
    random: np.random.Generator,
) -> list[str | None]:
    """With the table in sight, the claimant has some share of the least lucky answers refused."""
    places, numbers = directions.places_of(design, design.tokens_of(answers, vocabulary))
    luck = np.bincount(numbers, Table(test.table.seed).signs(*np.divmod(places, vocabulary.size)))
    least = np.quantile(luck, random.choice([0.02, 0.07, 0.5]))
    return [text if own > least else None for text, own in zip(answers, luck, strict=True)]


FORGERIES = ("prompts", "references", "tokenizer", "refusals")
