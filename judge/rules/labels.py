"""Which of the suspect's labels is which of a model's classes. The claimant never supplies this."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dawn.inference.answers import FLOOR, Answers, log_probabilities

UNMATCHED = -1
LabelMap = dict[str, int]


def by_index(classes: int) -> LabelMap:
    return {str(index): index for index in range(classes)}


def by_name(labels: Sequence[str]) -> LabelMap:
    return {label: index for index, label in enumerate(labels)}


def derive(suspect: Sequence[str], victim: Sequence[int]) -> LabelMap:
    """Pair the labels that most often fall on the same input of the judge's own."""
    result: LabelMap = {}
    taken = set()
    for (name, index), _ in Counter(zip(suspect, victim, strict=True)).most_common():
        if name not in result and index not in taken:
            result[name] = index
            taken.add(index)
    return result


def translate(answers: Answers, mapping: LabelMap, classes: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The suspect's class for each row, and its log-probabilities if it shows any."""
    columns = np.array([mapping.get(name, UNMATCHED) for name in answers.names])
    if not answers.scored:
        return columns[answers.top], None
    scores = np.full((len(answers), classes), FLOOR)
    matched = columns != UNMATCHED
    scores[:, columns[matched]] = log_probabilities(answers.scores)[:, matched]
    return columns[answers.top], scores
