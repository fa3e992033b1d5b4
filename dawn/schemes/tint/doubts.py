"""An API is cleared only if the test could have worked. None of this can convict, so it may see the table."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from dawn import charges
from dawn.outputs.embedding import unit
from dawn.schemes import reproduction
from dawn.schemes.count import count
from dawn.schemes.interview import HINT
from dawn.schemes.tint import directions
from dawn.schemes.tint.collected import padded
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.numbers import views as numbers
from dawn.schemes.tint.probing import Probing
from dawn.schemes.tint.tables import Tables

_CAUTION = 0.75  # the share of a simulated reseller's bits that a real one is trusted to show


def why_not_cleared(
    probing: Probing, tables: Tables, known: tuple[Baseline, Baseline], needed: float
) -> str | None:
    """For an API whose evidence fell far short of the bits that are `needed` before charges."""
    if probing.missing:
        return f"{probing.missing} of {probing.sent} probes went unanswered: {probing.interview.cause}"
    if misfit := probing.misfit(known[0]):
        hint = HINT if probing.has_labels else "check the description"
        return f"the suspect's answers do not fit the task: {misfit}; {hint}"
    if not probing.shows_enough(known[0]):
        return "the API shows little more than a label or a few numbers, and this tint lies in the rest"
    if _CAUTION * _bits_of_a_reseller(tables, known, probing) < needed:
        return "this tint may be too weak to convict even a reseller that shows as much"
    if probing.has_labels and _bits_in_the_claimants_order(tables, known[0], probing) >= charges.UNCLEARED:
        return "its scores follow the tint once they are put in the claimant's order, as marked answers would"
    if probing.interview.charge > charges.for_missing(0, 0):
        return f"inputs went unanswered while the labels were paired: {probing.interview.cause}"
    return None


def _bits_in_the_claimants_order(tables: Tables, baseline: Baseline, probing: Probing) -> float:
    """A mark gives the same scores to other classes, which can bury a faint tint. This undoes any marks."""
    look = probing.collected.look(baseline, probing.sent)
    ranks = look.answered.victim.argsort(axis=1, kind="stable").argsort(axis=1)
    ordered = replace(look, answers=np.take_along_axis(np.sort(look.answers), ranks, axis=1))
    return count(directions.of(ordered), tables.signs(tables.shared)).bits


def _bits_of_a_reseller(tables: Tables, known: tuple[Baseline, Baseline], probing: Probing) -> float:
    """What the claimant's own tinted answers count before charges, cut and rounded as the suspect's."""
    baseline, shift, heard = known[0], known[1].shared, probing.heard
    assert shift is not None
    # A client's own table is noise to this count. The shifts of other probes stand in for it.
    served = baseline.victim + shift + tables.design.terms.client_strength * np.roll(shift, 1, axis=0)
    if probing.has_labels:
        pairs = zip(served - np.logaddexp.reduce(served, axis=1, keepdims=True), cycle(heard))
        served = reproduction.logarithms(np.array([reproduction.as_shown(*pair) for pair in pairs]))
    elif probing.are_numbers:
        served = numbers.as_shown(served, probing.collected.look(baseline, probing.sent))
    else:
        served = _as_embeddings(served, padded(probing.collected.answers))
    return count(directions.of(Look.whole(baseline, served)), tables.signs(tables.shared)).bits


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
