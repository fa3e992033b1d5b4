"""A retest of a chat API. Sampled answers never come twice, so it counts the evidence in the new ones.

With a key of the accused's own, it shows whether the claimant's key reached a cache or another model.
"""

import numpy as np
from pydantic import Field

from dawn.commitments import ModelCard
from dawn.filings import Claim
from dawn.inference.suspect import Suspect
from dawn.outputs.kind import OutputSpec
from dawn.schemes.chat import NAME, directions
from dawn.schemes.chat.design import ChatDesign
from dawn.schemes.chat.probing import Probing
from dawn.schemes.chat.table import counted_on
from dawn.schemes.court import Court
from dawn.schemes.scheme import Case
from dawn.schemes.table_tests import TableTest
from dawn.schemes.transcript import Recording, Transcript
from dawn.verdict import Retest


class ChatTranscript(Transcript):
    """The recording's rows are the numbers of the probes that convicted. The design lies beside it."""

    card: str
    table: str = Field(repr=False)  # its seed, in hexadecimal
    charge: float


def record(claim: Claim, case: Case, test: TableTest, probes: list[int]) -> Recording:
    kept = ChatTranscript(
        **Transcript.of(claim, case.card, case.registered),
        scheme=NAME,
        ended=case.court.now(),
        card=claim.card,
        table=test.table.seed.hex(),
        charge=test.charge,
    )
    return Recording(kept.to_bytes(), np.array(probes), case.exhibits.model, {NAME: case.exhibits.more[NAME]})


def again(suspect: Suspect, recording: Recording, court: Court) -> tuple[Retest, int, str]:
    """What it found, how many prompts it sent, and why any went unanswered."""
    heard = recording.read(ChatTranscript)
    card = ModelCard.parse(heard.card, "the model's card")
    design, tokenize = (
        ChatDesign.unpack(recording.more[NAME].tobytes(), card),
        court.load(recording.model, card).tokenize,
    )
    assert tokenize is not None
    court.dial(suspect, OutputSpec(), None)
    asking = Probing(court, design, recording.rows.tolist())
    bits = None
    if sizes := list(asking.rounds()):
        residuals = directions.residuals(design, asking.collected.look(design, tokenize, sizes[-1]))
        bits = round(counted_on(residuals, bytes.fromhex(heard.table)).bits - heard.charge, 1)
    sent = len(asking.answers)
    return Retest(recorded=len(recording.rows), answered=sent - asking.missing, bits=bits), sent, asking.cause
