"""The answers that a hearing collected. A verdict signs their digest, and a recount reads them again."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from dawn import bundles
from dawn.messages import Message
from dawn.schemes.tint.looks import Baseline, Look


class _Document(Message):
    version: Literal[1] = 1
    looks: list[int]


@dataclass(frozen=True)
class Collected:
    order: np.ndarray  # the judge's secret order of the probes
    is_answered: list[bool] = field(default_factory=list)  # of each probe that was sent
    answers: list[np.ndarray] = field(default_factory=list)  # in the form in which they are compared
    looks: list[int] = field(default_factory=list)  # the numbers of probes after which they were counted

    def look(self, baseline: Baseline, count: int) -> Look:
        """`baseline` is of the whole pool. Vectors are padded to the widest."""
        is_answered = np.array(self.is_answered[:count])
        answers = padded(self.answers[: is_answered.sum()])
        return Look(baseline.of(self.order[:count]), is_answered, answers)

    def pack(self, **more: np.ndarray | bytes) -> bytes:
        return bundles.pack(
            _Document(looks=self.looks),
            order=self.order,
            is_answered=np.array(self.is_answered, bool),
            widths=np.array([len(answer) for answer in self.answers], np.int64),
            answers=np.concatenate(self.answers or [np.zeros(0)]),
            **more,
        )

    @classmethod
    def unpack(cls, data: bytes) -> tuple["Collected", bundles.Arrays]:
        """Also every array, for the sake of any `more` that was packed."""
        document, arrays = bundles.unpack(data, _Document, "the hearing's answers")
        answers = np.split(arrays["answers"], np.cumsum(arrays["widths"]))[:-1]
        is_answered = arrays["is_answered"].tolist()
        return cls(arrays["order"], is_answered, answers, document.looks), arrays


def padded(answers: list[np.ndarray]) -> np.ndarray:
    rows = np.zeros((len(answers), max(map(len, answers))))
    for row, answer in zip(rows, answers, strict=True):
        row[: len(answer)] = answer
    return rows
