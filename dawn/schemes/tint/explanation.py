"""The contest of a verdict on a tint. It asks two questions, and answers both with the hearing's own count.

1. Does the accused's model, with its own tint and marks, give the recorded answers? They must match, and
   what is left between the recorded and the reproduced ones must count under BAR bits.
2. What do the recorded answers count, with the accused's witnessed marks undone and its tint left on? An
   honest model and an honest tint are independent of the claimant's table, so from BAR bits the evidence is
   the accused's own. Then it is excused only if what is older than the table carries the evidence too.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dawn.charges import THRESHOLD
from dawn.filings import Claim
from dawn.outputs.labels import LabelMap
from dawn.schemes.count import count
from dawn.schemes.nearness import has_near_mark
from dawn.schemes.replay import (
    BAR,
    EXTREME_INPUTS,
    NOT_COUNTED_AGAIN,
    PAIRING,
    Explanation,
    Replay,
    Source,
    allowance,
)
from dawn.schemes.scheme import Case
from dawn.schemes.tint import NAME, directions, kinds, reproducing
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.probing import Probing
from dawn.schemes.tint.reproducing import Reproduced
from dawn.schemes.transcript import VECTORS, Recording, Transcript

_MOSTLY = 0.8
_PRECISELY = 1e-3  # of the spread of the answers
_DOUBTFUL_MARKS = (
    "the evidence lies in marks of the accused's gateway that were drawn during the hearing or for unlike "
    "inputs, or that restore the claimant's own scores, and the judge cannot tell which party placed them"
)
_UNMATCHED_MARKS = (
    "the accused's marks may have swayed the hearing, but those shown do not explain all that differs"
)
_SCORES = "scores"
_BASELINE = ("features", "victim", "references", "shared")
_NO_COUNT = "this verdict was recorded under earlier rules, so the judge cannot count {}"


class TintTranscript(Transcript):
    """Beside it lie the arrays of the look that convicted, and the table. Rules 2 kept the answers alone."""

    charge: float | None = None  # all that the table paid at that look, but for its directions' own charges
    drawn_at: float = 0.0  # when the witness drew the table, if it did


def record(
    claim: Claim,
    case: Case,
    probing: Probing,
    look: Look,
    table: np.ndarray,
    charge: float,
    drawn_at: float,
) -> Recording:
    kept = TintTranscript(
        **Transcript.of(claim, case.card, case.registered),
        scheme=NAME,
        answers=probing.heard[: len(look.answers)],
        labels=probing.interview.labels,
        is_output_picked=probing.interview.is_output_picked,
        ended=case.court.now(),
        charge=charge,
        drawn_at=drawn_at,
    )
    known = {name: getattr(look.baseline, name) for name in _BASELINE}
    arrays = {name: values.astype(np.float32) for name, values in known.items() if values is not None}
    arrays |= {_SCORES: look.answers} if case.card.labels else {VECTORS: look.answers.astype(np.float32)}
    arrays |= {"is_answered": look.is_answered, "table": table}
    return Recording(kept.to_bytes(), probing.inputs(look), case.exhibits.model, arrays)


def explain(recording: Recording, replay: Replay, readings: Sequence[LabelMap]) -> Explanation:
    """Under the best of the `readings`, which take the API's labels to the accused's classes."""
    heard = recording.read(TintTranscript)
    recorded = recording.more[_SCORES if replay.vectors is None else VECTORS].astype(float)
    if replay.vectors is None:
        tried = (reproducing.of_scores(recorded, replay, reading) for reading in readings)
        again = min(tried, key=lambda found: found.sources.count(Source.OTHER))
    else:
        again = reproducing.of_vectors(recorded, replay)

    # Question 1, first half: the answers must match.
    mismatch = Explanation(gives_answers=False, is_in_model=True)
    if replay.has_marks:  # a claimant who can steer marks can also have caused a mismatch
        mismatch = Explanation.undecidable(_UNMATCHED_MARKS)
    if again.sources.count(Source.OTHER) > allowance(again.sources):
        return mismatch
    if heard.charge is None:
        return _without_a_count(again, recorded, replay)

    arrays, charge = recording.more, heard.charge
    views = kinds.named(heard.output.kind).views
    baseline = Baseline(views, *(arrays[name].astype(float) for name in _BASELINE if name in arrays))
    look = Look(baseline, arrays["is_answered"], recorded)
    # Which probes are extreme was settled before the draw. Which of them fail to match, or came, was not.
    reproducible = ~again.is_extreme if Source.UNKNOWN in again.sources else np.ones(len(recorded), bool)

    def bits(
        answers: np.ndarray, subtracted: np.ndarray | None = None, dropped: np.ndarray | None = None
    ) -> float:
        counted = replace(look, answers=answers, subtracted=subtracted).keeping(reproducible)
        if dropped is not None and not (counted := counted.without(dropped[reproducible])).is_answered.any():
            return -math.inf
        return count(directions.of(counted), arrays["table"]).bits - charge

    def bits_on_every_probe(answers: np.ndarray) -> float:
        """Only this count has the hearing's bound, since nobody chose its probes after the draw."""
        return count(directions.of(replace(look, answers=answers)), arrays["table"]).bits - charge

    # Marks cannot be credited with evidence that this count does not find in the first place.
    if not reproducible.any() or (as_recorded := bits(recorded)) < BAR:
        return Explanation.undecidable(NOT_COUNTED_AGAIN if reproducible.all() else EXTREME_INPUTS)

    # Question 1, second half: what is left between them must hold no evidence.
    unmarked = again.unmarked(recorded, again.is_marked)
    if bits(unmarked, again.answers) >= BAR:
        return mismatch

    # Question 2. A few undone marks could be outliers that spoil the count, so they also count as missing.
    if (remaining := max(bits(unmarked), bits(recorded, dropped=again.is_marked))) >= BAR:
        # Answers that only seem alike excuse nothing: what is older than the table must carry the evidence.
        has_later_tint = replay.changed_since is not None and replay.changed_since >= heard.drawn_at
        is_first = replay.is_registered_first and heard.grade == "witnessed"  # nothing else dates a table
        steering = replay.bits_of_steering(look.answers.shape[1])
        is_old = is_first and bits(again.plain if has_later_tint else again.uncut) >= BAR + steering
        if mismatch.undecided and bits_on_every_probe(again.uncut) < BAR + steering:
            return mismatch  # the model lacks the evidence, so the marks may hold all of it
        if not is_old and (replay.has_marks or is_first) and remaining < BAR + steering:
            return Explanation.undecidable(PAIRING)
        return Explanation(gives_answers=True, is_in_model=True, is_younger_than_draw=not is_old)

    # The evidence lay in the marks. They excuse it only if the accused cannot have placed them.
    # A mark only rearranges scores. So a copy could hide in the model with its scores in another order, or
    # among classes that the hearing did not count, and have marks put them back.
    victim = look.answered.victim
    if not (again.is_whole and replay.width == victim.shape[1] == recorded.shape[1]):
        return Explanation.undecidable("the accused's model has scores that the hearing did not count")
    ranks, is_sure = victim.argsort(kind="stable").argsort(), _beyond_doubt(again, look, recording, replay)
    in_victims_order = [
        np.take_along_axis(np.sort(scores), ranks, axis=1) for scores in (recorded, again.uncut)
    ]
    if max(map(bits, [*in_victims_order, again.unmarked(recorded, is_sure)])) >= BAR:
        return Explanation.undecidable(_DOUBTFUL_MARKS)
    # The witness draws only a mark's first class. The order of the others is the accused's own choice.
    needed = min(BAR, as_recorded - THRESHOLD + BAR)
    if (drawn := bits(again.with_draws_alone(is_sure))) < needed:
        return Explanation.undecidable(
            "the classes that the witness drew for the marks do not hold the evidence"
        )
    if drawn < needed + replay.bits_of_steering(look.answers.shape[1]):
        return Explanation.undecidable(PAIRING)
    # The accused's model chooses the rows on which it fails, so those must not hold what is left.
    if bits_on_every_probe(unmarked) >= BAR:
        return Explanation.undecidable(EXTREME_INPUTS)
    return Explanation(gives_answers=True, is_in_model=False)


