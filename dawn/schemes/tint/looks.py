"""A look is a count of the answers so far: those to a prefix of the judge's secret order of the probes."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from dawn.schemes.count import Direction

FIRST_LOOK = 250
_EARLY_LOOKS = (50, 100, 150, 200)
_USUAL_SHARE = 31 / 32  # of the weight, for the usual looks; the others have the rest


def usual(pool: int) -> list[int]:
    """The numbers of probes after which the evidence is counted, while the suspect goes on answering."""
    doubled = (FIRST_LOOK << step for step in range(pool.bit_length()))
    return [*(count for count in doubled if 1.5 * count <= pool), pool]


def when_cut_short(pool: int) -> list[int]:
    """Further looks, of which one is taken if the suspect stops answering, as when a quota ends."""
    halfway = (count * 3 // 2 for count in usual(pool))
    return [count for count in (*_EARLY_LOOKS, *halfway) if count < pool and count not in usual(pool)]


def charge(pool: int, count: int) -> float:
    """In bits, for a look after so many probes. The weights of all of a pool's looks sum to at most 1."""
    if count in usual(pool):
        return math.log2(len(usual(pool)) / _USUAL_SHARE)
    return math.log2(len(when_cut_short(pool)) / (1 - _USUAL_SHARE))


def surcharge(pool: int, count: int) -> float:
    """Beyond the charge of a usual look, which is the one that a verdict lists."""
    return charge(pool, count) - charge(pool, pool)


class Views(Protocol):
    """The ways in which one kind of output is read. Each view has a name. None of this sees a table."""

    def directions(self, look: "Look") -> list[Direction]:
        """Fitted on all the answers that came. Each has length 1, and one entry for each sign of a table."""

    def bounded_directions(self, look: "Look") -> list[Direction]:
        """Any in which each probe's part is bounded, so that the missing answers need not be paid for."""

    def shown(self, view: str, answers: np.ndarray) -> np.ndarray:
        """Answers in this view, as far as it depends on no other answers."""

    def seen(self, view: str, look: "Look") -> np.ndarray:
        """A look's answers in this view, with a column for each that the tint moves."""

    def residual(self, view: str, look: "Look") -> np.ndarray:
        """What a regression on the baseline leaves of them."""


@dataclass(frozen=True)
class Baseline:
    """What is known of some probes without the suspect, and without the table that is tested."""

    views: Views
    features: np.ndarray  # φ
    victim: np.ndarray  # the untinted model's answers, in the form in which they are compared
    references: np.ndarray
    shared: np.ndarray | None = None  # the shift that every client gets, when a client's own table is tested
    lengths: np.ndarray | None = None  # of the answers with that shift, as served. A comparison ignores them.

    def of(self, chosen: np.ndarray) -> "Baseline":
        shared, lengths = (None if own is None else own[chosen] for own in (self.shared, self.lengths))
        references = self.references[:, chosen]
        return Baseline(self.views, self.features[chosen], self.victim[chosen], references, shared, lengths)

    def of_output(self, at: int) -> "Baseline":
        shared = None if self.shared is None else self.shared[:, [at]]
        return Baseline(self.views, self.features, self.victim[:, [at]], self.references[..., [at]], shared)


@dataclass(frozen=True)
class Look:
    baseline: Baseline  # of every probe that was asked, in their order
    is_answered: np.ndarray
    answers: np.ndarray  # one row for each that was, in the same form
    subtracted: np.ndarray | None = None  # other answers, if only the difference from them is to be counted

    @classmethod
    def whole(cls, baseline: Baseline, answers: np.ndarray) -> "Look":
        return cls(baseline, np.ones(len(answers), bool), answers)

    @cached_property
    def answered(self) -> Baseline:
        return self.baseline.of(self.is_answered)

    @property
    def missing(self) -> int:
        return int((~self.is_answered).sum())

    def shown(self, view: str) -> np.ndarray:
        """What is counted of the answers, in this view."""
        shown = self.baseline.views.shown
        return shown(view, self.answers) - (0 if self.subtracted is None else shown(view, self.subtracted))

    def without(self, dropped: np.ndarray) -> "Look":
        """As if these of the answers were missing too."""
        is_answered = self.is_answered.copy()
        is_answered[self.is_answered] = ~dropped
        return Look(self.baseline, is_answered, self.answers[~dropped])

    def keeping(self, kept: np.ndarray) -> "Look":
        """As if only these of the answered probes, and the missing ones, had been asked."""
        asked = ~self.is_answered
        asked[self.is_answered] = kept
        return self.among(asked)

    def among(self, asked: np.ndarray) -> "Look":
        """As if only these of the probes had been asked."""
        kept = asked[self.is_answered]
        subtracted = None if self.subtracted is None else self.subtracted[kept]
        return Look(self.baseline.of(asked), self.is_answered[asked], self.answers[kept], subtracted)
