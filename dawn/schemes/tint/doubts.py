"""An API is cleared only if the test could have worked. None of this can convict, so it may see the table."""

from dawn import charges
from dawn.schemes.count import count
from dawn.schemes.interview import HINT
from dawn.schemes.tint import control, directions, fields, quirks, reseller, response, reworking
from dawn.schemes.tint.classes import views as classes
from dawn.schemes.tint.embedding import parts
from dawn.schemes.tint.looks import Baseline
from dawn.schemes.tint.numbers import views as numbers
from dawn.schemes.tint.probing import Probing
from dawn.schemes.tint.tables import Tables

_CAUTION = 0.75  # the share of a simulated reseller's bits that a real one is trusted to show
_LEAST_LEFT = 0.5  # of the tint, once it is rounded to the values that the model gives


def why_not_cleared(
    probing: Probing, tables: Tables, known: tuple[Baseline, Baseline], needed: float
) -> str | None:
    """For an API whose evidence fell far short of the bits that are `needed` before charges."""
    kind = probing.output_kind
    if probing.missing:
        return f"{probing.missing} of {probing.sent} probes went unanswered: {probing.interview.cause}"
    if misfit := probing.misfit(known[0]):
        hint = HINT if kind.has_labels else "check the description"
        return f"the suspect's answers do not fit the task: {misfit}; {hint}"
    if not probing.shows_enough(known[0]):
        return "the API shows little more than a label or a few numbers, and this tint lies in the rest"
    if probing.interview.charge > charges.for_missing(0, 0):
        return f"inputs went unanswered while the labels were paired: {probing.interview.cause}"
    if probing.are_probes_spoilt():
        return "the description's format clips or rounds the probes, so that even a reseller may show no tint"
    look, tinted = (probing.collected.look(baseline, probing.sent) for baseline in known)
    assert tinted.answered.shared is not None
    table = tables.signs(tables.shared)
    if (
        count(directions.of(look), -table).bits >= charges.FAINT_TINT
    ):  # that would pass for the control's tint
        return (
            "the answers follow the opposite of the tint, as a reseller's do whose lowest score is the best"
        )
    if kind.has_labels and classes.seem_misplaced(look):
        return f"the API's scores follow other classes of the model more closely than their own; {HINT}"
    if control.bits(look, tinted.answered.shared, table, kind) < needed:
        return control.FAILED
    if _CAUTION * reseller.bits_as_shown(tables, known, probing) < needed:
        return "this tint may be too weak to convict even a reseller that shows as much"
    if reseller.share_left_on_the_models_grid(known[1], probing) < _LEAST_LEFT:
        return "the model's own answers are so coarse that a reseller who rounds to them would show no tint"
    if kind.are_numbers and not numbers.are_on_the_models_scale(look):
        return "its numbers are not on the model's scale, so they could be totals that are made from them"
    if fields.are_followed(look, probing.inputs(look), probing.input_kind, kind):
        return fields.FOLLOWED
    if not reworking.is_ruled_out(tinted):
        return reworking.POSSIBLE
    if kind.has_labels or kind.are_numbers:
        is_alike = quirks.may_be_shared(tinted, len(tables.design.references), kind.has_labels)
        return quirks.SHARED if is_alike else None
    if not response.has_the_models_detail(look.answers, look.answered.victim):
        return "its vectors show less detail than the model's, as those would once they were made coarser"
    return parts.FOUND if count(parts.directions(look), table).bits >= charges.FAINT_TINT else None
