"""The contest of a verdict on marks. The judge counts the recorded triggers again, with other answers.

1. The accused's model, with its own tint and marks, must give the recorded answers.
2. An original model wins if it holds the evidence.
3. An accused whose gateway made marks loses only if its own model counts BAR bits. A claimant can steer those
   marks, and cannot steer the model, so the hearing's bound holds for that count.
4. The marks win if the witness's draws for them hold the evidence, and nothing else does.

Anything between is `inconclusive`.
"""

from collections.abc import Sequence

import numpy as np

from dawn import inputs
from dawn.outputs.answers import FLOOR
from dawn.outputs.labels import LabelMap
from dawn.schemes import reproduction, transcript
from dawn.schemes.marks.recounting import RecordedBets, Substitutes
from dawn.schemes.marks.stakes import MarksTranscript
from dawn.schemes.nearness import has_near_mark
from dawn.schemes.replay import (
    BAR,
    EXTREME_INPUTS,
    NOT_COUNTED_AGAIN,
    PAIRING,
    Explanation,
    Replay,
    Rerun,
    Source,
    allowance,
)
from dawn.schemes.transcript import Recording

_TRACE = 10  # bits before charges, which independent answers have once in a thousand times
_MISMATCH = Explanation(gives_answers=False, is_in_model=True)
_IN_MODEL = Explanation(gives_answers=True, is_in_model=True)

_UNSHOWN = "the accused does not show all the marks of its own gateway, and those may explain the answers"
_UNMATCHED = "the accused's model does not give the answers, but its own gateway's marks may have caused that"
_CUT = "the hearing counted more triggers than it could record, so the judge cannot count them again"
_NOT_DRAWN = (
    "the accused's model lacks the evidence, and so do the classes that the witness drew for any marks "
    "before the hearing"
)
_FOLLOWS_TOO = "much of the evidence goes with the accused's marks, but its model follows the draws too"
_NOT_NEAR = "the accused's marks were not plainly drawn for these inputs, so its mapping may hold a copy"


def explain(recording: Recording, replay: Replay, readings: Sequence[LabelMap]) -> Explanation:
    """Under the best of the `readings`, which take the API's labels to the accused's classes."""
    heard = recording.read(MarksTranscript)
    sources, bets = min(
        (_sources(recording, replay, reading) for reading in readings),
        key=lambda found: found[0].count(Source.OTHER),
    )
    is_witnessed = heard.grade == "witnessed"
    # Version 1 does not say where the evidence lies, so hardly any answer may differ.
    if sources.count(Source.OTHER) > (allowance(sources) if heard.stakes else 1):
        if replay.has_marks:
            return Explanation.undecidable(_UNSHOWN if replay.has_unopened_marks else _UNMATCHED)
        return _MISMATCH
    # A forger can choose rows that no judge can reproduce, but with a witness they win it nothing.
    is_in_doubt = is_witnessed and Source.UNKNOWN in sources
    if not heard.stakes:
        return Explanation.undecidable(EXTREME_INPUTS) if is_in_doubt else _IN_MODEL

    counts = _Counts(bets, sources, replay, np.array(heard.charges or 0))
    steering = replay.bits_of_steering(heard.classes)
    # A transcript that is cut keeps the heaviest bets. Which those are depends on the witness's draws.
    is_cut = is_witnessed and heard.is_cut(transcript.capacity(inputs.of(heard.input)))
    if is_witnessed and not is_cut and counts.as_recorded.min() <= 0:  # any answers would hold half of that
        return Explanation.undecidable(NOT_COUNTED_AGAIN)
    # An honest tint is independent of the witness's draws. One that carries them is a copy in disguise.
    if replay.is_original and counts.hold_the_evidence(counts.plain if is_witnessed else counts.tinted):
        if is_witnessed and counts.could_be_steered(counts.plain, steering):
            return Explanation.undecidable(PAIRING)
        return Explanation.undecidable(_CUT) if is_cut else _IN_MODEL
    loses = _MISMATCH if replay.is_original else _IN_MODEL
    if is_witnessed and not replay.has_marks:
        return Explanation.undecidable(EXTREME_INPUTS) if is_in_doubt else loses
    if is_cut:
        return Explanation.undecidable(_CUT)
    own_bits = counts.of_the_model()
    if is_witnessed and heard.charges and (own_bits - heard.charges).max() >= BAR + steering:
        return loses

    if not counts.hold_the_evidence(counts.with_draws_alone):
        return Explanation.undecidable(_UNSHOWN if replay.has_unopened_marks else _NOT_DRAWN)
    if is_witnessed and counts.could_be_steered(counts.with_draws_alone, steering):
        return Explanation.undecidable(PAIRING)
    # An original model is too old to hold a copy, but its tint need not be.
    if (is_witnessed and replay.change) or not replay.is_original:
        if own_bits.max() >= _TRACE:
            return Explanation.undecidable(_FOLLOWS_TOO)
        if counts.without_marks(has_near_mark(recording, replay)).max() >= _TRACE:
            return Explanation.undecidable(_NOT_NEAR)
    return Explanation(gives_answers=True, is_in_model=False)


