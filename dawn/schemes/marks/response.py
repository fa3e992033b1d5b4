"""How much of each mark reaches a suspect's scores, over all triggers together.

A bet sees one trigger, so a reseller's own rules can drown a mark that it passes on whole. The draws are a
randomised trial, and measure that share whatever else the answers depend on. None of this can convict.
"""

import numpy as np

POSSIBLE = "its scores may rise with the marks, under rules of its own that drown each one"
_LEAST_SCORE = np.log(1e-6)  # of the model's, or a score of 0 would make a mark seem endlessly large
_CLEAR = 3  # standard errors from 0, which chance reaches in under one hearing in a hundred
_MOST_SHARE, _ERRORS = 1 / 2, 2  # that a cleared API could have, within so many standard errors


def is_ruled_out(records: np.ndarray, drawn: np.ndarray, given: np.ndarray) -> bool:
    """Whether the answers show no response, and could not hide a large one.

    `given` holds the suspect's probability for each slot of each trigger's record.
    """
    on_marks, error, on_the_model = map(abs, slopes_and_error(records, drawn, given))
    # A temperature shrinks all three alike, so a flat API is held to its own slope.
    return on_marks < _CLEAR * error and on_marks + _ERRORS * error < _MOST_SHARE * min(1, on_the_model)


def slopes_and_error(records: np.ndarray, drawn: np.ndarray, given: np.ndarray) -> tuple[float, float, float]:
    """The log-scores' slope on what the marks add, its standard error, and their slope on the model's."""
    odds = records["weights"] / records["weights"].sum(axis=1, keepdims=True)
    own = np.maximum(records["scores"].astype(float), _LEAST_SCORE)
    is_label = records["candidates"] == records["label"][:, None]
    others = (odds > 0) & ~is_label
    first = np.log(np.maximum(1 - np.exp(own).sum(axis=1, where=others), 1 / (1 + others.sum(axis=1))))
    lift = first - own.mean(axis=1, where=others)

    def centred(values: np.ndarray) -> np.ndarray:
        return (values - (values * odds).sum(axis=1, keepdims=True)) * (odds > 0)

    marked = centred(lift[:, None] * (records["candidates"] == drawn[:, None]))
    answers = centred(np.log(np.maximum(given, given.min(where=given > 0, initial=1))))
    known = np.stack([marked, centred(own), centred(is_label)], axis=2)
    estimator = np.linalg.pinv(known.reshape(-1, 3))
    slopes = estimator @ answers.ravel()
    by_trigger = (estimator[0].reshape(answers.shape) * (answers - known @ slopes)).sum(axis=1)
    return float(slopes[0]), float(np.linalg.norm(by_trigger)), float(slopes[1])
