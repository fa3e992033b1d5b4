"""One score for each class: probabilities or logits. An API may show only the best, or only a label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dawn.outputs.answers import (
    SCORE_NAMES,
    Answers,
    finite,
    form_of,
    log_chances,
    log_probabilities,
    near_tie,
)
from dawn.outputs.kind import AGREEMENT, OutputKind, Ranked

Single = Literal["probability", "logit"]  # of the second class


@dataclass(frozen=True)
class ClassScores(OutputKind):
    """A caller needs only the width. The rest says what a server shows.

    A server that changes no answer may add the class that its model names, as a last column of the values.
    """

    labels: Sequence[str] = ()
    scores_output: str | None = "scores"  # None: labels only
    label_output: str | None = None
    label_values: Sequence[Any] | None = None  # what the label output holds for each class, if not its index
    top: int | None = None  # show only this many scores
    single: Single | None = None  # show two classes as one number

    forms = ("probabilities", "log-probabilities", "logits")
    usual_names = SCORE_NAMES
    has_labels = True

    def form_of(self, scores: np.ndarray) -> str:
        return form_of(scores)

    def comparable(self, scores: np.ndarray, form: str) -> np.ndarray:
        return log_chances(scores, form == "probabilities")

    def agree(self, ours: np.ndarray, theirs: np.ndarray, scored: bool) -> bool:
        ours, theirs = log_probabilities(ours), log_probabilities(theirs)
        other_class = (ours.argmax(axis=1) != theirs.argmax(axis=1)) & ~near_tie(ours)
        return not (other_class.any() or (scored and np.abs(np.exp(ours) - np.exp(theirs)).max() > AGREEMENT))

    def read(self, values: Any, count: int) -> Answers:
        if self.single == "logit" and (logits := finite(values)).size == count:
            values = logits.reshape(count, 1) * [-0.5, 0.5]
        return Answers.of(values, count)

    def read_pairs(self, rows: Sequence[dict[str, Any]]) -> Answers:
        return Answers.of_pairs(rows, scored=any(len(row) > 1 for row in rows))

    def suitability(self, name: str, values: Any) -> tuple[int, bool]:
        """Scores come first, then a label, then other rows, such as features or the list of every class."""
        first = values[0] if isinstance(values, list | np.ndarray) and len(values) else None
        row = np.ravel(first).tolist() if isinstance(first, np.ndarray | np.generic) else first
        row = row if isinstance(row, list) else [row]
        usual, fractional = name.lower() in SCORE_NAMES, any(isinstance(value, float) for value in row)
        if len(row) == 1:
            is_chance = usual and self.width == 2 and isinstance(row[0], float) and 0 <= row[0] <= 1
            return (3 if is_chance else 1 if fractional or row[0] is None else 2), usual
        if (usual or fractional) and not any(isinstance(value, str) for value in row):
            return (4 if self.width in (None, len(row)) else 1), usual
        return 0, False

    @property
    def names(self) -> list[str]:
        return [name for name in (self.label_output, self.scores_output) if name]

    def write(self, values: np.ndarray) -> dict[str, np.ndarray]:
        result = {}
        if self.label_output:
            best = self._best(values)
            result[self.label_output] = np.array(self.label_values)[best] if self.label_values else best
        if self.scores_output:
            shown = self._shown(values)
            if self.single and self.top is None:
                shown = _one_number(shown, self.single)
            result[self.scores_output] = shown
        return result

    def ranked(self, values: np.ndarray, count: int, name: str) -> list[list[Ranked]] | None:
        if name != self.scores_output:
            return None
        shown = self._shown(values)
        best = np.argsort(-shown, axis=1, kind="stable")[:, : min(count, self.top or count)].tolist()
        return [
            [Ranked(at, self.labels[at], row[at]) for at in top] for row, top in zip(shown, best, strict=True)
        ]

    def best(self, row: np.ndarray, count: int) -> dict[str, float]:
        if self.scores_output is None:
            return {self.labels[self._best(row[None])[0]]: 1.0}
        order, chances = _in_order(row[None, : self.width])
        kept = order[0, : min(count, self.top or count)]
        return dict(zip([self.labels[at] for at in kept], chances[0].tolist(), strict=False))

    def _best(self, values: np.ndarray) -> np.ndarray:
        return (
            values.argmax(axis=1) if self.width in (None, values.shape[1]) else values[:, -1].astype(np.int64)
        )

    def _shown(self, values: np.ndarray) -> np.ndarray:
        """A top-k API's scores are probabilities, and 0 for the classes that it hides."""
        scores = values[:, : self.width]
        if self.top is None:
            return scores
        (order, chances), result = _in_order(scores), np.zeros(scores.shape, np.float32)
        np.put_along_axis(result, order[:, : self.top], chances[:, : self.top], axis=1)
        return result


def _one_number(scores: np.ndarray, form: Single) -> np.ndarray:
    """From either form, since a function or an upstream need not have the file's."""
    logs = log_probabilities(scores)
    if form == "probability":
        return np.exp(logs[:, 1:]).astype(scores.dtype)
    return np.diff(np.where(scores.min(axis=1, keepdims=True) < 0, scores, logs)).astype(scores.dtype)


def _in_order(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The classes and their probabilities, best first. So the digits do not show which class had which."""
    order = np.argsort(-scores, axis=1, kind="stable")
    return order, np.exp(log_probabilities(np.take_along_axis(scores, order, axis=1))).astype(np.float32)
