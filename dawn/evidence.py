"""The evidence of one watermark, from plain arrays."""

import numpy as np
from numpy.typing import ArrayLike

from dawn.errors import InvalidInput
from dawn.outputs.answers import log_probabilities
from dawn.schemes.marks.betting import curve, payoffs


def bits(victim: ArrayLike, suspect: ArrayLike, drawn: ArrayLike) -> float:
    """Count the evidence of one watermark of marks, before charges.

    Every other class is a candidate for a mark. With two classes, both are.

    Args:
        victim: The owner's (n, m) probabilities.
        suspect: The suspect's (n, m) probabilities, or its (n,) labels.
        drawn: The (n,) labels that the marks gave.

    Returns:
        The bits. An independent suspect reaches b of them with probability at most 2^-b.

    Raises:
        InvalidInput: The shapes do not fit, or a drawn label was no candidate.
    """
    victim, suspect, drawn = np.asarray(victim, float), np.asarray(suspect), np.asarray(drawn)
    if victim.ndim != 2 or victim.shape[1] < 2:
        raise InvalidInput("victim must be an (n, m) array of probabilities, with m at least 2")
    count, classes = victim.shape
    if drawn.shape != (count,) or suspect.shape not in (victim.shape, drawn.shape):
        raise InvalidInput(f"drawn must have shape ({count},), and suspect that or {victim.shape}")
    for name, values in (("victim", victim), ("suspect", suspect), ("drawn", drawn)):
        if values.ndim == 1 and not np.isin(values, np.arange(classes)).all():
            raise InvalidInput(f"{name} must hold labels from 0 to {classes - 1}")
        if values.ndim == 2 and not ((values >= 0) & (values <= 1.001)).all():
            raise InvalidInput(f"{name} must hold probabilities")
    if not count:
        return 0.0
    label = victim.argmax(axis=1)
    if classes > 2 and (drawn == label).any():
        raise InvalidInput("a drawn class equals the victim's own, so it was not drawn from the others")
    everything = np.tile(np.arange(classes), (count, 1))
    weights = ((everything != label[:, None]) | (classes == 2)).astype(float)
    scores = log_probabilities(suspect, "probabilities") if suspect.ndim == 2 else None
    answer = suspect.argmax(axis=1) if suspect.ndim == 2 else suspect
    reference = log_probabilities(victim, "probabilities")
    return float(curve(payoffs(label, everything, weights, reference, drawn, answer, scores))[-1])
