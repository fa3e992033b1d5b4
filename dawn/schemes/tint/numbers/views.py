"""The directions of a suspect's numbers. No table plays a part in them.

A suspect may have changed their units or their sign, or have taken their logarithm or their sigmoid. So each
output is regressed on a bent line through the untinted model's, and what is left is measured against the
spread of the other residuals at answers of that size.
"""

from collections.abc import Callable

import numpy as np

from dawn.outputs.numbers import log_odds
from dawn.schemes.count import Direction
from dawn.schemes.tint.bounding import Bounding
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.scales import ranks, ridge_inverse, standard

_BENDS = np.arange(1, 8) / 8  # the quantiles of the model's answers at which the line may bend
_BANDS = 10  # of the model's answers, in each of which the residuals have a spread of their own
_ROUNDS = 3  # of weighing the answers again
_FURTHEST = 2.5  # spreads, at which a residual is cut
_RIDGE = 0.3  # of a dimension's mean square
_LEAST_LIKENESS = 0.3  # between the ranks of the suspect's answers and the model's
_LEAST_MARGIN = 0.01  # by which that must exceed the likeness with any other output
_LEAST_VARIETY = 16
_NEAR = 0.5  # of the spread of the model's answers

VIEWS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "numbers": lambda answers: answers.astype(float),
    "logarithms": lambda answers: np.log(np.maximum(answers.astype(float), 1e-30)),
    "log-odds": log_odds,
}


def directions(look: Look) -> list[Direction]:
    """Fitted on all the answers that came, so they depend on which are missing. Each has length 1."""
    features, parts = look.answered.features, (np.divide(*_regressed(view, look)) for view in VIEWS)
    # The probes are not spread quite as the sample was, so the dimensions of φ overlap.
    slopes = ridge_inverse(features, _RIDGE) @ (features.T @ np.hstack(list(map(_signed, parts))))
    found = []
    for view, own in zip(VIEWS, np.split(slopes, len(VIEWS), axis=1), strict=True):
        # Every sign is served as strongly, so a large entry is mostly the copy's own error.
        entries = np.tanh(own / (np.median(np.abs(own)) + 1e-30))
        found.append(Direction(view, entries / (np.linalg.norm(entries) + 1e-30)))
    return found


def residual(view: str, look: Look) -> np.ndarray:
    return _regressed(view, look)[0]


def bounded_directions(look: Look) -> list[Direction]:
    bounding, victim, found = Bounding(look), look.answered.victim, []
    fitted = bounding.is_fitted
    for view in VIEWS:
        # Each output is measured by the fitted answers, in the form that is nearer to a line through them.
        given = _direction_of(look.answers[fitted], victim[fitted]) * look.shown(view)
        forms = [
            standard(_known(look.answered, form), fitted)
            for form in (VIEWS["numbers"], _logarithm_for(victim[fitted]))
        ]
        wanted = standard(given, fitted)
        controls = max(forms, key=lambda form: float((form[fitted, :, 0] * wanted[fitted]).sum()))
        found.append(bounding.direction(view, _signed(wanted), _signed(controls), is_centred=False))
    return found


def shown(view: str, answers: np.ndarray) -> np.ndarray:
    return VIEWS[view](answers)


def seen(view: str, look: Look) -> np.ndarray:
    """Turned so that they rise with the model's, and with the wildest brought in."""
    given = _direction_of(look.answers, look.answered.victim) * look.shown(view)
    low, high = np.quantile(given, [0.02, 0.98], axis=0)
    return np.clip(given, low - 3 * (high - low), high + 3 * (high - low))


def misfit(look: Look) -> str | None:
    """Why these may not be the numbers that the model gives, as when they come in another order."""
    likeness = np.abs(ranks(look.answers).T @ ranks(look.answered.victim)) / len(look.answers)
    if likeness.diagonal().mean() < _LEAST_LIKENESS:
        return "its numbers hardly rise or fall with the model's"
    others = np.where(np.eye(len(likeness)), -1, likeness).max(axis=1)
    if (others > likeness.diagonal() - _LEAST_MARGIN).any():
        return "one of its numbers follows another of the model's as closely as its own"
    return None


