"""What the gateway and the judge may ask of a scheme."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dawn import charges
from dawn.commitments import ModelCard
from dawn.filings import Claim, Exhibits, Opening
from dawn.inputs.kind import Tokenize
from dawn.outputs.labels import LabelMap
from dawn.schemes.court import Court, Terms
from dawn.schemes.draft import Draft
from dawn.schemes.replay import Replay, Tally
from dawn.schemes.transcript import Recording
from dawn.verdict import Entry, Grade, Outcome


class Protection(Protocol):
    def apply(self, client: str, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The values to answer this client with, in place of the model's."""


class Holder(Protocol):
    """What a gateway holds for the version that it serves."""

    @property
    def card(self) -> ModelCard: ...

    @property
    def tokenize(self) -> Tokenize | None: ...

    def foreign_answers(self) -> np.ndarray | None:
        """Some rows of values from the upstream or function that is served, unless the model's file is."""

    def kept(self, scheme: str) -> bytes | None:
        """The secret file that a scheme keeps beside the registration."""

    def draw(self, log: bytes, content: bytes) -> bytes:
        """The witness's one draw on this content, in a log of its own. Raises Unavailable."""

    def pseudonym(self, client: str) -> bytes: ...


class Site(Holder, Protocol):
    def marker(self) -> Protection | None:
        """Marks need the gateway's database and the witness at every answer, so the gateway wires them up."""


class Protects(Protocol):
    """The gateway's view of a scheme."""

    def protection(self, site: Site) -> Protection | None:
        """None if this version does not use the scheme."""


@dataclass(frozen=True)
class Case:
    """A filing whose model is on the board, and is the one shown."""

    opening: Opening
    exhibits: Exhibits
    card: ModelCard
    registered: Entry
    terms: Terms
    court: Court
    draft: Draft


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    reason: str
    recording: Recording | None = None  # of a demonstrated claim, for its contests


@dataclass(frozen=True)
class Words:
    """For a reader of a verdict."""

    titles: Mapping[str, str]  # of the scheme's steps
    demonstrated: str
    not_demonstrated: str
    tested: str  # what the judge sends, in the plural
    sent: str  # what those are
    everyone: str  # the log that is no client's
    naming: str  # on what a client is named
    meaning: Mapping[Grade, str]


class Scheme(Protects, Protocol):
    """The judge's view. A broken rule raises InvalidInput."""

    name: str
    number: int  # never reused: the choice of the j-th scheme is charged as a j-th attempt
    claim_type: type[Claim]
    steps: Mapping[str, str]  # its own, with what passing each means
    words: Words

    def hear(self, case: Case) -> Result: ...

    def may_blame_gateway(self, exhibits: Exhibits, recording: Recording) -> bool:
        """Whether an accused who registered later has anything to show."""

    def join(self, case: Case, replay: Replay) -> None:
        """In a contest of any scheme's verdict: add what the accused's gateway did under this one."""

    def tally(self, recording: Recording, replay: Replay, reading: LabelMap) -> Tally:
        """How much of this scheme's evidence the replay accounts for."""


def choice_charge(number: int, claim: Claim) -> float:
    """For the choice of this scheme, and of this description of the suspect."""
    return charges.for_attempt(number) + charges.for_description(claim.suspect)
