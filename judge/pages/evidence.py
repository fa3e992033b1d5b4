"""What a hearing measured, and why that fell short if it did."""

from dawn.schemes import registry
from dawn.verdict import Effect, LogResult, Verdict

_CHANCE = 3  # standard deviations, which chance rarely passes
_VIEWS = {
    "log-scores": "the logarithms of the API's scores",
    "softened": "the API's scores",
    "logarithms": "the logarithms of the API's numbers",
    "log-odds": "the log-odds of the API's numbers",
    "rotated embeddings": "the API's embeddings, once they are rotated back",
    "mapped embeddings": "the API's embeddings, once they are mapped back",
    "tokens": "the API's choice of words",
    "pairs of tokens": "the API's choice of pairs of words",
    "tokens and their pairs": "the API's choice of words and their pairs",
}


def paragraphs(found: Verdict) -> list[str]:
    if not found.logs:
        return []
    words, best = registry.named(found.scheme).words, found.logs[0]
    among = f"{found.queries:,} queries, " * (found.queries != found.triggers_shown)
    sent = f"The judge sent {among}{found.triggers_shown:,}{' of them' * bool(among)} {words.tested}: "
    sent += f"{words.sent}." + f" {found.answers_missing:,} went unanswered." * bool(found.answers_missing)
    if found.tokens:
        sent += f" The answers hold {found.tokens:,} tokens, which are words or parts of words."
    bits = "Evidence is counted in bits, each of which halves the chance of a coincidence. "
    bits += f"A claim needs {found.threshold:g}."
    if found.outcome != "demonstrated":
        bits += f" This one reached {found.bits:.1f}."
        bits += " That alone is not enough, for the reason above." * (found.bits >= found.threshold)
    elif best.tested < best.length:
        bits += (
            f" The judge stops at its first count that has them, here after {best.tested:,} of "
            f"{best.length:,} {words.tested}. So {found.bits:.1f} is where it stopped, and is no narrow win."
        )
    else:
        bits += f" This one reached {found.bits:.1f}, with all {best.length:,} {words.tested} used."
    return list(filter(None, [sent, bits, _effect(found.effect) if found.effect else _marks_repeated(found)]))


def withheld(found: Verdict, log: LogResult) -> int:
    """The marks of a log that the claimant did not open. Each counts against the claim."""
    has_marks = registry.named(found.scheme) is registry.named(None)
    return log.unopened + (log.length - log.tested) * (log.state == "unfinished") if has_marks else 0


def shortfall(found: Verdict) -> str:
    """Why a claim is not demonstrated."""
    said = f"The evidence reached {found.bits:.1f} bits, where {found.threshold:g} are needed."
    if not found.logs:
        return said
    best, are_repeated = found.logs[0], bool(found.paper and found.paper.below_tolerance)
    if hidden := withheld(found, best):
        return (
            f"{said} The claimant did not show the judge {hidden:,} of its {best.length:,} marks. A withheld "
            "mark counts against the claim, or a claimant could show only its lucky ones."
        )
    if best.bits + best.charge >= found.threshold:
        return (
            f"{said} That is after {best.charge:.1f} bits were taken off for the claimant's choices and "
            "other attempts, any of which might have been lucky."
        )
    if are_repeated:
        return f"{said} The API repeats most of the marks, but there are too few of them to rule out chance."
    if best.state == "dropped":
        return f"{said} The first {best.tested:,} marks showed so little that the judge tested no more."
    if best.bits + best.charge < 10:
        return f"{said} The API's answers agree with the watermark no more than chance can explain."
    return f"{said} The API's answers agree with the watermark somewhat, but not enough for a finding."


def caption(found: Verdict) -> str:
    return (
        "Each dot is a count that the judge made, and nothing is known between the dots. "
        f"{found.logs[0].charge:.0f} bits are taken off each, to allow for the luck that a claimant gains by "
        "choosing how, and how often, to have an API tested. So a count can be below zero."
        + " This case was not decided by these counts."
        * (found.test == "paper")
    )


def _effect(effect: Effect) -> str:
    if effect.z <= _CHANCE:
        return "The API's answers follow the tint no more than those of an unrelated API might."
    view = _VIEWS.get(effect.view, f"the API's {effect.view}")
    said = (
        f"The tint shows most in {view}. There it stands {effect.z:g} standard deviations above chance, "
        f"which rarely gives more than {_CHANCE}."
    )
    if effect.size is None:
        return said
    share = f"{100 * effect.size:g}%" if effect.size >= 1e-4 else "under 0.01%"
    return f"{said} It amounts to {share} of how much the answers vary, which is not the share copied."


def _marks_repeated(found: Verdict) -> str:
    if not found.paper:
        return ""
    said = (
        f"The API gave the marked answer outright to {1 - found.paper.error_rate:.0%} of the "
        f"{found.paper.triggers:,} marks that it answered."
    )
    if (
        hidden := withheld(found, found.logs[0])
        if found.outcome != "demonstrated"
        else found.logs[0].unopened
    ):
        said += f" The claimant withheld {hidden:,} more, which count as misses."
    if found.test == "paper":
        return f"{said} As the DAWN paper does, this judge decides such claims by that share and number."
    if found.outcome == "demonstrated" and not found.paper.below_tolerance:
        return f"{said} The evidence also counts marks that show only in its scores."
    return said
