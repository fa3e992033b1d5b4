"""Which of the suspect's labels is which of a model's classes. The claimant never supplies this."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dawn.outputs.answers import FLOOR, Answers, log_probabilities

UNMATCHED = -1
LabelMap = dict[str, int]


def distinct(names: Sequence[str]) -> list[str]:
    """Twins are numbered: crane, crane (2)."""
    taken, seen, found = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return found


def by_index(classes: int, first: int = 0) -> LabelMap:
    return {str(first + index): index for index in range(classes)}


def by_name(labels: Sequence[str]) -> LabelMap:
    return {label: index for index, label in enumerate(labels)}


def fixed(labels: Sequence[str]) -> dict[str, LabelMap]:
    """The maps that need no data, by their names in a suspect's file."""
    return {
        "index": by_index(len(labels)),
        "index-from-1": by_index(len(labels), 1),
        "names": by_name(labels),
    }


def derive(suspect: Sequence[str], victim: Sequence[int]) -> LabelMap:
    """Pair the labels that most often fall on the same input of the judge's own."""
    result: LabelMap = {}
    taken = set()
    for (name, index), _ in Counter(zip(suspect, victim, strict=True)).most_common():
        if name not in result and index not in taken:
            result[name] = index
            taken.add(index)
    return result


def translate(answers: Answers, mapping: LabelMap, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The class of each answer, and its log-probabilities.

    Every answer is read as scores, a bare label as a score of 1. So there is no choice between labels
    and scores that a trigger, or whoever picks the triggers, could sway.
    """
    columns = np.array([mapping.get(name, UNMATCHED) for name in answers.names])
    scores, matched = np.full((len(answers), classes), FLOOR), columns != UNMATCHED
    scores[:, columns[matched]] = log_probabilities(answers.scores)[:, matched]
    return columns[answers.top], scores
