"""A retest: the inputs of a hearing go to the API again, and the verdict's scheme reads the answers.

It adds to the record and decides nothing, since the accused picks its moment and the model that answers.
It sends nothing that the API has not seen, so it spends no trigger or probe, and nobody is charged.
"""

from dawn.errors import InvalidInput
from dawn.filings import Again
from dawn.schemes import registry
from dawn.schemes.court import Court, Terms
from dawn.schemes.transcript import Recording, Transcript
from dawn.verdict import Dialled, Finding
from judge.rules.hearing import described


def retest(asked: Again, recording: Recording, terms: Terms, court: Court) -> Finding:
    heard = recording.read(Transcript)
    if heard.suspect.is_file:
        raise InvalidInput("a file gives the same answers each time, so it cannot be retested")
    suspect = heard.suspect.model_copy(update=asked.model_dump(exclude={"version"}, exclude_none=True))
    found, sent, cause = registry.named(heard.scheme).retest(suspect, recording, court)
    compared = f"{found.same} as before" if found.bits is None else f"with {found.bits:.1f} bits of evidence"
    return Finding(
        outcome="inconclusive",
        reason=f"of {found.recorded} recorded inputs the API answered {found.answered}, {compared}"
        + f"; the rest went unanswered: {cause}" * bool(cause),
        grade=heard.grade,
        scheme=heard.scheme,
        suspect=Dialled(url=suspect.url, model=suspect.model, format=suspect.format),
        description=described(suspect, terms, "accused"),
        queries=sent,
        timeline=[heard.claimant],
        retest=found,
    )
