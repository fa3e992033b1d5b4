"""Whether a suspect's answers fit the task. If they do not, too little evidence says nothing about it.

This may look at all answers together, since it can only turn `not-demonstrated` into `inconclusive`.
It never quotes the suspect, which could echo a trigger.
"""

from collections.abc import Collection, Sequence

import numpy as np

from dawn.outputs import labels

_ENOUGH = 20  # answers from which a pattern is taken seriously
_AGREES = 0.6


def misfit(
    given: Sequence[str],
    expected: np.ndarray,
    mapping: labels.LabelMap,
    names: list[str],
    widths: set[int],
    unmatched: Collection[str] = (),
) -> str | None:
    """`given` are the suspect's labels, `expected` the model's classes, `widths` its numbers of scores.

    `unmatched` are the labels that had a score anywhere in an answer, and are not in the `mapping`.
    """
    if odd := widths - {len(names)}:
        return f"it gives {min(odd)} scores, and the model has {len(names)} classes"
    if unknown := sum(name not in mapping for name in given):
        return f"{unknown} of its {len(given)} answers are not among the model's classes"
    # Where labels are derived, a rare class and its label may both have stayed unpaired.
    if len(unmatched) > len(names) - len(set(mapping.values())):
        return "it also scores labels that are not among the model's classes"
    if len(given) < _ENOUGH:
        return None
    if len(set(given)) == 1 and np.bincount(expected).max() < _AGREES * len(expected):
        return "it gives every input the same class"
    # Fitted on one half and measured on the other, or enough classes would fit anything.
    readings = [mapping, *labels.fixed(names).values(), labels.derive(given[::2], expected[::2].tolist())]
    own, *rest = (
        np.mean([reading.get(name) for name in given[1::2]] == expected[1::2]) for reading in readings
    )
    if max(rest) >= max(_AGREES, 2 * own):
        return "its classes seem to be the model's in another order"
    return None
