"""Evidence that a suspect's answers are not the gateway's own, reworked.

Whatever a reseller does to an answer, with chance or without, the result owes nothing more to the input once
the gateway's answer is known. Another model's answer does. So the gateway's answers are regressed out of both
the suspect's and the inputs' features, and what is left of the two is compared. This is Shah and Peters's
generalised covariance measure. It cannot convict, so it may see the table.
"""

import math

import numpy as np

from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.numbers.views import ranks, standard

POSSIBLE = "nothing shows that its answers depend on the input, other than through the gateway's own answers"
_MOST_PROBES = 4000  # the work grows with their cube
_LEAST_Z, _VALUES_FOR_ONE_MORE = 5, 1000
_LINEAR, _RIDGE = 10, 0.1  # beside a kernel whose values reach 1


def is_ruled_out(look: Look) -> bool:
    """The regression's own faults add up over outputs and probes, so the bar rises with their number."""
    return z(look) >= _LEAST_Z + math.sqrt(look.answered.victim[:_MOST_PROBES].size / _VALUES_FOR_ONE_MORE)


def z(look: Look) -> float:
    """How well two halves of the probes agree on the covariance that is left. For a reseller, about 0 ± 1."""
    known, products = look.answered, []
    assert known.shared is not None
    served, answers = (own[:_MOST_PROBES] for own in (known.victim + known.shared, ranks(look.answers)))
    for half in (slice(start, _MOST_PROBES, 2) for start in (0, 1)):
        leaving = _leaving_residuals(served[half])
        products.append((leaving @ known.features[half], leaving @ answers[half]))
    (features, residuals), (other_features, other_residuals) = products
    terms = (features @ other_features.T) * (residuals @ other_residuals.T)
    return float(terms.sum() / (np.linalg.norm(terms) + 1e-30))


def _leaving_residuals(served: np.ndarray) -> np.ndarray:
    """The matrix that takes from each row of values what a kernel regression on the other rows predicts."""
    kernel = 1 + _RIDGE * np.eye(len(served))
    for form in (standard(served), ranks(served)):
        likeness = form @ form.T / form.shape[1]
        distances = np.sqrt(np.maximum(likeness.diagonal()[:, None] + likeness.diagonal() - 2 * likeness, 0))
        kernel += np.exp(-distances / (distances.mean() + 1e-30)) + _LINEAR * likeness
    inverse = np.linalg.inv(kernel)
    return inverse / inverse.diagonal()[:, None]
