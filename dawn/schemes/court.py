"""What the rules may ask of the world. They touch no socket, file or database themselves."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from dawn import charges
from dawn.commitments import ModelCard
from dawn.errors import Unavailable
from dawn.inference.suspect import Suspect
from dawn.inputs.kind import Tokenize
from dawn.inputs.spec import InputSpec
from dawn.messages import Address, Hex16, Hex32, Message
from dawn.outputs.answers import Answers
from dawn.outputs.kind import OutputSpec
from dawn.verdict import Entry

Classifier = Callable[[np.ndarray], np.ndarray]
SelfAttested = Literal["refused", "screened", "unscreened"]

LOGGED = np.dtype([("client", "V16"), ("commitment", "V32"), ("draw", "V16")])
POOLED = b""  # the name of a model's pooled log
TABLE_LOG = b"dawntint"  # how the name of a log begins whose one draw is a table, and no mark
ROOT_LOG = TABLE_LOG + b"root" + bytes(4)  # its draw enters the root of all of a model's tables
FIRST_TABLE_LOG = TABLE_LOG + bytes(8)  # its draw was the shared table itself, before format 4
SELF_ATTESTED = b"self"  # the name under which self-attested hearings are counted


class Terms(Message):
    """What the judge, and not the party, says about a case."""

    party: Address
    model: Hex32
    case: Hex16 = "0" * 32
    threshold: float = charges.THRESHOLD
    self_attested: SelfAttested = "refused"
    paper_rule: bool = False
    control: bool = False  # in a contest: the party has proved that it runs the API
    retest: bool = False


@dataclass(frozen=True)
class Loaded:
    """A stranger's model, run somewhere else."""

    scores: Classifier
    hidden: Classifier
    tokenize: Tokenize | None = None


@dataclass(frozen=True)
class Asked:
    """What came of one input."""

    at: float
    answer: Answers | None
    cause: str = ""  # why there is no answer


class Clerk(Protocol):
    """What lies outside the sandbox. Entries and logs are those of the party and model that `Terms` names."""

    def model_entry(self) -> Entry | None: ...

    def design_entry(self, commitment: bytes) -> Entry | None:
        """Of a self-drawn tint, which the board holds as it holds a model."""

    def watermarks_entry(self, root: bytes) -> Entry | None: ...

    def watermarks_total(self) -> int: ...

    def draws(self) -> tuple[np.ndarray, Entry | None]:
        """The pooled log as LOGGED records, and the witness's checkpoint of it on the board."""

    def draw_times(self) -> np.ndarray:
        """When each of those draws was made."""

    def draws_of(self, model: bytes) -> tuple[np.ndarray, np.ndarray]:
        """The pooled log of any model of the same party, and when each draw was made."""

    def first_mark_at(self) -> float | None:
        """When the witness first drew a mark for any model of the party, whose gateway may still serve it."""

    def count_hearing(self, logs: Sequence[bytes]) -> np.ndarray:
        """Count this hearing. For each log: its number, and how often it has now been heard."""

    def dial(self, suspect: Suspect, expected: OutputSpec, sent: InputSpec | None) -> None:
        """Name the case's one suspect. Without `sent`, rows travel as plain tensors or pixels."""

    def ask(self, row: np.ndarray) -> Answers:
        """One input in a request of its own, with retries. Raises Unavailable if it is not answered."""

    def ask_several(self, rows: Sequence[np.ndarray]) -> list[Asked]:
        """As `ask` for each in turn, though their requests may overlap. It begins none after one has failed.

        So the list covers a prefix of the rows: every one that was sent, and at least the first.
        """

    def keep_answers(self, sealed: bytes) -> None:
        """For the claimant to fetch, once there is a verdict."""

    def shadow_files(self) -> list[bytes]:
        """The operator's independent models."""

    def reference(self, spec: InputSpec) -> np.ndarray:
        """The operator's own inputs of this kind; maybe none."""


class Court(Clerk, Protocol):
    def now(self) -> float: ...

    def secret(self) -> int:
        """Fresh randomness that no party can foresee."""

    def load(self, file: bytes, card: ModelCard) -> Loaded: ...

    def hold_suspect(self, file: bytes) -> None:
        """The suspect is this file, which `dial` then opens and `ask` runs."""

    def shadows(self, card: ModelCard) -> list[Classifier]:
        """Those of the operator's models that take this input and have as many classes."""


def in_turn(ask: Callable[[np.ndarray], Answers], rows: Sequence[np.ndarray]) -> list[Asked]:
    """`ask_several`, for a suspect that gains nothing from overlapping requests."""
    asked = []
    for row in rows:
        at = time.time()
        try:
            asked.append(Asked(at, ask(row)))
        except Unavailable as error:
            return [*asked, Asked(at, None, str(error))]
    return asked


def are_tables(draws: np.ndarray) -> np.ndarray:
    """Of LOGGED records. A log's name is chosen before its draws, so this takes nothing from a bound."""
    return np.array([name.startswith(TABLE_LOG) for name in draws["client"].tolist()], bool)


def first_mark_at(court: Court, said: float | None) -> float | None:
    """By the witness's logs, since the marks may all have been erased, or by what the accused has `said`."""
    return min((when for when in (court.first_mark_at(), said) if when is not None), default=None)


def has_made_marks(court: Court, said: float | None) -> bool:
    return first_mark_at(court, said) is not None
