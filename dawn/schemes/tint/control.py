"""The positive control of a hearing: would these very answers have been convicted, had they held a tint?

The judge adds the opposite of the tint to the suspect's answers, as far as they follow the model at all, and
counts them under the opposite table. An API without the tint then holds the opposite one, among all its own
errors. In a reseller's answers the two cancel. None of this can convict, so it may see the table.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from dawn.outputs.kind import OutputKind
from dawn.schemes.count import count
from dawn.schemes.tint import directions, response
from dawn.schemes.tint.classes.views import LEAST_SCORE
from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.scales import slope

FAILED = (
    "the API's answers are too coarse, or too far from the model's, for a tint of this strength to show: "
    "one that the judge added to them would not have convicted"
)
_BENDS = np.arange(1, 16) / 16  # the quantiles of the model's answers at which a line may bend
_LEAST_STRETCH = 4  # between two bends, in usual sizes of the tint. Chance could make a shorter one steep.
_MIXTURE_ERROR = 0.2  # in nats, within which a mixture gives half of the scores
_RIDGE = 0.02  # of a coordinate's mean variance
_HALVES = slice(0, None, 2), slice(1, None, 2)


def bits(look: Look, shift: np.ndarray, table: np.ndarray, kind: OutputKind) -> float:
    """Before charges, under the least favourable way in which such answers could follow the model's.

    `shift` is what the table adds to the model's answer to each answered probe.
    """
    answers, victim = look.answers, look.answered.victim
    if kind.has_labels or kind.are_numbers:
        is_reached = response.could_show(answers, victim, shift) if kind.has_labels else True
        shift = shift * is_reached * response.share(answers, victim, shift, kind.has_labels)
    planted: list[Look] = [_Planted(look.baseline, look.is_answered, answers, shift=shift)]
    if kind.has_labels:
        if (moved := _through_a_mixture(answers, victim, shift)) is not None:
            planted.append(replace(look, answers=answers - moved))
    elif not kind.are_numbers:
        # Quantised vectors follow the model from one cluster to another, but not within one.
        pairs = (answers, victim), response.to_the_nearest(answers, victim)
        planted = [replace(look, answers=answers - _through_a_matrix(*pair, shift)) for pair in pairs]
    return min(count(directions.of(each), -table).bits for each in planted)


@dataclass(frozen=True)
class _Planted(Look):
    """In each view, a column of scores or numbers is taken for a bent line through the model's."""

    shift: np.ndarray = field(kw_only=True)

    def shown(self, view: str) -> np.ndarray:
        given, victim = super().shown(view), self.answered.victim
        pair = np.stack([victim, victim + self.shift])  # the model's answers, without the tint and with it
        values = np.stack([self.baseline.views.shown(view, own) for own in pair])
        is_first = pair == pair.max(axis=2, keepdims=True)
        return given - np.column_stack(
            [_along_a_bent_line(own, values[..., at], is_first[..., at]) for at, own in enumerate(given.T)]
        )


def _along_a_bent_line(given: np.ndarray, values: np.ndarray, is_first: np.ndarray) -> np.ndarray:
    """How far the `given` answers would move, as the model's go from one row of `values` to the other.

    The line may jump where a class comes first, or an API that shows a label would seem to follow steeply.
    """
    plain, tinted = values
    least, bends = _LEAST_STRETCH * np.sqrt(np.square(tinted - plain).mean()), [plain.min()]
    for bend in np.quantile(plain, _BENDS):
        if bends[-1] + least < bend < plain.max() - least:
            bends.append(bend)
    before, after = np.dstack([np.maximum(values[..., None], [-np.inf, *bends[1:]]), is_first])
    return (after - before) @ np.linalg.lstsq(before - before.mean(axis=0), given - given.mean())[0]


def _through_a_mixture(answers: np.ndarray, victim: np.ndarray, shift: np.ndarray) -> np.ndarray | None:
    """How far log-scores would move, if each probability is a mixture of the model's. None if it is not."""
    mixture = np.linalg.lstsq(np.exp(victim), np.exp(answers))[0]
    plain, tinted = (
        np.log(np.maximum(np.exp(own) @ mixture, np.exp(LEAST_SCORE))) for own in (victim, victim + shift)
    )
    return tinted - plain if np.median(np.abs(answers - plain)) < _MIXTURE_ERROR else None


def _through_a_matrix(answers: np.ndarray, victim: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """How far embeddings would move, if they are a linear map of the model's.

    Wide vectors fit anything. So each half of the rows gets the other half's map, which counts only as far as
    it predicts them.
    """
    answers, victim = answers - answers.mean(axis=0), victim - victim.mean(axis=0)
    predicted, moved = np.empty(answers.shape), np.empty((len(shift), answers.shape[1]))
    for fitted, other in (_HALVES, _HALVES[::-1]):
        left, sizes, right = np.linalg.svd(victim[fitted], full_matrices=False)
        inverse = right.T * (sizes / (sizes**2 + _RIDGE * (sizes**2).mean() + 1e-30))
        matrix = inverse @ (left.T @ answers[fitted])
        predicted[other], moved[other] = victim[other] @ matrix, shift[other] @ matrix
    return moved * np.clip(slope(answers, predicted), 0, 1)
