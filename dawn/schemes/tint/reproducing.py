"""Put a hearing's probes to the accused's model, and say where each recorded answer came from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dawn.outputs import labels
from dawn.outputs.answers import FLOOR, log_probabilities
from dawn.outputs.numbers import sigmoid
from dawn.schemes import reproduction
from dawn.schemes.replay import Mark, Replay, Source
from dawn.schemes.tint.classes import views

_ROUNDING = 1e-4  # in log-probability, or of the spread if that is under 1: a tenth of the least size
_SAME = 0.02  # of the answers' spread: past half precision and rounding, and a tenth of a tint
_Form = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Reproduced:
    """One entry or row for each recorded answer, in the form in which the hearing read it."""

    sources: list[Source]
    answers: np.ndarray  # the accused's model's, with its own tint and without its marks
    # The same, but not cut or rounded as each recorded answer was, since that could carry evidence too.
    uncut: np.ndarray
    plain: np.ndarray  # uncut, and without that tint
    is_extreme: np.ndarray  # whether two servers of that model might answer the probe differently
    drawn: np.ndarray  # the column of the class that the witness drew for a mark on the probe, or -1
    is_whole: bool = True  # whether that form holds every score of the accused's model

    @property
    def is_marked(self) -> np.ndarray:
        return np.array([source in (Source.MARK, Source.LATE_MARK) for source in self.sources])

    def unmarked(self, recorded: np.ndarray, marked: np.ndarray) -> np.ndarray:
        """The recorded answers, with the marks of these ones undone.

        A mark gives the same scores to other classes, so they are given back. The API's own rounding stays,
        and no trace is left of which answers the claimant may have had marked.
        """
        if not self.is_whole:  # a score may be out of sight, so rounding is taken from all the answers alike
            spread = np.sqrt(views.shown("log-scores", recorded).var(axis=0).sum())
            is_same = np.abs(recorded - self.answers).max(axis=1) < _ROUNDING * min(spread, 1)
            return np.where((marked | is_same)[:, None], self.answers, recorded)
        undone = recorded.copy()
        for at in np.flatnonzero(marked):
            undone[at, np.argsort(self.answers[at], kind="stable")] = np.sort(recorded[at])
        return undone

    def with_draws_alone(self, marked: np.ndarray) -> np.ndarray:
        """The model's answers, had these marks put the drawn class first and left the others in order."""
        answers = self.answers.copy()
        for at in np.flatnonzero(marked):
            answers[at] = reproduction.with_first(answers[at], self.drawn[at])
        return answers


def of_scores(recorded: np.ndarray, replay: Replay, reading: labels.LabelMap) -> Reproduced:
    """`reading` takes the API's labels to the accused's classes."""
    heard, (answers, uncut, plain) = replay.heard, np.full((3, *recorded.shape), FLOOR)
    shared = [name for name in heard.labels if name in reading]
    claimants, accuseds = [heard.labels[name] for name in shared], [reading[name] for name in shared]
    for at, rerun in enumerate(replay.reruns):
        if rerun.scores is not None and rerun.plain is not None:
            shown = reproduction.as_shown(rerun.scores, heard.answers[at])
            answers[at, claimants] = reproduction.logarithms(shown[accuseds])
            uncut[at, claimants], plain[at, claimants] = rerun.scores[accuseds], rerun.plain[accuseds]
    sources = [replay.source(at, reading, {}, of_tint=True) for at in range(len(recorded))]
    columns = dict(zip(accuseds, claimants, strict=True))
    drawn = np.array([columns.get(rerun.mark.drawn, -1) if rerun.mark else -1 for rerun in replay.reruns])
    is_extreme = np.array([rerun.is_extreme for rerun in replay.reruns])
    return Reproduced(
        sources, answers, uncut, plain, is_extreme, drawn, set(accuseds) == set(reading.values())
    )


