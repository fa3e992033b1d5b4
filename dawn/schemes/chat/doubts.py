"""An API is cleared only if the test could have worked. None of this can convict, so it may see the table."""

from dawn.schemes.chat import control, directions, safeguards
from dawn.schemes.chat.design import ChatDesign
from dawn.schemes.chat.directions import Look
from dawn.schemes.chat.probing import Probing
from dawn.schemes.chat.table import Table


def why_not_cleared(
    asking: Probing, design: ChatDesign, look: Look, table: Table, nats: float, needed: float
) -> str | None:
    """For an API whose evidence fell far short of the bits that are `needed` before charges.

    `nats` is what the table costs for a token.
    """
    if asking.missing:
        return f"{asking.missing} of {len(asking.answers)} prompts went unanswered: {asking.cause}"
    if not safeguards.is_read_whole(design, asking.answers):
        return "the suspect's answers are longer than was asked, and were read only in part"
    fresh, heard = safeguards.fresh_tokens(look.tokens), (look.tokens >= 0).sum()
    if not safeguards.shows_enough(design, look) or fresh < safeguards.LEAST_FRESH * heard:
        return "the suspect's answers are too short or too alike to show a tint"
    if safeguards.quotes_its_prompts(design, asking.collected):
        return "much of the suspect's text only quotes the prompts, and could hold no tint"
    # The control spreads a model's doubt over all tokens. If it lies in a few, a reseller shows less.
    if safeguards.bits_of_a_reseller(nats, fresh) < needed:
        return "nothing shows that so little text would have convicted even a reseller"
    residuals = directions.residuals(design, look)
    signs = table.signs(*residuals.rows_and_tokens)
    return control.FAILED if control.bits(residuals, signs, design.terms.strength, nats) < needed else None
