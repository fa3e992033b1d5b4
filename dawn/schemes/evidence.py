"""Open what a recount reads: the model, the design and the answers whose digests a verdict signs."""

from dataclasses import dataclass

import numpy as np

from dawn import filings
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.filings import Opening
from dawn.schemes import openings
from dawn.schemes.court import Terms
from dawn.schemes.drawn import digest
from dawn.verdict import Digests, Verdict

ANSWERS = "answers"  # the name of that exhibit. The design's is its scheme's name.
_ROUNDING = 0.1  # bits, by which another processor's arithmetic may differ


@dataclass(frozen=True)
class Evidence:
    card: ModelCard
    model: bytes
    design: bytes
    answers: bytes
    party: str
    commitment: bytes  # the model's
    salt: bytes


@dataclass(frozen=True)
class Recounted:
    client: str | None  # None: the shared table
    signed: float  # the verdict's bits
    bits: float

    @property
    def agrees(self) -> bool:
        """Under 0 there is no evidence, and the count may be one of rounding errors alone."""
        return abs(max(self.bits, 0) - max(self.signed, 0)) <= _ROUNDING


def digests_of(verdict: Verdict) -> Digests:
    if verdict.digests is None:
        raise InvalidInput("only a claim on a tint whose probes were sent, since rules 3, can be recounted")
    return verdict.digests


def open_evidence(verdict: Verdict, packed: bytes) -> Evidence:
    """It is packed as a filing."""
    (document, exhibits), signed = filings.unpack(packed), digests_of(verdict)
    opening, nothing = Opening.parse(document, "the evidence"), np.zeros(0, np.uint8)
    design, answers = (exhibits.more.get(name or "", nothing).tobytes() for name in (verdict.scheme, ANSWERS))
    if digest(design).hex() != signed.design:
        raise InvalidInput("the tint's design is not the one whose digest the verdict signs")
    if digest(answers).hex() != signed.answers:
        raise InvalidInput("the answers are not those whose digest the verdict signs")
    party = next(entry.sender for entry in verdict.timeline if entry.commitment == verdict.model)
    card = openings.open_model(opening, exhibits.model, Terms(party=party, model=verdict.model))
    commitment, salt = bytes.fromhex(verdict.model), bytes.fromhex(opening.salt)
    return Evidence(card, exhibits.model, design, answers, party, commitment, salt)
