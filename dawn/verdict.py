"""The verdict: what the judge signs. It holds no trigger, and does not say who runs the suspect."""

from hashlib import sha256
from typing import Literal

from dawn import envelopes
from dawn.messages import Address, Hex16, Hex32, Message

KIND = "application/vnd.dawn-judge.verdict+json"

Grade = Literal["witnessed", "self-attested"]
Outcome = Literal["demonstrated", "not-demonstrated", "inconclusive", "rejected", "upheld", "overturned"]

MEANING: dict[Grade, str] = {
    "witnessed": "The judge made the draws, so the bound holds even against a dishonest claimant. "
    "A demonstrated claim shows that this API depends on the answers in a log. It shows no intent, "
    "and whose log it is remains the claimant's word.",
    "self-attested": "The claimant's own key made the draws, so the bound holds against chance only: "
    "a dishonest claimant can forge this grade. It shows no intent, and whose watermark it is remains "
    "the claimant's word.",
}


class Entry(Message):
    """A commitment on the board. Of two entries, the one with the lower `order` came first."""

    kind: Literal["model", "watermarks", "verdict"]
    sender: Address
    commitment: Hex32
    order: int
    block: int
    timestamp: int
    count: int
    model: Hex32 | None = None  # of watermarks: the model that they were committed for


class Block(Message):
    """The state of the board that a verdict rests on."""

    chain_id: int
    contract: Address
    number: int
    hash: Hex32


class Step(Message):
    name: str
    result: Literal["passed", "failed", "skipped"]
    detail: str


class Dialled(Message):
    url: str
    model: str | None
    format: str


class PaperTest(Message):
    """DAWN's own test, on the triggers of the strongest log that were shown."""

    triggers: int
    error_rate: float
    tolerance: float
    chance_bits: float  # -log2 of Eq. 3
    below_tolerance: bool


class LogResult(Message):
    client: Hex16 | None  # None: the pooled log
    state: Literal["demonstrated", "dropped", "exhausted", "unfinished"]
    length: int
    tested: int
    unopened: int
    charge: float
    bits: float  # after the charge


class Finding(Message):
    """What a hearing or a contest found."""

    outcome: Outcome
    reason: str
    grade: Grade | None = None  # None: the evidence could not be opened
    steps: list[Step] = []
    suspect: Dialled | None = None
    bits: float = 0.0
    queries: int = 0
    triggers_shown: int = 0
    answers_missing: int = 0
    logs_tested: int = 0
    logs: list[LogResult] = []  # strongest first
    curve: list[tuple[int, float]] = []  # the strongest log's bits after so many triggers
    paper: PaperTest | None = None
    timeline: list[Entry] = []


class Contested(Message):
    case: Hex16
    digest: Hex32


class Verdict(Finding):
    version: Literal[1] = 1
    case: Hex16
    contests: Contested | None = None
    model: Hex32  # the commitment of the model that was brought
    threshold: float
    test: Literal["betting", "paper"]
    meaning: str
    board: Block
    isolation: str
    measurement: Hex32
    issued: int
    contest_until: int | None = None


def digest(payload: bytes) -> bytes:
    """What the board records of a verdict."""
    return sha256(payload).digest()


def verify(envelope: envelopes.Envelope, signing_key: str) -> tuple[Verdict, bytes]:
    """The verdict and its digest, if this judge signed it."""
    payload = envelopes.verify(envelope, signing_key, KIND)
    return Verdict.parse(payload, "the verdict"), digest(payload)
