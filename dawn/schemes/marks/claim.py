"""What a claim on marks says beyond any other claim."""

from typing import Annotated

from pydantic import Field

from dawn import limits
from dawn.filings import Claim
from dawn.messages import Hex16, Hex32, Message
from dawn.verdict import MarksGrade


class Watermark(Message):
    """One client's leaf under a root on the board."""

    client: Hex16
    index: int = Field(ge=0)
    proof: list[Hex32] = Field(max_length=64)


class Registered(Message):
    root: Hex32
    salt: Hex32
    watermarks: list[Watermark] = Field(min_length=1, max_length=limits.CLIENTS_PER_MODEL)


class MarksClaim(Claim):
    grade: MarksGrade
    sweep: bool  # drop hopeless logs early
    # Witnessed: the logs to test.
    clients: list[Hex16] = Field(default=[], max_length=limits.CLIENTS_PER_MODEL)
    pooled: bool = False  # witnessed: test the pooled log too
    registered: Registered | None = None  # self-attested
    # The places, among the triggers shown, of marks that several clients received. None: not recorded.
    shared: list[Annotated[int, Field(ge=0, lt=2**31)]] | None = None
