"""What a reseller would show, if it rounded the tinted answers.

The positive control adds its tint after the suspect's rounding. These go through it, and so find rounding
that gives back the very answers of the untinted model.
"""

from itertools import cycle

import numpy as np

from dawn.outputs.embedding import unit
from dawn.schemes import reproduction
from dawn.schemes.count import count
from dawn.schemes.tint import directions
from dawn.schemes.tint.collected import padded
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.numbers import views as numbers
from dawn.schemes.tint.probing import Probing
from dawn.schemes.tint.tables import Tables


def bits_as_shown(tables: Tables, known: tuple[Baseline, Baseline], probing: Probing) -> float:
    """What the claimant's tinted answers count before charges, cut, clipped and rounded as the suspect's."""
    baseline, shift, heard = known[0], known[1].shared, probing.heard
    assert shift is not None
    # A client's own table is noise to this count. The shifts of other probes stand in for it.
    served = baseline.victim + shift + tables.design.terms.client_strength * np.roll(shift, 1, axis=0)
    if probing.output_kind.has_labels:
        served = np.maximum(served, served.max(axis=1, keepdims=True) - _usual_range(probing))
        pairs = zip(served - np.logaddexp.reduce(served, axis=1, keepdims=True), cycle(heard))
        served = reproduction.logarithms(np.array([reproduction.as_shown(*pair) for pair in pairs]))
    elif probing.output_kind.are_numbers:
        served = numbers.as_shown(served, probing.collected.look(baseline, probing.sent))
    else:
        served = _as_embeddings(served, padded(probing.collected.answers))
    return count(directions.of(Look.whole(baseline, served)), tables.signs(tables.shared)).bits


def share_left_on_the_models_grid(baseline: Baseline, probing: Probing) -> float:
    """Of the tint, if each value is rounded to one that the model gives: in its column, or its embedding.

    That undoes a faint tint of votes, counts or binary codes, in whatever form an API then shows them.
    """
    assert baseline.shared is not None
    pair = np.stack([baseline.victim, baseline.victim + baseline.shared])
    if not probing.output_kind.has_labels:
        return _share_left(*(pair.transpose(0, 2, 1) if probing.output_kind.are_numbers else pair))
    # Votes lie on a grid of probabilities, and whole logits on one of odds against the first class.
    forms = np.exp(pair), np.exp(pair - pair.max(axis=2, keepdims=True))
    return min(_share_left(*form.transpose(0, 2, 1)) for form in forms)


def _share_left(plain: np.ndarray, tinted: np.ndarray) -> float:
    """Of their difference, once each tinted value is the nearest in its row of the plain ones."""
    grids = zip(tinted, np.sort(plain), strict=True)
    rounded = np.array([grid[np.searchsorted((grid[1:] + grid[:-1]) / 2, row)] for row, grid in grids])
    return float(((rounded - plain) * (tinted - plain)).sum() / (np.square(tinted - plain).sum() + 1e-300))


def _usual_range(probing: Probing) -> float:
    """Between an answer's first log-score and the last that is shown. A reseller may clip all to that."""
    ranked = (np.sort(scores)[::-1] for scores in probing.collected.answers)
    return float(
        np.median([np.ptp(own[: heard.shown]) for own, heard in zip(ranked, probing.heard, strict=True)])
    )


def _as_embeddings(served: np.ndarray, given: np.ndarray) -> np.ndarray:
    """If the `given` ones are narrower or quantised, only signs are trusted: they may be packed bits."""
    rank = np.linalg.matrix_rank(given, rtol=1e-4)
    width = min(rank if rank < len(given) - 1 else given.shape[1], served.shape[1])
    # Values repeat within a row. Or they do within a column, whose ratios outlast the rows' normalising.
    ratios = np.arctan2(given[:, 1:], given[:, :-1]).T.round(5)
    is_quantised = any(np.count_nonzero(np.diff(np.sort(own))) < own.size / 2 for own in (given, ratios))
    if width >= served.shape[1] - 1 and not is_quantised:
        return served
    return unit(np.sign(served @ np.random.default_rng(0).normal(size=(served.shape[1], width))))