def _beyond_doubt(again: Reproduced, look: Look, recording: Recording, replay: Replay) -> np.ndarray:
    """The answers whose marks only someone who knew the probes can have placed.

    Such a mark was drawn before its probe was sent, for a near copy of that probe. An accused who knew the
    probes could simply have answered them with an innocent model. Nor do marks mostly turn the accused's
    label into the claimant's. Any others may be a thief's excuse as well as a claimant's framing.
    """
    is_sure = (np.array(again.sources) == Source.MARK) & has_near_mark(recording, replay)
    if is_sure.any():
        restores = (look.answers.argmax(axis=1) == look.answered.victim.argmax(axis=1))[is_sure]
        is_sure &= restores.mean() < _MOSTLY
    return is_sure


def _without_a_count(again: Reproduced, recorded: np.ndarray, replay: Replay) -> Explanation:
    """A model that was first, and alone gives the very answers, still wins. Nothing else can be told."""
    if Source.UNKNOWN in again.sources:
        return Explanation.undecidable(EXTREME_INPUTS)
    if replay.change:
        return Explanation.undecidable(_NO_COUNT.format("what the accused's tint carries"))
    if Source.LATE_MARK in again.sources or (Source.MARK in again.sources and not replay.is_registered_first):
        return Explanation.undecidable(_NO_COUNT.format("what the accused's marks carry"))
    left = again.unmarked(recorded, again.is_marked) - again.answers
    if np.linalg.norm(left) > _PRECISELY * np.linalg.norm(recorded - recorded.mean(axis=0)):
        return Explanation.undecidable(_NO_COUNT.format("what small differences in the answers carry"))
    return Explanation(gives_answers=True, is_in_model=True)
