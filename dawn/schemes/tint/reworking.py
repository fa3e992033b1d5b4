"""Evidence that a suspect's answers are not the gateway's own, reworked.

Whatever a reseller does to an answer, with chance or without, the result owes nothing more to the input once
the gateway's answer is known. Another model's answer does. So the gateway's answers are regressed out of both
the suspect's and the inputs' features, and what is left of the two is compared. This is Shah and Peters's
generalised covariance measure. It cannot convict, so it may see the table.
"""

import math
from collections.abc import Callable

import numpy as np

from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.numbers.views import ranks, standard

POSSIBLE = "nothing shows that its answers depend on the input, other than through the gateway's own answers"
_MOST_PROBES = 4000  # the work grows with their cube
_LEAST_Z, _VALUES_FOR_ONE_MORE = 5, 1000
_LINEAR, _RIDGE = 10, 0.1  # beside a kernel whose values reach 1

_Left = tuple[np.ndarray, np.ndarray]  # of the features, and of the suspect's answers


def is_ruled_out(look: Look) -> bool:
    """A kernel fits smooth reworking best, and a neighbour fits steps. Both must leave enough."""
    # The kernel's own faults add up over outputs and probes, so its bar rises with their number.
    allowance = math.sqrt(look.answered.victim[:_MOST_PROBES].size / _VALUES_FOR_ONE_MORE)
    return _z(look, _left_by_a_neighbour) >= _LEAST_Z and _z(look, _left_by_a_kernel) >= _LEAST_Z + allowance


def _z(look: Look, leave: Callable[[np.ndarray, np.ndarray, np.ndarray], _Left]) -> float:
    """How well two halves of the probes agree on the covariance that is left: by chance, about 0 ± 1."""
    known = look.answered
    assert known.shared is not None
    whole = known.victim + known.shared, known.features, ranks(look.answers)
    (features, answers), (other_features, other_answers) = (
        leave(*(rows[start:_MOST_PROBES:2] for rows in whole)) for start in (0, 1)
    )
    terms = (features @ other_features.T) * (answers @ other_answers.T)
    return float(terms.sum() / (np.linalg.norm(terms) + 1e-30))


def _left_by_a_kernel(served: np.ndarray, features: np.ndarray, answers: np.ndarray) -> _Left:
    """Each row less what a regression on the other rows predicts of it."""
    kernel = 1 + _RIDGE * np.eye(len(served))
    for form in (standard(served), ranks(served)):
        distances = _distances(form)
        kernel += np.exp(-distances / (distances.mean() + 1e-30)) + _LINEAR * form @ form.T / form.shape[1]
    inverse = np.linalg.inv(kernel)
    leaving = inverse / inverse.diagonal()[:, None]
    return leaving @ features, leaving @ answers


def _left_by_a_neighbour(served: np.ndarray, features: np.ndarray, answers: np.ndarray) -> _Left:
    """Each row less the one for which the gateway's answer is most alike."""
    np.fill_diagonal(distances := _distances(standard(served)), np.inf)
    nearest = distances.argmin(axis=1)
    return features - features[nearest], answers - answers[nearest]


def _distances(rows: np.ndarray) -> np.ndarray:
    products = rows @ rows.T
    return np.sqrt(np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0))
