"""Evidence that a suspect's answers are not the gateway's own, reworked.

Whatever a reseller does to an answer, with chance or without, the result owes nothing more to the input once
the gateway's answer is known. Another model's answer does. So the gateway's answers are regressed out of both
the suspect's and the inputs' features, and what is left of the two is compared. This is Shah and Peters's
generalised covariance measure. It cannot convict, so it may see the table.
"""

import math

import numpy as np

from dawn.outputs.numbers import log_odds
from dawn.schemes.tint import neighbours
from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.scales import ranks, standard

POSSIBLE = "nothing shows that its answers depend on the input, other than through the gateway's own answers"
VERBATIM = "some of its answers are the gateway's own, tint and all"
_CLOSE = 1e-3  # of the tint on an answer. Chance comes so close about once in a thousand at most.
_FEWEST_COPIES, _LEAST_SHARE = 5, 0.01
_FEWEST_PROBES, _MOST_PROBES = 50, 4000  # the work grows with their cube
_OUTPUTS_FOR_A_LENGTH = 8  # a length is repeated once for so many, or it would be lost among them
_LEAST_Z, _VALUES_FOR_ONE_MORE = 5, 1000
_LINEAR, _RIDGE = 10, 0.1  # beside a kernel whose values reach 1

_Left = tuple[np.ndarray, np.ndarray]  # of the features, and of the suspect's answers


def has_verbatim_answers(look: Look, are_numbers: bool) -> bool:
    """A reseller that passes on few of its requests hides among its own model's errors, but for these."""
    known = look.answered
    assert known.shared is not None
    if look.answers.shape != known.victim.shape:  # vectors of another width
        return False
    served, reach = known.victim + known.shared, _CLOSE * np.linalg.norm(known.shared, axis=1)
    # Numbers are kept as they came, and some routes give the sigmoid of a model's.
    forms = [look.answers, log_odds(look.answers)] if are_numbers else [look.answers]
    copies = max((np.linalg.norm(given - served, axis=1) < reach).sum() for given in forms)
    return bool(copies >= max(_FEWEST_COPIES, _LEAST_SHARE * len(served)))


def is_ruled_out(look: Look) -> bool:
    """A kernel fits smooth reworking best, and a neighbour fits steps. Both must leave enough."""
    known = look.answered
    assert known.shared is not None and known.lengths is not None
    # Two copies of a probe could get one answer from a cache, with the same noise.
    if len(used := neighbours.distinct(known.features[:_MOST_PROBES])) < _FEWEST_PROBES:
        return False
    served, lengths = (known.victim + known.shared)[used], known.lengths[used, None]
    served = np.hstack([served, np.repeat(lengths, served.shape[1] // _OUTPUTS_FOR_A_LENGTH + 1, axis=1)])
    whole = served, known.features[used], ranks(look.answers[used])
    halves = [[rows[start::2] for rows in whole] for start in (0, 1)]
    # The kernel's own faults add up over outputs and probes, so its bar rises with their number.
    allowance = math.sqrt(known.victim[used].size / _VALUES_FOR_ONE_MORE)
    return all(
        _z(*(leave(*half) for half in halves)) >= bar
        for leave, bar in ((_left_by_a_neighbour, _LEAST_Z), (_left_by_a_kernel, _LEAST_Z + allowance))
    )


def _z(half: _Left, other: _Left) -> float:
    """How well two halves of the probes agree on the covariance that is left: by chance, about 0 ± 1."""
    terms = (half[0] @ other[0].T) * (half[1] @ other[1].T)
    return float(terms.sum() / (np.linalg.norm(terms) + 1e-30))


def _left_by_a_kernel(served: np.ndarray, features: np.ndarray, answers: np.ndarray) -> _Left:
    """Each row less what a regression on the other rows predicts of it."""
    kernel = 1 + _RIDGE * np.eye(len(served))
    for form in (standard(served), ranks(served)):
        distances = neighbours.distances(form)
        kernel += np.exp(-distances / (distances.mean() + 1e-30)) + _LINEAR * form @ form.T / form.shape[1]
    inverse = np.linalg.inv(kernel)
    leaving = inverse / inverse.diagonal()[:, None]
    return leaving @ features, leaving @ answers


def _left_by_a_neighbour(served: np.ndarray, features: np.ndarray, answers: np.ndarray) -> _Left:
    """Each row less the one for which the gateway's answer is most alike."""
    nearest = neighbours.nearest(standard(served))
    return features - features[nearest], answers - answers[nearest]
