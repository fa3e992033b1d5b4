"""The steps that need the claimant's model or the operator's, and not yet the suspect."""

import math
from dataclasses import replace

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, TooLarge
from dawn.outputs.answers import NEAR_TIE
from dawn.schemes import openings
from dawn.schemes.court import Classifier
from dawn.schemes.marks import betting
from dawn.schemes.marks.logs import UNOPENED, Watermarks
from dawn.schemes.marks.openings import Opened
from dawn.schemes.marks.questioning import bets

SCREENING_BITS = 12.0  # an honest claim fails each shadow model with probability at most 2^-12
_DRIFT = 5 * NEAR_TIE  # how far a label's log-score may trail the best on the judge's CPU


def against_model(
    victim: Classifier, classes: int, opened: Opened, marks: Watermarks, witnessed: bool
) -> Watermarks:
    """A client chooses the inputs, and could plant one on which CPUs disagree. So in a witnessed log, a few
    records that the model does not bear out count as unopened, which is always safe, and spoil no claim.
    """
    labels, size = opened.records["label"], max(1, limits.INPUT_VALUES // max(opened.inputs[0].size, classes))
    # With two classes half of the draws leave the answer as it was.
    if classes > 2 and (marks.drawn == labels).any():
        raise InvalidInput("a mark equals the model's own answer")
    borne_out = np.zeros(len(labels), bool)
    for start in range(0, len(labels), size):
        part = slice(start, start + size)
        try:
            ((_, scores),) = openings.scored(victim, opened.inputs[part], classes)
            borne_out[part] = scores[np.arange(len(scores)), labels[part]] >= scores.max(axis=1) - _DRIFT
        except TooLarge:
            raise
        except InvalidInput:
            continue
    for number in np.flatnonzero(~borne_out):  # its batch mates may be to blame
        own = openings.scored_alone(victim, opened.inputs[number], classes)
        borne_out[number] = own is not None and own[labels[number]] >= own.max() - _DRIFT
    if borne_out.all():
        return marks
    if not witnessed or borne_out.mean() < 0.5:
        raise InvalidInput("the model's answer to a trigger is not the one in the trigger's record")
    kept = [
        replace(log, members=np.where(borne_out[log.members], log.members, UNOPENED)) for log in marks.logs
    ]
    return replace(marks, logs=kept)


def screen(shadows: list[Classifier], classes: int, opened: Opened, marks: Watermarks) -> None:
    if not shadows:
        raise InvalidInput("the judge's operator has no shadow model with which to screen this claim")
    for shadow in shadows:
        parts = openings.scored(shadow, opened.inputs, classes)
        paid = np.concatenate(
            [bets(opened.records[part], marks.drawn[part], logs.argmax(axis=1), logs) for part, logs in parts]
        )
        bar = SCREENING_BITS + math.log2(len(marks.logs))
        if any(betting.curve(paid[log.members]).max() >= bar for log in marks.logs):
            raise InvalidInput("an independent shadow model carries the watermark too, so it proves nothing")
