"""An API is cleared only if the test could have worked. None of this can convict, so it may see the table."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from dawn import charges
from dawn.outputs.answers import FLOOR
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
_NEARLY_ALL = 0.9  # of those bits, which the way in which the suspect shows its answers must leave


def why_not_cleared(
    probing: Probing, tables: Tables, known: tuple[Baseline, Baseline], needed: float, is_inherited: bool
) -> str | None:
    """For an API whose evidence fell far short of the bits that are `needed` before charges."""
    if probing.missing:
        return f"{probing.missing} of {probing.sent} probes went unanswered: {probing.interview.cause}"
    if misfit := probing.misfit(known[0]):
        hint = HINT if probing.has_labels else "check the description"
        return f"the suspect's answers do not fit the task: {misfit}; {hint}"
    if not probing.shows_enough(known[0]):
        return "the API shows little more than a label or a few numbers, and this tint lies in the rest"
    whole, as_shown = _bits_of_a_reseller(tables, known, probing)
    if _CAUTION * as_shown < needed:
        return "this tint may be too weak to convict even a reseller that shows as much"
    # Rounding or cutting can take just that part of the tint which a drift has left.
    if is_inherited and as_shown < _NEARLY_ALL * whole:
        return "the API shows only part of each answer, and a retrained version's tint may lie in the rest"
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


def _bits_of_a_reseller(tables: Tables, known: tuple[Baseline, Baseline], probing: Probing) -> list[float]:
    """What the claimant's tinted answers count before charges: whole, and shown as the suspect's are."""
    baseline, shift, heard = known[0], known[1].shared, probing.heard
    assert shift is not None
    # A client's own table is noise to this count. The shifts of other probes stand in for it.
    whole = served = baseline.victim + shift + tables.design.terms.client_strength * np.roll(shift, 1, axis=0)
    if probing.has_labels:
        whole = np.maximum(served - np.logaddexp.reduce(served, axis=1, keepdims=True), FLOOR)
        pairs = zip(whole, cycle(heard))
        served = reproduction.logarithms(np.array([reproduction.as_shown(*pair) for pair in pairs]))
    elif probing.are_numbers:
        served = numbers.as_shown(served, probing.collected.look(baseline, probing.sent))
    else:
        served = _as_embeddings(served, padded(probing.collected.answers))
    signs = tables.signs(tables.shared)
    return [count(directions.of(Look.whole(baseline, own)), signs).bits for own in (whole, served)]


def _as_embeddings(served: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Quantised as the `given` ones are. If those span fewer dimensions they may be packed bits: signs."""
    if (rank := np.linalg.matrix_rank(given, rtol=1e-4)) < min(served.shape) - 1:
        return unit(np.sign(served @ np.random.default_rng(0).normal(size=(served.shape[1], rank))))
    values = np.sort(np.resize(given, (len(served), given.shape[1])))
    if np.count_nonzero(np.diff(values)) > values.size / 2:
        return served
    ranks = served.argsort(kind="stable").argsort() * values.shape[1] // served.shape[1]
    return np.take_along_axis(values, ranks, axis=1)
