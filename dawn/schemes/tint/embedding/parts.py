"""Look for the tint in any part of a suspect's vectors, however small or narrow it is beside the rest.

The views map answers onto the model's, where larger numbers can drown that part. Here the model's answers are
mapped onto the suspect's, and what is left counts most where it is least. A part is only a trace, so these
directions convict nobody.
"""

import math

import numpy as np

from dawn.schemes.count import Direction
from dawn.schemes.tint.embedding import views
from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.scales import standard

FOUND = "a part of its vectors follows the tint, as if the model's were joined to other numbers"
_RIDGE = 1e-3  # of a coordinate's mean variance


def directions(look: Look) -> list[Direction]:
    """With all columns of the answers made equally large, and with all principal components."""
    columns = standard(look.answers.astype(float))
    left, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    forms = {"columns": columns, "components": left[:, sizes >= views.ROUNDING * sizes[0]]}
    victim = look.answered.victim - look.answered.victim.mean(axis=0)
    found = []
    for name, answers in forms.items():
        matrix = _divided(victim.T @ answers, victim, _RIDGE * victim.var(axis=0).mean())
        residual = answers - victim @ matrix
        weighted = residual @ _divided(matrix.T, residual, _RIDGE * answers.var(axis=0).mean())
        found.append(Direction(name, views.entries_of(weighted, look), charge=math.log2(len(forms))))
    return found


def _divided(values: np.ndarray, rows: np.ndarray, ridge: float) -> np.ndarray:
    """By the sums of squares and products of these `rows`."""
    return np.linalg.solve(rows.T @ rows + (len(rows) * ridge + 1e-30) * np.eye(rows.shape[1]), values)
