"""Evidence that a suspect's answers are not marks, reworked.

A mark borrows its order of the classes from other answers, and hints at little more than the true label. So
whatever a reseller does to it, the result ranks a trigger's candidates only as is usual for that label.
Another model's answer ranks them as the model did for that very input.
"""

from collections.abc import Sequence

import numpy as np

from dawn.schemes.transcript import Heard

POSSIBLE = "its scores do not rank the other classes as the model does, so they could be reworked marks"
_LEAST_Z = 5
_SWEEPS = 20  # of taking out two kinds of means in turn


def is_ruled_out(records: np.ndarray, answers: Sequence[Heard]) -> bool:
    is_offered = records["weights"] > 0
    given = np.zeros(is_offered.shape)
    for row, answer in zip(given, answers, strict=True):
        row[: len(answer.candidates)] = answer.candidates
    triggers = is_offered.nonzero()[0]
    pairs = np.column_stack([records["label"][triggers], records["candidates"][is_offered]])
    groups = triggers, np.unique(pairs, axis=0, return_inverse=True)[1].ravel()
    own, theirs = (
        _less_means(_places(np.where(is_offered, scores, -np.inf))[is_offered], groups)
        for scores in (records["scores"], given)
    )
    terms = own * theirs
    return bool(terms.sum() > _LEAST_Z * np.linalg.norm(terms))


def _places(scores: np.ndarray) -> np.ndarray:
    """How many of its row lie below each score."""
    return np.array([np.sort(row).searchsorted(row) for row in scores], float)


def _less_means(values: np.ndarray, groups: Sequence[np.ndarray]) -> np.ndarray:
    """Without the mean of any group: of a trigger, or of a pair of a true label and a candidate."""
    for group in [*groups] * _SWEEPS:
        values = values - (np.bincount(group, values) / np.bincount(group).clip(1))[group]
    return values.round(1)  # or what the sweeps have not yet taken out could pass for agreement