def of_vectors(recorded: np.ndarray, replay: Replay) -> Reproduced:
    sources, drawn = [], np.full(len(recorded), -1)
    (answers, uncut, plain), is_extreme = np.zeros((3, *recorded.shape)), np.zeros(len(recorded), bool)
    form = _form_of_numbers(recorded, replay) if replay.heard_kind.are_numbers else None
    for at, answer in enumerate(recorded):
        row, own = replay.alone(at)
        is_extreme[at] = replay.is_extreme(row, own)
        if row is not None and own is not None:
            tinted = replay.change(row, own) if replay.change else own
            both = np.vstack([tinted, own])
            uncut[at], plain[at] = replay.heard.as_recorded(form(both) if form else both, len(answer))
            answers[at] = uncut[at] if form else as_shown(tinted, answer, replay)
        mark = replay.reruns[at].mark if replay.marks else None
        if mark and _may_have_given(mark, answer, answers[at], replay):  # first, since a mark may be slight
            sources.append(mark.source(replay.heard.answers[at]))
            drawn[at] = mark.drawn
        elif _distance(answers[at], answer) <= _SAME * replay.spread:
            sources.append(Source.MODEL)
        else:
            sources.append(Source.UNKNOWN if is_extreme[at] else Source.OTHER)
    return Reproduced(sources, answers, uncut, plain, is_extreme, drawn)


def _forms(replay: Replay) -> list[_Form]:
    """A server may show logits as probabilities, and two classes as the second's probability or logit."""

    def chances(scores: np.ndarray) -> np.ndarray:
        return np.exp(log_probabilities(scores))

    of_two: list[_Form] = [lambda scores: chances(scores)[:, 1:], np.diff]
    return [np.asarray, sigmoid, *[chances] * replay.model_has_labels, *of_two * (replay.width == 2)]


def _form_of_numbers(recorded: np.ndarray, replay: Replay) -> _Form:
    """One for the whole recording. A choice for each answer could carry a tint, or hide a mark."""
    given = {at: own for at in range(len(recorded)) if (own := replay.alone(at)[1]) is not None}

    def distance(form: _Form) -> float:
        shown = replay.heard.as_recorded(form(np.concatenate(list(given.values()))), recorded.shape[1])
        return float(np.median(np.linalg.norm(shown - recorded[list(given)], axis=1)))

    return min(_forms(replay), key=distance) if given else np.asarray


def as_shown(own: np.ndarray, answer: np.ndarray, replay: Replay) -> np.ndarray:
    """A claimant may read a classifier's scores as a vector: all of them, or its best probabilities."""
    forms = [replay.heard.as_recorded(own, len(answer))[0]]
    if replay.heard_kind.are_numbers:
        forms = [replay.heard.as_recorded(form(own), len(answer))[0] for form in _forms(replay)]
    elif replay.model_has_labels:
        chances = np.exp(log_probabilities(own))
        chances[0, np.argsort(-chances[0], kind="stable")[np.count_nonzero(answer) :]] = 0
        forms.append(replay.heard.as_recorded(chances, len(answer))[0])
    return min(forms, key=lambda form: _distance(np.sort(form), np.sort(answer)))


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.linalg.norm(first - second))


def _may_have_given(mark: Mark, answer: np.ndarray, served: np.ndarray, replay: Replay) -> bool:
    """A mark gives the same scores to other classes, and the highest to the class that was drawn."""
    is_first = mark.drawn in np.flatnonzero(answer == answer.max())
    is_rearranged = _distance(np.sort(answer), np.sort(served)) <= _SAME * replay.spread
    return is_first and is_rearranged and mark.drawn_at <= replay.heard.ended


def distance_if_marked(scores: np.ndarray, at: int, replay: Replay) -> float:
    """Between one recorded answer and these scores, whichever classes a mark may have given them to."""
    if replay.vectors is None:
        return reproduction.distance(log_probabilities(scores)[0], replay.heard.answers[at])
    shown, given = as_shown(scores, replay.vectors[at], replay), replay.vectors[at]
    return _distance(np.sort(shown), np.sort(given)) if replay.model_has_labels else _distance(shown, given)
