"""What happened in a case, in order, and who did it."""

from dataclasses import dataclass

from dawn.verdict import Entry, Retest, Verdict
from judge.pages.record import File


@dataclass(frozen=True)
class Event:
    when: int
    what: str
    detail: str = ""
    quoted: str = ""


def is_by_a_challenger(verdict: Verdict) -> bool:
    """Anyone may contest. Only one who has proved that it runs the API is called the accused."""
    return bool(verdict.contests) and not (verdict.retest or verdict.control or verdict.outcome == "upheld")


def as_challenger(sentences: str) -> str:
    return (
        sentences.replace("The accused", "The challenger")
        .replace("the accused", "the challenger")
        .replace("Accused", "Challenger")
    )


def events(file: File) -> list[Event]:
    found = file.verdict
    entries = sorted(found.timeline, key=lambda entry: entry.order)
    committed = [
        Event(entry.timestamp, commitment(found, entry), f"Block {entry.block}.") for entry in entries
    ]
    later = [
        Event(
            statement.filed,
            "The accused filed this statement. The judge has not checked it, and does not weigh it.",
            f"Signed by {statement.party}.",
            statement.text,
        )
        for statement in file.statements
    ]
    kind = "retest" if found.retest else "contest" if found.contests else "claim"
    later += [Event(file.record.filed, f"This {kind} was filed.")] if file.record.filed else []
    later.append(Event(found.issued, "The judge issued this verdict."))
    later += [Event(other.issued, followed(other), f"Case {other.case}.") for other in file.later]
    # A chain's clock may run ahead of the judge's, but the commitments came first.
    return committed + sorted(later, key=lambda event: event.when)


def commitment(found: Verdict, entry: Entry) -> str:
    if entry.kind == "model":
        is_filers = found.contests and not found.retest and entry.commitment == found.model
        filer = "challenger" if is_by_a_challenger(found) else "accused"
        return f"The {filer if is_filers else 'claimant'} registered a model."
    if found.grade != "self-attested":
        return f"The judge recorded its random choices for the watermark: {entry.count:,} in all."
    return f"The claimant recorded its clients' watermarks: {entry.count:,} in all."


def retested(found: Retest) -> str:
    if not found.answered:
        return "The judge could not get the API to answer the hearing's inputs again."
    if found.bits is not None:
        return (
            f"The judge sent the hearing's {found.recorded:,} prompts again. The {found.answered:,} new "
            f"answers hold {max(found.bits, 0):.1f} bits of evidence."
        )
    return (
        f"The judge sent the hearing's {found.recorded:,} inputs again, and {found.same:,} of the "
        f"{found.answered:,} answers were the same as before."
    )


def followed(later: Verdict) -> str:
    if later.retest:
        return f"The accused asked for a retest. {retested(later.retest)}"
    ended = {"overturned": "won, which overturned the claim", "upheld": "lost", "rejected": "was turned away"}
    filer = "A challenger" if is_by_a_challenger(later) else "The accused"
    return f"{filer} contested the claim, and {ended.get(later.outcome, 'the judge could not decide')}."
