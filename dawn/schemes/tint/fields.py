"""Whether a suspect puts columns of the request into its answers, where they pass for a model's."""

import numpy as np

from dawn.inputs.kind import InputKind
from dawn.outputs.kind import OutputKind
from dawn.schemes.nearness import finite
from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.scales import ranks

FOLLOWED = "its answers follow an input column more closely than the model, as a blend of both would"
_REPEATED = 0.8  # the likeness of ranks from which a column of a vector counts as one of the request


def are_followed(look: Look, inputs: np.ndarray, input_kind: InputKind, output_kind: OutputKind) -> bool:
    """By half of a table model's scores or numbers, or by any column of its vectors."""
    if not input_kind.suits_trees:
        return False
    given, fields = ranks(look.answers), ranks(finite(input_kind.coordinates(inputs)))
    likeness = np.abs(fields.T @ given).max(axis=0) / len(given)
    if not (output_kind.has_labels or output_kind.are_numbers):
        return bool(likeness.max() >= _REPEATED)
    return bool((likeness > np.abs((ranks(look.answered.victim) * given).mean(axis=0))).mean() >= 0.5)
