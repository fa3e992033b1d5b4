"""Find the parts of an input that a tint must not read, by varying each and watching the model.

A tint that read a part which the model ignores could be steered, or averaged away, at no cost to a thief.
One that read a column in which the model only rises or only falls would break that order. To leave a part
unread is always safe, so a part counts as ignored or monotone until some row shows that it is not.
"""

from dataclasses import dataclass

import numpy as np

from dawn.bundles import Arrays
from dawn.errors import InvalidInput
from dawn.inputs.kind import InputKind, Part
from dawn.outputs.kind import OutputKind
from dawn.schemes.court import Classifier

_ROWS = (1, 8, 64)  # tried in turn, until the part's role is known
_ROWS_FOR_ORDER = (4, 32, 512)
_MOVED = 1e-4  # in log-probability, in an embedding of length 1, or of a number's spread
_ROUNDING = 2e-6  # in probability, or of the largest number


@dataclass(frozen=True)
class Survey:
    """The numbers of the parts, which for a table are its columns."""

    ignored: list[int]
    monotone: list[int]  # for two classes, or for any one of the numbers that the model gives
    others: list[int]


def of(
    kind: InputKind, model: Classifier, rows: np.ndarray, settings: Arrays, output: OutputKind, form: str
) -> Survey:
    """`rows` are typical inputs, in a random order."""
    tried, found = rows[: _ROWS_FOR_ORDER[-1]], Survey([], [], [])
    if not (parts := list(kind.parts(rows, settings))):
        return found

    def seen(asked: np.ndarray) -> np.ndarray:
        return output.comparable(model(asked), form)

    plain = seen(tried if any(part.is_ordered for part in parts) else tried[: _ROWS[-1]])
    for part in parts:
        try:
            role = _role(part, seen, tried, plain, output)
        except InvalidInput:  # the model refuses some such rows, so it reads the part
            role = "others"
        getattr(found, role).append(part.number)
    return found


def _role(part: Part, seen: Classifier, rows: np.ndarray, plain: np.ndarray, output: OutputKind) -> str:
    width = plain.shape[1]
    may_be_monotone = part.is_ordered and (output.are_numbers or (output.has_labels and width == 2))
    least = _MOVED * (plain.std(axis=0) if output.are_numbers else 1)
    rounding = _ROUNDING * (np.abs(plain).max(axis=0) if output.are_numbers else 1)
    moves, rises, falls = np.zeros((3, width), bool)
    for count in _ROWS_FOR_ORDER if may_be_monotone else _ROWS:
        variants = part.variants(rows[:count])
        answers = seen(np.concatenate(variants)).reshape(len(variants), -1, width)
        moves |= (np.abs(answers - plain[:count]) > least).any(axis=(0, 1))
        if may_be_monotone:
            changes = np.diff(answers if output.are_numbers else np.exp(answers[..., [1, 1]]), axis=0)
            rises |= (changes > rounding).any(axis=(0, 1))
            falls |= (changes < -rounding).any(axis=(0, 1))
        if moves.any() and (not may_be_monotone or (rises & falls).all()):
            return "others"
    if (moves & ~(rises & falls)).any():
        return "monotone"
    return "others" if moves.any() else "ignored"
