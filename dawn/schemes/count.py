"""Count the evidence that a suspect's answers follow a table: in a hearing, a contest or a rehearsal.

Suppose that the suspect is independent of the table W, whose entries w are fair signs.

1. A direction s is worked out with no sight of W, so given s each w is still a fair coin. For any stake λ,
   exp(λws)/cosh(λs) then has mean 1, and so has its product over the entries: it is an e-value.
2. If answers are missing, whoever chose them may have seen W. A direction then either pays for the set that
   is missing, or says how far those answers could have moved it, and is credited with the worst of that.
3. The weights 2^-charge of all the directions that could have been counted sum to at most 1. So their
   weighted sum has mean at most 1, and by Markov's inequality it reaches 2^b with probability
   at most 2^-b.

docs/threat-model.md has the proof in full.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

STAKES = 2.0 ** np.arange(1, 6.1, 0.5)  # λ; each gets an equal share of a direction's weight


@dataclass(frozen=True)
class Direction:
    """Where a look's answers lie, beyond what is known without them. No table has played a part in it."""

    view: str
    entries: np.ndarray  # s, with one entry for each sign of a table
    charge: float = 0.0
    unseen: np.ndarray | None = None  # a row for each missing answer that is bounded, and not paid for
    is_centred: bool = False  # whether every answer's residual, even a missing one's, sums to 0

    @cached_property
    def unseen_norm(self) -> float:
        """Its largest singular value."""
        return 0.0 if self.unseen is None else float(np.linalg.norm(self.unseen, 2))


@dataclass(frozen=True)
class Count:
    bits: float  # after the directions' own charges
    z: float  # of the best direction: a standard normal, for an independent suspect that answers all
    best: Direction


def counts(directions: Sequence[Direction], tables: Iterable[np.ndarray]) -> Iterator[Count]:
    """The count of each table alone. A wrong shape or a NaN is our own fault, and raises ArithmeticError."""
    if not all(np.isfinite(direction.entries).all() for direction in directions):
        raise ArithmeticError("a direction is not finite")
    penalties = [
        _log_cosh(STAKES[:, None] * direction.entries.ravel()).sum(axis=1) for direction in directions
    ]
    for table in tables:
        if any(direction.entries.shape != table.shape for direction in directions):
            raise ArithmeticError("a direction must have exactly one entry for each sign")
        agreements = [float((direction.entries * table).sum()) for direction in directions]
        log_values = np.array(
            [
                STAKES * agreement
                - penalty
                - _worst_of_missing(direction, table)
                - direction.charge * math.log(2)
                for direction, agreement, penalty in zip(directions, agreements, penalties, strict=True)
            ]
        )
        bits = (np.logaddexp.reduce(log_values.ravel()) - math.log(len(STAKES))) / math.log(2)
        best = int(log_values.max(axis=1).argmax())
        z = agreements[best] / (np.linalg.norm(directions[best].entries) + 1e-30)
        yield Count(float(bits), float(z), directions[best])


def count(directions: Sequence[Direction], table: np.ndarray) -> Count:
    return next(counts(directions, [table]))


def _log_cosh(values: np.ndarray) -> np.ndarray:
    return np.logaddexp(values, -values) - math.log(2)


def _worst_of_missing(direction: Direction, table: np.ndarray) -> np.ndarray | float:
    """For each stake, the most by which the missing answers could lower the logarithm of the e-value.

    They would add d = Σ uᵢrᵢᵀ to s, where uᵢ is a row of `unseen` and rᵢ has length at most 1. The second
    derivative of log cosh is at most 1, so the logarithm changes by at least λ⟨d, G⟩ - λ²|d|²/2, where
    G = W - tanh(λs). And ⟨d, G⟩ ≥ -Σ|Gᵀuᵢ|, while |d|² is at most their number times `unseen`'s norm squared.
    If each rᵢ sums to 0, taking its mean from each row of G leaves ⟨d, G⟩ as it is, and shortens Gᵀuᵢ.
    """
    if direction.unseen is None:
        return 0.0
    slopes = table - np.tanh(STAKES[:, None, None] * direction.entries)
    if direction.is_centred:
        slopes -= slopes.mean(axis=2, keepdims=True)
    first_order = np.linalg.norm(direction.unseen @ slopes, axis=2).sum(axis=1)
    return STAKES * first_order + STAKES**2 * len(direction.unseen) * direction.unseen_norm**2 / 2
