"""All that is known of a verdict at one moment: its signed file, what followed it, and the board's word."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import Field

from dawn import envelopes, protocol, verdict
from dawn.envelopes import Envelope
from dawn.errors import InvalidInput
from dawn.messages import Message
from dawn.protocol import Identity, Statement
from dawn.verdict import Verdict

BoardState = Literal["unasked", "unreachable", "pending", "recorded", "absent", "contradicted"]
_LATEST = 2**37  # seconds, which a date can still hold


class Record(Message):
    """What the verdict's signature does not cover. The envelopes have the judge's signatures of their own."""

    as_of: int = Field(ge=0, lt=_LATEST)
    board: BoardState = "unasked"
    block: int | None = None
    overturned_on_board: bool = False
    filed: int | None = Field(default=None, ge=0, lt=_LATEST)
    contest_until: int | None = Field(default=None, ge=0, lt=_LATEST)  # once notice has brought it forward
    later: list[Envelope] = Field(default=[], max_length=100)
    statements: list[Envelope] = Field(default=[], max_length=100)
    judge_asked: bool = False  # so `later` is complete


@dataclass(frozen=True)
class File:
    """Only what this judge signed, about this claim, gets in."""

    envelope: Envelope
    judge: Identity
    record: Record

    @cached_property
    def _verified(self) -> tuple[Verdict, bytes]:
        return verdict.verify(self.envelope, self.judge.signing_key)

    @property
    def verdict(self) -> Verdict:
        return self._verified[0]

    @property
    def digest(self) -> bytes:
        return self._verified[1]

    @cached_property
    def later(self) -> list[Verdict]:
        """The claim's other contests and retests."""
        found = [verdict.verify(envelope, self.judge.signing_key)[0] for envelope in self.record.later]
        if any(later.contests is None or later.claim != self.verdict.claim for later in found):
            raise InvalidInput("a later verdict is about another case")
        return [later for later in found if later.case != self.verdict.case]

    @cached_property
    def statements(self) -> list[Statement]:
        signed = (
            envelopes.verify(envelope, self.judge.signing_key, protocol.STATEMENT)
            for envelope in self.record.statements
        )
        found = [Statement.parse(payload, "a statement") for payload in signed]
        if any(statement.case != self.verdict.claim for statement in found):
            raise InvalidInput("a statement is about another case")
        return found

    @property
    def overturning(self) -> Verdict | None:
        return next((later for later in self.later if later.outcome == "overturned"), None)

    @property
    def claim_fell(self) -> bool:
        """The claim that this verdict decides, or follows from."""
        return bool(
            self.overturning or self.record.overturned_on_board or self.verdict.outcome == "overturned"
        )

    @property
    def is_set_aside(self) -> bool:
        """It found against the API, and that finding has fallen."""
        return self.claim_fell and self.verdict.outcome in ("demonstrated", "upheld")

    @property
    def contest_until(self) -> int | None:
        return self.record.contest_until or self.verdict.contest_until

    @property
    def is_open(self) -> bool:
        return not self.claim_fell and (self.contest_until or 0) > self.record.as_of
