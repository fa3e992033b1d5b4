"""What share of a tint would reach a suspect's answers, if they were made from the model's.

Over all probes, answers that were rounded, smoothed or taken from a stock follow the model as steeply as any.
A tint is a faint change in every direction, which they would not follow. None of this can convict.
"""

import numpy as np

from dawn.schemes.tint import neighbours
from dawn.schemes.tint.classes import views as classes
from dawn.schemes.tint.scales import ranks, slope, standard

_NEIGHBOURS = 4000  # probes among which they are sought
_RIDGE = 1e-3
_LEAST_DETAIL = 0.9
_AT_THE_FLOOR = 1  # nat above the least log-score


def share(answers: np.ndarray, victim: np.ndarray, shift: np.ndarray, has_labels: bool) -> float:
    """The least that any of the slopes shows, against the slope over all probes."""
    width = victim.shape[1]
    if not has_labels:
        shares = _over_a_tints_distance(answers, victim, shift), _with_the_others_held(answers, victim)
    elif width == 2:
        shares = _over_a_tints_distance(answers, victim, shift), 1
    else:
        given, own = (classes.shown("log-scores", logs) for logs in (answers, victim))
        near = _slope(*to_the_nearest(given, own)) / _slope(given - given.mean(0), own - own.mean(0))
        # Centred scores vary in one way fewer than there are classes.
        shares = near, _with_the_others_held(given, own) * width / (width - 1)
    return float(np.clip(min(shares), 0, 1))


def could_show(answers: np.ndarray, victim: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Which log-scores a tint could reach. No slope can be measured where the model's lie at their floor.

    There the answers must vary at least as much as the tint, or they may have been cut off.
    """
    is_flat, could = victim < victim.min() + _AT_THE_FLOOR, np.ones(victim.shape, bool)
    if victim.shape[1] > 2:  # a shift that all of a row's small scores share shows nothing
        answers = answers - np.median(answers, axis=1, keepdims=True)
    for at in np.flatnonzero(is_flat.any(axis=0)):
        given, tint = (np.ptp(np.quantile(own[is_flat[:, at], at], [0.25, 0.75])) for own in (answers, shift))
        could[is_flat[:, at], at] = given >= tint
    return could


def has_the_models_detail(answers: np.ndarray, victim: np.ndarray) -> bool:
    """Whether vectors differ between the model's nearest probes as much as its own do, against their spread.

    Another model's differ more, since it has other neighbours. The model's own, made coarser, differ less.
    """
    given, own = (
        np.median(np.square(differences).sum(axis=1)) / (rows.var(axis=0).sum() + 1e-30)
        for differences, rows in zip(to_the_nearest(answers, victim), (answers, victim), strict=True)
    )
    return bool(given >= _LEAST_DETAIL * own)


def to_the_nearest(answers: np.ndarray, victim: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How both differ between each probe and the one for which the model's answer is most alike."""
    used = np.sort(np.unique(victim[:_NEIGHBOURS], axis=0, return_index=True)[1])
    nearest = used[neighbours.nearest(victim[used])]
    return answers[used] - answers[nearest], victim[used] - victim[nearest]


def _over_a_tints_distance(answers: np.ndarray, victim: np.ndarray, shift: np.ndarray) -> float:
    """From each probe to the one where the model's own output is what the tint would have made it."""
    order = victim.argsort(axis=0)
    places = [np.sort(own).searchsorted(own + moved) for own, moved in zip(victim.T, shift.T, strict=True)]
    others = np.take_along_axis(order, np.array(places).T.clip(max=len(victim) - 1), axis=0)
    given, own = _rising_together(ranks(answers), ranks(victim))  # so that no curve matters
    return _slope(*(np.take_along_axis(rows, others, axis=0) - rows for rows in (given, own))) / _slope(
        given, own
    )


def _with_the_others_held(answers: np.ndarray, victim: np.ndarray) -> float:
    """Each output's slope on the model's, in a regression on all of the model's outputs."""
    given, own = _rising_together(standard(answers), standard(victim))
    slopes = np.linalg.solve(own.T @ own + _RIDGE * len(own) * np.eye(own.shape[1]), own.T @ given)
    return float(slopes.diagonal().mean()) / _slope(given, own)


def _rising_together(given: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return given * np.sign((given * own).sum(axis=0)), own


def _slope(given: np.ndarray, own: np.ndarray) -> float:
    """Above 0, so that it can divide."""
    return max(slope(given, own), 1e-30)
