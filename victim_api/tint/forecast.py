"""What a rehearsal means for the owner, in a few plain lines."""

from collections.abc import Sequence

from victim_api.tint.rehearsal import QUERIES, Copied, Rehearsal

_NEXT_TO_NOTHING = {"accuracy": 0.001, "auc": 0.002}


def lines(done: Rehearsal) -> list[str]:
    convicted, escaped = ([copy for copy in done.copies if bool(copy.probes) == own] for own in (True, False))
    found = [f"In a rehearsal on a practice table, each thief made {done.queries:,} queries."]
    if convicted:
        most = max(copy.probes or 0 for copy in convicted)
        found.append(f"Convicted, within {most:,} probes: {_listed(convicted)}.")
    if escaped:
        cheapest = min(escaped, key=_price)
        found.append(f"{'Escaped' if convicted else 'Every copy escaped'}: {_listed(escaped)}.")
        found.append(f"The cheapest escape is {cheapest.name}. {_cost(cheapest)} {_remedy(cheapest, done)}")
    if any(_is_free(copy) and not copy.from_labels for copy in escaped):
        found.append(
            "This task is too simple to carry the evidence: a copy learns it in full without the tint. "
            "Expect to convict only a reseller, or a copy that follows your scores closely."
        )
    return [
        *found,
        "A thief who adds its own tint, smooths the answers or crops images may escape where these do not.",
    ]


def _listed(copies: Sequence[Copied]) -> str:
    return ", ".join(copy.name for copy in copies)


def _price(copy: Copied) -> float:
    """With two classes it is AUC, since accuracy says little of a rare class."""
    return copy.lost.get("auc", copy.lost.get("accuracy", 1 - copy.agreement))


def _is_free(copy: Copied) -> bool:
    return bool(copy.lost) and all(lost <= _NEXT_TO_NOTHING[measure] for measure, lost in copy.lost.items())


def _cost(copy: Copied) -> str:
    if not copy.lost:
        return f"Its answers agree with your model's by {copy.agreement:.3f}, where 1 is exact."
    losses = f"{100 * max(copy.lost['accuracy'], 0):.1f} points of accuracy"
    if "auc" in copy.lost:
        losses += f" and {max(copy.lost['auc'], 0):.3f} of AUC"
    return f"It loses {losses} against your API, if your model's probabilities are true."


def _remedy(copy: Copied, done: Rehearsal) -> str:
    remedy = "Marks, or a large --accuracy-budget," if copy.from_labels else "A higher --strength"
    more = (
        "" if copy.from_labels or done.queries >= QUERIES else ", and a thief with more queries learns more"
    )
    return f"{remedy} would make that harder{more}."
