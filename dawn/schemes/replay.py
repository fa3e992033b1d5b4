"""A hearing's inputs, put again to the accused's model and to whatever its own gateway does to an answer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from typing import Protocol

import numpy as np

from dawn import outputs
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.outputs import labels
from dawn.outputs.answers import log_probabilities
from dawn.schemes import openings, reproduction
from dawn.schemes.court import Loaded
from dawn.schemes.transcript import VECTORS, Heard, Recording, Transcript
from dawn.verdict import Entry

OTHER_ANSWERS = 0.1  # the share of recorded answers that may differ
BAR = 20.0  # bits, after the hearing's charges, from which the evidence is the accused's own
EXTREME_INPUTS = "much of the evidence lies in extreme inputs, which the judge cannot reproduce"
NOT_COUNTED_AGAIN = "the judge does not find the hearing's evidence again in its recording"
PAIRING = "the evidence could all come from the pairing of the labels"


class Source(Enum):
    MODEL = auto()
    MARK = auto()  # drawn before the input was sent
    LATE_MARK = auto()  # drawn for the judge's own request, so it wins no contest
    UNKNOWN = auto()  # the judge cannot reproduce the row, which counts for the accused
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class Mark:
    number: int
    drawn: int
    drawn_at: float
    trigger: np.ndarray  # the input for which it was drawn

    def source(self, answer: Heard) -> Source:
        return Source.MARK if self.drawn_at <= answer.asked_at else Source.LATE_MARK


class Marks(Protocol):
    opened: int  # how many of its log's first draws

    def on(self, row: np.ndarray) -> Mark | None: ...

    def keeps_its_order(self, mark: Mark, heard: Heard) -> bool: ...


@dataclass(frozen=True)
class Rerun:
    """One recorded input. Scores are log-probabilities, or None if the model failed."""

    plain: np.ndarray | None
    scores: np.ndarray | None  # with the accused's own tint
    mark: Mark | None
    is_extreme: bool


class Replay:
    """Each scheme adds what the accused's gateway did under it, before `reruns` is read."""

    def __init__(
        self, recording: Recording, card: ModelCard, model: Loaded, registered: Entry, is_original: bool
    ) -> None:
        self.heard, self.model = recording.read(Transcript), model
        self.is_registered_first = registered.order < self.heard.claimant.order
        self.is_original = is_original  # by that order, unless a seed outweighs it
        self._is_older_than_hearing = self.precedes_hearing(registered)
        self._rows, self.card = recording.rows, card
        self.vectors = recording.more.get(VECTORS)  # the answers, if they had no labels
        self.heard_kind = outputs.of(self.heard.output)
        self.spread = 1.0 if self.vectors is None else self.heard_kind.spread(self.vectors)
        self.model_has_labels, self.width = bool(card.labels), card.width  # of the accused's model
        self.alone = cache(self._alone)
        self.marks: Marks | None = None
        # Whether its gateway made a mark before the hearing ended. A claimant may then have steered answers.
        self.has_marks = False
        self.has_unopened_marks = False  # among those, as after an erasure, or under another version
        self.change: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None  # of rows and their scores
        self.changed_since: float | None = None  # when the witness made the last draw that this change needs
        self.is_change_late = False  # nothing shows that it was made before the hearing ended

    def precedes_hearing(self, entry: Entry | None) -> bool:
        if entry is None:
            return False
        return entry.order < self.heard.claimant.order or entry.timestamp <= self.heard.ended

    def run_model(self, secret: np.random.Generator) -> None:
        """Before it sees the accused's triggers, and not in the recorded order, which follows the draws."""
        for at in secret.permutation(len(self._rows)).tolist():
            self.alone(at)

    def _alone(self, at: int) -> tuple[np.ndarray | None, np.ndarray | None]:
        """A recorded input as the API got it, and the model's own scores, each as a batch of one."""
        try:
            row = self.heard.as_received(self._rows[at], self.card)[None]
        except InvalidInput:
            return None, None
        return row, openings.raw_alone(self.model.scores, row[0], self.card.width)

    @cached_property
    def reruns(self) -> list[Rerun]:
        return [self._rerun(*self.alone(at)) for at in range(len(self._rows))]

    def bits_of_steering(self, classes: int) -> float:
        """A derived map of labels came from the API's answers, so the accused or its marks chose it."""
        if self.heard.suspect.label_matching != "derived" or self.vectors is not None:
            return 0
        return classes * math.log2(max(classes, self.width) + 1)  # each class has one label, or none

    def source(
        self, at: int, reading: labels.LabelMap, slots: dict[int, int], of_tint: bool = False
    ) -> Source:
        """`reading` takes the API's labels to the accused's classes, and `slots` a trigger's candidates.

        A mark comes first, even one so slight that the model matches too: it can still win a bet. The contest
        `of_tint` takes one that ranks the other classes in several ways, since its counts show their part.
        """
        answer, again = self.heard.answers[at], self.reruns[at]
        # A candidate that the API scored, and that the accused's model lacks, could hold all the evidence.
        foreign = any(chance > 0 for slot, chance in enumerate(answer.candidates) if slot not in slots)
        if again.scores is not None and not foreign and all(name in reading for name in answer.names):
            best, mark = [reading[name] for name in answer.names], again.mark
            is_models = reproduction.matches(again.scores, answer, best, slots)
            marked = mark and reproduction.may_be_first(mark.drawn, again.scores, answer, best)
            marked = marked and reproduction.matches_rearranged(again.scores, answer)
            latest = answer.asked_at if is_models and not of_tint else self.heard.ended
            in_time = self.marks and mark and marked and mark.drawn_at <= latest
            if self.marks and mark and in_time and (of_tint or self.marks.keeps_its_order(mark, answer)):
                return mark.source(answer)
            if is_models:
                return Source.MODEL
        return Source.UNKNOWN if again.is_extreme else Source.OTHER

    def is_extreme(self, row: np.ndarray | None, own: np.ndarray | None) -> bool:
        """Of what `alone` gave. A missing value is ordinary, unless the model cannot take it.

        A model that came after the hearing may have been made to fail on its inputs, so none excuses it.
        """
        kind = self.card.input_kind
        if row is None or not self._is_older_than_hearing:
            return False
        return kind.is_extreme(row[0]) or (own is None and kind.has_gaps(row[0]))

    def _rerun(self, row: np.ndarray | None, own: np.ndarray | None) -> Rerun:
        if row is None:
            return Rerun(None, None, None, False)
        is_extreme, mark = self.is_extreme(row, own), self.marks.on(row[0]) if self.marks else None
        if own is None:
            return Rerun(None, None, mark, is_extreme)
        served = self.change(row, own) if self.change else own
        return Rerun(log_probabilities(own)[0], log_probabilities(served)[0], mark, is_extreme)


def allowance(sources: list[Source]) -> int:
    return int(
        OTHER_ANSWERS * (len(sources) - sources.count(Source.UNKNOWN) - sources.count(Source.LATE_MARK))
    )


@dataclass(frozen=True)
class Explanation:
    """How much of a hearing the accused accounts for."""

    gives_answers: bool  # its model does, with the changes that its own gateway made
    is_in_model: bool  # the evidence remains without those changes
    undecided: str | None = None  # why the judge cannot tell
    is_younger_than_draw: bool = (
        False  # it carries the claimant's draw, so its place on the board is no excuse
    )

    @classmethod
    def undecidable(cls, reason: str) -> "Explanation":
        """The contest is `inconclusive`."""
        return cls(gives_answers=True, is_in_model=True, undecided=reason)
