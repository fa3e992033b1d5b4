"""A trigger, as the gateway's store holds it."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Any, Literal

from dawn.verdict import MarksGrade

# pending: no draw yet. withheld: answered unmarked. refused: over quota, and never answered.
State = Literal["pending", "marked", "withheld", "refused", "erased"]
VOID = ("refused", "erased")  # these decide nothing about later inputs


@dataclass(frozen=True, slots=True)
class Draw:
    value: bytes
    position: int | None = None  # in the witness's pooled log
    receipt: bytes | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of a trigger."""

    state: State
    draw: Draw | None = None
    ranking: bytes | None = None  # of a marked answer's classes, as little-endian uint16

    def columns(self) -> dict[str, Any]:
        value, position, receipt = astuple(self.draw) if self.draw else (None, None, None)
        return {
            "state": self.state,
            "seed": value,
            "position": position,
            "receipt": receipt,
            "ranking": self.ranking,
        }


@dataclass(frozen=True, slots=True)
class Trigger:
    number: int  # in its series
    model: bytes
    client: str  # in whose log its draw is
    grade: MarksGrade
    record: bytes
    input: bytes
    outcome: Outcome

    @classmethod
    def of(cls, row: Mapping[Any, Any]) -> "Trigger":
        draw = Draw(row["seed"], row["position"], row["receipt"]) if row["seed"] else None
        outcome = Outcome(row["state"], draw, row["ranking"])
        return cls(
            row["number"], row["model"], row["client"], row["grade"], row["record"], row["input"], outcome
        )

    def columns(self) -> dict[str, Any]:
        names = ("number", "model", "client", "grade", "record", "input")
        return {name: getattr(self, name) for name in names} | self.outcome.columns()
