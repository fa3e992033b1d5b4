"""The directions of a suspect's class scores. No table plays a part in them."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from dawn.schemes.count import Direction
from dawn.schemes.tint.bounding import Bounding
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.scales import ridge_inverse

LEAST_SCORE = math.log(1e-6)
# A tint hardly moves any view below this. Models clip their scores at round numbers, so it is not one.
_FAINTEST_SCORE = LEAST_SCORE - 3
_MOST_MISPLACED = 0.25  # of the classes
_RIDGE = 0.1  # of a dimension's usual sum of squares


def _softmax(logs: np.ndarray) -> np.ndarray:
    grown = np.exp(logs - logs.max(axis=1, keepdims=True))
    return grown / grown.sum(axis=1, keepdims=True)


def _centred(logs: np.ndarray) -> np.ndarray:
    floored = np.logaddexp(logs, LEAST_SCORE)
    return floored - floored.mean(axis=1, keepdims=True)


# Each from log-probabilities.
VIEWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log-scores": _centred,
    "softened": lambda logs: _softmax(logs / 2),
    "probabilities": _softmax,
    "labels": lambda logs: (np.arange(logs.shape[1]) == logs.argmax(axis=1)[:, None]).astype(float),
}


def directions(look: Look) -> list[Direction]:
    """Fitted on all the answers that came, so they depend on which are missing. Each has length 1."""
    inverse = ridge_inverse(look.answered.features, _RIDGE)
    return [direction for view in VIEWS for direction in _summed_and_regressed(view, look, inverse)]


def residual(view: str, look: Look) -> np.ndarray:
    """What a regression on the untinted model and the references leaves of each answer, in this view."""
    known = look.answered
    others = [other(known.victim) for name, other in VIEWS.items() if name != view]
    controls = np.stack([np.ones_like(known.victim), *others, *_controls(view, known)], axis=2)
    return left_by_regression(_signed(controls).transpose(1, 0, 2), seen(view, look))


def _summed_and_regressed(view: str, look: Look, inverse: np.ndarray) -> Iterator[Direction]:
    """The sum trusts the dimensions in which the copy shows most. The regression estimates every sign.

    It cuts large residuals, which are the copy's own errors, and large entries, since no sign is above 1.
    """
    features, left = look.answered.features, residual(view, look)
    slopes = inverse @ (features.T @ _softly_cut(left, 2 * np.sqrt(np.square(left).mean(axis=0))))
    for entries in (features.T @ left, _softly_cut(slopes, np.sqrt(np.square(slopes).mean()))):
        yield Direction(view, entries / (np.linalg.norm(entries) + 1e-30))


def _softly_cut(values: np.ndarray, most: np.ndarray) -> np.ndarray:
    return most * np.tanh(values / (most + 1e-30))


def bounded_directions(look: Look) -> list[Direction]:
    """Of the probes on which a tint can show. Any other would add nothing, and cost as much when missing.

    Scores that all rise together say nothing, so the residuals of three classes or more are centred.
    """
    second = np.sort(look.baseline.victim)[:, -2].astype(np.float32)  # as precisely as a contest will know it
    look = look.among(second > _FAINTEST_SCORE)
    if not look.is_answered.any():
        return []
    bounding, found = Bounding(look), []
    for view in VIEWS:
        controls = _signed(np.stack(_controls(view, look.answered), axis=2))
        found.append(bounding.direction(view, seen(view, look), controls, is_centred=controls.shape[1] > 1))
    return found


def _signed(values: np.ndarray) -> np.ndarray:
    """The classes that have signs of their own: of two, only the second."""
    return values[:, 1:] if values.shape[1] == 2 else values


def shown(view: str, answers: np.ndarray) -> np.ndarray:
    return VIEWS[view](answers)


def seen(view: str, look: Look) -> np.ndarray:
    return _signed(look.shown(view))


def seem_misplaced(look: Look) -> bool:
    """Rare classes can change places and leave most labels right, so their scores are compared too."""
    given, victim = (np.logaddexp(logs, LEAST_SCORE) for logs in (look.answers, look.answered.victim))
    likeness = (given - given.mean(axis=0)).T @ (
        (victim - victim.mean(axis=0)) / (victim.std(axis=0) + 1e-30)
    )
    return bool((likeness.diagonal() < likeness.max(axis=1)).mean() > _MOST_MISPLACED)


def _controls(view: str, known: Baseline) -> list[np.ndarray]:
    shown, chances = VIEWS[view], _softmax(known.victim)
    controls = [shown(known.victim), *map(shown, known.references)]
    if known.shared is not None:
        controls += [known.shared, known.shared * chances * (1 - chances), shown(known.victim + known.shared)]
    return controls


def left_by_regression(controls: np.ndarray, values: np.ndarray) -> np.ndarray:
    """What a regression leaves. Each class has its own."""
    turned, wanted = controls.transpose(0, 2, 1), values.T[..., None]
    fitted = np.linalg.solve(turned @ controls + 1e-6 * np.eye(controls.shape[2]), turned @ wanted)
    return (wanted - controls @ fitted)[..., 0].T