def shows_enough(look: Look) -> bool:
    return len(np.unique(look.answers)) >= _LEAST_VARIETY


def are_on_the_models_scale(look: Look) -> bool:
    """Whether most outputs are near the model's, if need be in another view of either.

    Otherwise they could be totals of the model's number and a field of the request. Those rise with it
    steeply, and yet a tint would hardly move them.
    """
    given, victim = look.answers, look.answered.victim
    pairs = [pair for view in VIEWS.values() for pair in ((view(given), victim), (given, view(victim)))]
    is_near = np.any([_spread(theirs - own) < _NEAR * _spread(own) for theirs, own in pairs], axis=0)
    return bool(is_near.mean() > 0.5)


def _spread(values: np.ndarray) -> np.ndarray:
    return np.abs(values - np.median(values, axis=0)).mean(axis=0)


def as_shown(served: np.ndarray, look: Look) -> np.ndarray:
    """The `served` answers in the suspect's own values, rank for rank: with its units, curve and rounding."""
    signs = _direction_of(look.answers, look.answered.victim)
    places = served.argsort(axis=0, kind="stable").argsort(axis=0) * len(look.answers) // len(served)
    return signs * np.take_along_axis(np.sort(signs * look.answers, axis=0), places, axis=0)


def _regressed(view: str, look: Look) -> tuple[np.ndarray, np.ndarray]:
    """What a robust regression leaves of each answer, and how much it usually leaves at one of that size."""
    given, known = seen(view, look), look.answered
    victim, (left, spreads) = known.victim, np.empty((2, *given.shape))
    for at, wanted in enumerate(given.T):
        own = known.of_output(at)
        bends = np.maximum(own.victim - np.quantile(own.victim, _BENDS), 0)
        bends[bends < 1e-6 * np.abs(own.victim)] = 0  # or rounding alone could make a column of them
        forms = (_known(own, form)[:, 0] for form in (VIEWS["numbers"], _logarithm_for(own.victim)))
        controls = np.hstack([np.ones_like(own.victim), standard(np.hstack([*forms, bends]))])
        bands = np.array_split(
            np.argsort(victim[:, at], kind="stable"), max(1, min(_BANDS, len(wanted) // 25))
        )
        weights, wanted = np.ones(len(wanted)), wanted - np.median(wanted)
        for _ in range(_ROUNDS):
            weighted = controls.T * (weights / weights.mean())
            slopes = np.linalg.solve(weighted @ controls + 1e-6 * np.eye(len(weighted)), weighted @ wanted)
            sizes = np.abs(rest := wanted - controls @ slopes)
            for band in bands:
                spreads[band, at] = np.quantile(sizes[band], 2 / 3)
            spread = spreads[:, at] = np.maximum(spreads[:, at], 0.05 * np.quantile(sizes, 0.9) + 1e-30)
            weights = (spread.min() / spread) * (spread.min() / np.maximum(spread, sizes / _FURTHEST))
        left[:, at] = np.clip(rest, -_FURTHEST * spread, _FURTHEST * spread)
    return left, spreads


def _known(known: Baseline, form: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The model's answers, the references', and any with the shared tint, along a third axis."""
    tinted = [] if known.shared is None else [known.victim + known.shared]
    return np.stack([form(answers) for answers in (known.victim, *known.references, *tinted)], axis=2)


def _logarithm_for(victim: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    least = 0.01 * np.median(np.abs(victim), axis=0) + 1e-30
    return lambda answers: np.log(np.maximum(answers, least))


def _direction_of(answers: np.ndarray, victim: np.ndarray) -> np.ndarray:
    return np.where((ranks(answers) * ranks(victim)).sum(axis=0) < 0, -1.0, 1.0)


def _signed(values: np.ndarray) -> np.ndarray:
    """A table has one column for two outputs, which it moves in opposite ways."""
    return np.diff(values, axis=1) if values.shape[1] == 2 else values
