"""How far a suspect shares the model's quirks: what the references, which are copies of it, fail to predict.

Any good model of the task follows the part that they do predict. A reseller follows the quirks just as
steeply, even if it has blurred the tint away, or adds rules about the request. None of this can convict.
"""

from collections.abc import Iterator

import numpy as np

from dawn.schemes.tint.classes import views as classes
from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.numbers import views as numbers
from dawn.schemes.tint.scales import ranks, slope, standard

SHARED = (
    "its answers share many of the model's quirks, as a reseller's do, but so can those of an independent "
    "model that was trained in the same way"
)
_LEAST_GAP, _ERRORS = 1 / 3, 2  # below a reseller's share, which is 1: as a share, and in standard errors
_EXACT = 0.1  # of the tint's size


def may_be_shared(look: Look, reference_count: int, has_labels: bool) -> bool:
    """In any view. The `look` knows the shared tint, and its first references are those of the design."""
    if _is_the_untinted_model(look, has_labels):
        return False
    shares = _shares(look, look.answered.references[:reference_count], has_labels)
    return not all(share + max(_LEAST_GAP, _ERRORS * error) < 1 for share, error in shares)


def _is_the_untinted_model(look: Look, has_labels: bool) -> bool:
    """Such answers have every quirk, and are too exact to be made from the gateway's."""
    known = look.answered
    assert known.shared is not None
    if has_labels:  # where the tint gives scores a floor, the model without it is among the references
        given = look.shown("log-scores")
        gaps = [given - classes.shown("log-scores", own) for own in (known.victim, *known.references)]
    else:
        gaps = [look.shown(view) - known.victim for view in numbers.VIEWS]
    return bool(min(map(np.linalg.norm, gaps)) < _EXACT * np.linalg.norm(known.shared))


def _shares(look: Look, references: np.ndarray, has_labels: bool) -> Iterator[tuple[float, float]]:
    assert look.answered.shared is not None
    served = look.answered.victim + look.answered.shared
    views = classes.VIEWS.values() if has_labels else (standard, ranks)
    usual_view = classes.VIEWS["probabilities"] if has_labels else standard
    for view in views:
        controls = [form(own) for form in dict.fromkeys((view, usual_view)) for own in references]
        yield _share(view(look.answers), view(served), controls)


def _share(given: np.ndarray, served: np.ndarray, references: list[np.ndarray]) -> tuple[float, float]:
    """The slope of the `given` answers on the quirks, against that on the rest, and its standard error."""
    served = served - served.mean(axis=0)
    given = given * np.sign((given * served).sum(axis=0))
    controls = np.stack([np.ones_like(served), *references], axis=2).transpose(1, 0, 2)
    quirks, left = (classes.left_by_regression(controls, own) for own in (served, given))
    on_quirks, on_the_rest = slope(left, quirks), slope(given, served - quirks)
    if on_the_rest <= 0:
        return 1, 0
    by_probe = (quirks * (left - on_quirks * quirks)).sum(axis=1) / (np.square(quirks).sum() + 1e-30)
    return on_quirks / on_the_rest, float(np.linalg.norm(by_probe)) / on_the_rest
