"""The messages of the judge's REST API, version 1."""

from typing import Literal

from pydantic import Field

from dawn import limits
from dawn.envelopes import Envelope
from dawn.messages import Address, Hex16, Hex32, Hex64, Message

ATTESTATION = "application/vnd.dawn-judge.attestation+json"
RECEIPT = "application/vnd.dawn-judge.draw.v1"


class Identity(Message):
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
    development_rpc: str | None = None


class Attestation(Message):
    version: Literal[1] = 1
    nonce: Hex16
    measurement: Hex32
    signing_key: Hex32
    sealing_key: Hex32
    isolation: str


class Enrolment(Message):
    token_digest: Hex32  # SHA-256 of the token with which the gateway will ask for draws


class DrawRequest(Message):
    client: Hex16
    commitments: list[Hex32] = Field(min_length=1, max_length=limits.DRAWS_PER_REQUEST)


class Draw(Message):
    position: int  # in the model's pooled log
    seed: Hex16
    receipt: Hex64


class Draws(Message):
    draws: list[Draw]
    wait: float  # seconds until the client has quota again; 0 while it has some


class Case(Message):
    case: Hex16
    state: Literal["waiting", "hearing", "decided"]
    note: str  # what the case is waiting for
    verdict: Envelope | None
    anchored: bool  # the verdict's digest is on the board
    page: str = ""  # the URL of the case's page, which anyone who has it can open


class Problem(Message):
    error: str


def receipt(owner: str, model: bytes, client: bytes, commitment: bytes, position: int, seed: bytes) -> bytes:
    """What the witness signs for a draw."""
    return bytes.fromhex(owner[2:]) + model + client + commitment + position.to_bytes(8) + seed


def action(method: str, path: str, *parameters: str) -> str:
    """What a request's signature says that it does."""
    return " ".join([method, path, *parameters]).rstrip()
