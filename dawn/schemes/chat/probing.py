"""Put a design's prompts to the suspect, each alone and with no other text. They owe nothing to a table."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from dawn.inputs.kind import Tokenize
from dawn.messages import Message
from dawn.outputs.answers import Answers
from dawn.schemes.asking import Asker
from dawn.schemes.chat.design import ChatDesign
from dawn.schemes.chat.directions import Look
from dawn.schemes.court import Court

_FIRST_LOOK = 25


class Collected(Message):
    """The answers of a hearing. A verdict signs their digest, and a recount reads them again."""

    version: Literal[1] = 1
    asked: list[int]  # the probes' numbers, in the judge's secret order
    answers: list[str | None]

    def look(self, design: ChatDesign, tokenize: Tokenize, size: int) -> Look:
        texts = [text for text in self.answers[:size] if text is not None]
        is_answered = np.array([text is not None for text in self.answers[:size]])
        return Look(np.array(self.asked[:size]), is_answered, design.tokens_of(texts, tokenize))


def looks(pool: int) -> list[int]:
    """The numbers of probes after which the evidence is counted. They have equal weights."""
    grown = (round(_FIRST_LOOK * 2 ** (step / 2)) for step in range(2 * pool.bit_length()))
    return [*(size for size in grown if size < pool), pool]


def charge_for_look(pool: int) -> float:
    return math.log2(len(looks(pool)))


def _text_of(answer: Answers) -> str:
    return answer.scores.tobytes().decode(errors="replace")


def _fault_of(answer: Answers) -> str | None:
    return None if _text_of(answer).strip() else "its answer was empty, as that to a failed request is"


class Probing:
    def __init__(self, court: Court, design: ChatDesign, probes: Sequence[int]) -> None:
        """The court must have dialled the suspect. `probes` are the numbers of those that may be sent."""
        self._asker, self._design = Asker(court, _fault_of), design
        self._order = np.random.default_rng(court.secret()).permutation(probes).tolist()
        self.answers: list[str | None] = []

    @property
    def cause(self) -> str:
        """Why the last missing answer is missing."""
        return self._asker.cause

    @property
    def collected(self) -> Collected:
        return Collected(asked=self._order[: len(self.answers)], answers=self.answers)

    @property
    def missing(self) -> int:
        return self.answers.count(None)

    def rounds(self) -> Iterator[int]:
        """The size of each look, once its probes have been sent. If the suspect stops, so do the looks."""
        for size in looks(len(self._order)):
            for asked in self._asker.each(self._order[len(self.answers) : size], self._question):
                text = _text_of(asked.answer) if asked.answer else None
                self.answers.append(None if text is None else self._design.terms.cut(text))
            if len(self.answers) < size:
                return
            if self.missing < size:
                yield size

    def _question(self, probe: int) -> np.ndarray:
        return self._design.terms.question(self._design.probes[probe]).as_row()
