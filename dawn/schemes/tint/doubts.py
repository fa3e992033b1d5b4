"""An API is cleared only if the test could have worked. None of this can convict, so it may see the table."""

from dawn import charges
from dawn.schemes.count import count
from dawn.schemes.interview import HINT, UNREAD
from dawn.schemes.tint import control, directions, fields, quirks, reseller, response, reworking
from dawn.schemes.tint.classes import views as classes
from dawn.schemes.tint.embedding import parts
from dawn.schemes.tint.looks import Baseline, Look
from dawn.schemes.tint.numbers import views as numbers
from dawn.schemes.tint.probing import Probing
from dawn.schemes.tint.tables import Tables

_CAUTION = 0.75  # the share of a simulated reseller's bits that a real one is trusted to show
_LEAST_LEFT = 0.5  # of the tint, once it is rounded to the values that the model gives


def why_not_cleared(
    probing: Probing, tables: Tables, known: tuple[Baseline, Baseline], needed: float
) -> str | None:
    """For an API whose evidence fell far short of the bits that are `needed` before charges."""
    if doubt := _about_the_answers(probing, known[0]):
        return doubt
    look, tinted = (probing.collected.look(baseline, probing.sent) for baseline in known)
    doubt = _about_the_controls(probing, tables, known, look, tinted, needed)
    return doubt or _about_their_source(probing, tables, look, tinted)


def _about_the_answers(probing: Probing, baseline: Baseline) -> str | None:
    """Did the API get the probes as they are, and answer them all with what a tint lives in?"""
    if probing.missing:
        return f"{probing.missing} of {probing.sent} probes went unanswered: {probing.interview.cause}"
    if probing.interview.may_have_missed_the_answer:
        return UNREAD
    if misfit := probing.misfit(baseline):
        hint = HINT if probing.output_kind.has_labels else "check the description"
        return f"the suspect's answers do not fit the task: {misfit}; {hint}"
    if not probing.shows_enough(baseline):
        return "the API shows little more than a label or a few numbers, and this tint lies in the rest"
    if probing.interview.charge > charges.for_missing(0, 0):
        return f"inputs went unanswered while the labels were paired: {probing.interview.cause}"
    if probing.are_probes_spoilt():
        return "the description's format clips or rounds the probes, so that even a reseller may show no tint"
    return None


def _about_the_controls(
    probing: Probing,
    tables: Tables,
    known: tuple[Baseline, Baseline],
    look: Look,
    tinted: Look,
    needed: float,
) -> str | None:
    """Would a tint have convicted, in answers like these?"""
    kind, table = probing.output_kind, tables.signs(tables.shared)
    assert tinted.answered.shared is not None
    # The opposite of the tint would pass for the one that the control adds.
    if count(directions.of(look), -table).bits >= charges.FAINT_TINT:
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
    return None


def _about_their_source(probing: Probing, tables: Tables, look: Look, tinted: Look) -> str | None:
    """Could the answers be made from the gateway's, in a way that misleads the controls?"""
    kind = probing.output_kind
    if kind.are_numbers and not numbers.are_on_the_models_scale(look):
        return "its numbers are not on the model's scale, so they could be totals that are made from them"
    if fields.are_followed(look, probing.inputs(look), probing.input_kind, kind):
        return fields.FOLLOWED
    if reworking.has_verbatim_answers(tinted, kind.are_numbers):
        return reworking.VERBATIM
    if not reworking.is_ruled_out(tinted):
        return reworking.POSSIBLE
    if kind.has_labels or kind.are_numbers:
        is_alike = quirks.may_be_shared(tinted, len(tables.design.references), kind.has_labels)
        return quirks.SHARED if is_alike else None
    if not response.has_the_models_detail(look.answers, look.answered.victim):
        return "its vectors show less detail than the model's, as those would once they were made coarser"
    in_a_part = count(parts.directions(look), tables.signs(tables.shared)).bits
    return parts.FOUND if in_a_part >= charges.FAINT_TINT else None
