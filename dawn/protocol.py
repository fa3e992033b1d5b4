"""The messages of the judge's REST API, version 1."""

import json
import re
from hashlib import sha256
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from dawn import charges, limits
from dawn.envelopes import Envelope
from dawn.errors import InvalidInput
from dawn.messages import Address, Hex16, Hex32, Hex64, Message, Reply, Tolerant
from dawn.verdict import Entry, Grade

ATTESTATION = "application/vnd.dawn-judge.attestation+json"
RECEIPT = "application/vnd.dawn-judge.draw.v1"
NOTICE = "application/vnd.dawn-judge.notice+json"

STATEMENT = "application/vnd.dawn-judge.statement+json"
RULES_HEADER = "Dawn-Rules"  # the rules that a party's release knows; an older party sends none
# Under a suspect's origin, and followed by a case.
NOTICE_PATH = "/.well-known/dawn-judge/notice/"
CONTROL_PATH = "/.well-known/dawn-judge/control/"
NO_HARDWARE = (
    "No hardware vouches for this. The judge's software reports on itself, so its operator is trusted."
)


class Identity(Reply):
    """`judge.json`: what parties pin. It holds no secret."""

    version: Literal[1] = 1
    url: str = Field(pattern=r"^https?://[!-~]+$")
    signing_key: Hex32
    sealing_key: Hex32
    address: Address
    measurement: Hex32
    chain_id: int
    contract: Address
    confirmations: int = Field(ge=1)
    finalized: bool = False  # a block counts only once the node also calls it final
    threshold: float = charges.THRESHOLD  # the bits that a claim needs
    development_rpc: str | None = None

    def as_file(self) -> bytes:
        return self.model_dump_json(indent=2, exclude={"critical"}).encode()


class Manifest(Tolerant):
    """All that can decide a verdict. The judge's measurement is its digest."""

    source: Hex32
    python: str
    libraries: dict[str, str]  # with their versions
    settings: dict[str, str]

    @property
    def measurement(self) -> str:
        return sha256(
            json.dumps(self.model_dump(), sort_keys=True, separators=(",", ":")).encode()
        ).hexdigest()


class Attestation(Reply):
    version: Literal[1] = 1
    nonce: Hex16
    measurement: Hex32
    signing_key: Hex32
    sealing_key: Hex32
    isolation: str
    manifest: Manifest | None = None
    hardware: str = NO_HARDWARE


class Credit(Reply):
    gas: int  # that the party has paid for, and the judge has not yet spent


class Link(Reply):
    page: str


class Capabilities(Reply):
    rules: int  # under which it hears cases


class Enrolment(Message):
    token_digest: Hex32  # SHA-256 of the token with which the gateway will ask for draws


class DrawRequest(Message):
    client: Hex16
    commitments: list[Hex32] = Field(min_length=1, max_length=limits.DRAWS_PER_REQUEST)


class Draw(Tolerant):
    position: int  # in the model's pooled log
    seed: Hex16  # the draw itself
    receipt: Hex64


class Draws(Reply):
    draws: list[Draw]
    wait: float  # seconds until the client has quota again; 0 while it has some


class Logged(Tolerant):
    client: Hex16
    commitment: Hex32


class LogPage(Reply):
    length: int  # of the model's whole pooled log
    draws: list[Logged]  # from the position that was asked for


class CaseState(Reply):
    case: Hex16
    state: Literal["waiting", "hearing", "decided"]
    note: str  # what the case is waiting for
    verdict: Envelope | None = None
    anchored: bool  # the verdict's digest is on the board
    page: str = ""  # the URL of the case's page, which anyone who has it can open
    contest_until: int | None = None  # once the accused has notice; until then the verdict's date holds
    later: list[Envelope] | None = None  # the verdicts of the claim's contests and retests
    statements: list[Envelope] | None = None


class Contestable(Reply):
    """What an accused needs in order to know whether a contest can succeed."""

    claimant: Entry  # of the claimant's model
    grade: Grade
    scheme: str
    contest_until: int


class Standing(Reply):
    """Of a demonstrated claim."""

    is_overturned: bool
    contest_until: int


class Said(Message):
    text: Annotated[str, StringConstraints(min_length=1, max_length=limits.STATEMENT_CHARACTERS)]


class Statement(Reply):
    """What the judge signs to show that the accused said this. It does not vouch for the text."""

    case: Hex16
    party: Address
    text: str
    filed: int
    body: str  # the request's body, as the party signed it
    signature: str  # the party's own, as the request bore it


class Notice(Reply):
    """What the judge posts, signed, to the origin of an API against which a claim is demonstrated."""

    case: Hex16
    url: str
    model: str | None = None
    page: str
    contest_until: int


class Problem(Reply):
    error: str


def case_id(text: str) -> str:
    """As a person typed it."""
    if not re.fullmatch("[0-9a-f]{32}", case := text.strip().lower()):
        raise InvalidInput(
            "a case is named by 32 hexadecimal digits; `dawn verdict verify` shows a verdict's"
        )
    return case


def proof_of_control(case: str, party: str) -> str:
    """What an origin serves to make a party its voice in a case. The request names no party to echo."""
    return f"{case}.{party.lower()}"


def receipt(owner: str, model: bytes, client: bytes, commitment: bytes, position: int, draw: bytes) -> bytes:
    """What the witness signs for a draw."""
    return bytes.fromhex(owner[2:]) + model + client + commitment + position.to_bytes(8) + draw


def action(method: str, path: str, *parameters: str) -> str:
    """What a request's signature says that it does."""
    return " ".join([method, path, *parameters]).rstrip()