def _sources(recording: Recording, replay: Replay, reading: LabelMap) -> tuple[list[Source], RecordedBets]:
    bets = RecordedBets(recording, reading)
    return [replay.source(at, reading, bets.slots(at)) for at in range(len(recording.rows))], bets


class _Counts:
    """The answers that the accused could have given, one for each recorded answer, and what they count."""

    def __init__(
        self, bets: RecordedBets, sources: list[Source], replay: Replay, charges: np.ndarray
    ) -> None:
        self._bets, self._sources, self._replay, self._charges = bets, sources, replay, charges
        self._no_answer = np.full(replay.width, FLOOR)
        self.as_recorded = bets.bits([None] * len(sources)) - charges  # for each log
        self.plain = [again.plain for again in replay.reruns]
        self.tinted = [again.scores for again in replay.reruns]
        self.with_draws_alone = list(map(self._with_draw_alone, range(len(sources)), replay.reruns))

    def hold_the_evidence(self, answers: Substitutes) -> bool:
        """Whether these count half of what the recorded answers do after charges, in every log.

        They are not cut or rounded as each recorded answer was, since that could carry a copy.
        """
        is_excused = self._replay.heard.grade != "witnessed"
        whole = [
            None if is_excused and source is Source.UNKNOWN else self._no_answer if scores is None else scores
            for scores, source in zip(answers, self._sources, strict=True)
        ]
        return bool((self._bets.bits(whole) - self._charges >= np.maximum(self.as_recorded, 0) / 2).all())

    def could_be_steered(self, answers: Substitutes, steering: float) -> bool:
        """Whether a derived map could give these their evidence. A thief names classes after the draws."""
        return bool(steering and (self._bits(answers) - self._charges).min() < BAR + steering)

    def of_the_model(self) -> np.ndarray:
        """For each log. Nothing of the recorded answers enters it, not even how they were rounded.

        The order of the scores counts too, since that is what chooses a mark's candidates.
        """
        ranked = [None if scores is None else np.sort(scores).searchsorted(scores) for scores in self.plain]
        counted = [self._bits(answers) for answers in (self.tinted, self.plain, ranked)]
        return np.logaddexp2.reduce(counted) - np.log2(len(counted))

    def without_marks(self, is_undone: np.ndarray) -> np.ndarray:
        """What the recorded answers count in each log, with the model's own in place of these marks."""
        return self._bets.bits(
            [
                self._as_shown(at, self.tinted[at]) if source is Source.MARK and is_undone[at] else None
                for at, source in enumerate(self._sources)
            ]
        )

    def _bits(self, answers: Substitutes) -> np.ndarray:
        return self._bets.bits([self._no_answer if scores is None else scores for scores in answers])

    def _with_draw_alone(self, at: int, again: Rerun) -> np.ndarray | None:
        """A draw is fair. The accused chooses which draws to serve, and how to rank the other classes."""
        mark = again.mark
        if (
            mark is None
            or again.scores is None
            or mark.source(self._replay.heard.answers[at]) is not Source.MARK
        ):
            return again.scores
        return reproduction.with_first(again.scores, mark.drawn)

    def _as_shown(self, at: int, scores: np.ndarray | None) -> np.ndarray:
        if scores is None:
            return self._no_answer
        return reproduction.logarithms(reproduction.as_shown(scores, self._replay.heard.answers[at]))
