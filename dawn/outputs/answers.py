"""What an API says about a batch, whatever its format."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from dawn import limits
from dawn.arrays import numbers
from dawn.errors import InvalidInput

FLOOR = -100.0  # the log-probability of a class with no score
SCORE_NAMES = ("probabilities", "output_probability", "predict_proba", "logits", "scores", "probs")
ROUNDING = 1e-5  # by which 1 less a sum of probabilities may fall below 0
NEAR_TIE = 0.01  # top two log-scores closer than this may swap with the batch size or the CPU


def log_probabilities(scores: np.ndarray, kind: Literal["probabilities"] | None = None) -> np.ndarray:
    """From probabilities or logits. Each row is told apart by itself, so rows never affect each other."""
    scores = scores.astype(np.float64)
    shown = np.where(np.isneginf(scores), 0, scores)
    total, least = shown.sum(axis=1), shown.min(axis=1)
    is_rounded = (least >= -ROUNDING) & (np.abs(total - 1) <= ROUNDING)
    plain = ((least >= 0) & (total <= 1.02)) | is_rounded | (kind is not None)
    with np.errstate(divide="ignore", invalid="ignore"):
        logits = scores - scores.max(axis=1, keepdims=True)
        # Summed in order of size, so that the last digits do not show whether a mark rearranged the scores.
        logits -= np.log(np.sort(np.exp(logits)).sum(axis=1, keepdims=True))
        return np.maximum(np.where(plain[:, None], np.log(shown.clip(0)), logits), FLOOR)


def form_of(scores: np.ndarray) -> str:
    """Of many rows, since one row of logits can look like anything."""
    if (scores >= -ROUNDING).all() and (np.abs(scores.sum(axis=1) - 1) < 0.01).all():
        return "probabilities"
    return "log-probabilities" if (np.abs(np.logaddexp.reduce(scores, axis=1)) < 0.01).all() else "logits"


def log_chances(scores: np.ndarray, probabilities: bool) -> np.ndarray:
    logs = np.log(np.maximum(scores, 1e-30), dtype=float) if probabilities else scores.astype(float)
    return logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)


def near_tie(log_scores: np.ndarray) -> np.ndarray:
    best = np.partition(log_scores, -2, axis=-1)
    return best[..., -1] - best[..., -2] < NEAR_TIE


@dataclass(frozen=True)
class Answers:
    """`scores[i, j]` is what row i gave to `names[j]`, or -inf if the API did not show it.

    Classes that the API gives by position or number are named "0", "1" and so on.
    If `scored` is false the API gave one label a row, which has the score 1. Embeddings have no names.
    """

    names: list[str]
    scores: np.ndarray
    scored: bool
    output: str | None = None  # the output that they were read from, if the API names it
    is_picked: bool = False  # from several fields, not as the one with a usual name: it may be a mere flag
    others: str | None = ""  # a digest of the fields that were not read; None if the API withheld one
    is_flat: bool = False  # whether each row was a bare number

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def top(self) -> np.ndarray:
        return self.scores.argmax(axis=1)

    @classmethod
    def of_pairs(cls, rows: Sequence[dict[str, Any]], scored: bool = True) -> "Answers":
        names = sorted({name for row in rows for name in row})
        if not names or not all(rows) or len(names) > limits.CLASSES or max(map(len, names)) > 200:
            raise InvalidInput(f"each answer needs a label, from at most {limits.CLASSES} short ones")
        column = {name: index for index, name in enumerate(names)}
        scores = np.full((len(rows), len(names)), -np.inf)
        for index, row in enumerate(rows):
            values = finite(list(row.values()))
            if values.ndim != 1:
                raise InvalidInput("a label's score must be one number")
            scores[index, [column[name] for name in row]] = values
        return cls(names, scores, scored)

    @classmethod
    def of(cls, values: Any, count: int) -> "Answers":
        """Read `count` rows of labels, of scores, or of one probability for the second of two classes."""
        if not isinstance(values, list | np.ndarray) or getattr(values, "ndim", 1) == 0:
            raise InvalidInput("the answers are not a list")
        if len(values) != count:
            raise InvalidInput(f"{count} rows were sent, but {len(values)} came back")
        if isinstance(values, np.ndarray) and values.dtype.kind in "OU":
            values = values.ravel().tolist()
            return cls.of(values, count)
        if all(isinstance(value, str) for value in values):
            return cls.of_pairs([{value: 1} for value in values], scored=False)
        array = finite(values).reshape(count, -1)
        if array.shape[1] == 1 and (array == np.rint(array)).all():
            return cls.of_pairs([{str(int(value)): 1} for value in array[:, 0]], scored=False)
        if array.shape[1] == 1 and ((array >= 0) & (array <= 1)).all():
            array = np.hstack([1 - array, array])
        if not 2 <= array.shape[1] <= limits.CLASSES:
            raise InvalidInput(
                f"an answer must be a label, or scores for 2 to {limits.CLASSES} classes"
                + '; for one bare logit, add scores = "logit"' * (array.shape[1] == 1)
            )
        return cls([str(index) for index in range(array.shape[1])], array, True)


def finite(values: Any) -> np.ndarray:
    array = numbers(values)
    if not (np.abs(array) < 1e30).all():
        raise InvalidInput("an answer holds a score that is not a finite number")
    return array
