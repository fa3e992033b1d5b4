"""What the gateway and the judge may ask of a scheme."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dawn import charges
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.filings import Claim, Exhibits, Opening
from dawn.inference.suspect import Suspect
from dawn.inputs.kind import Tokenize
from dawn.outputs.labels import LabelMap
from dawn.schemes import comparison
from dawn.schemes.court import Court, Terms
from dawn.schemes.draft import Draft
from dawn.schemes.evidence import Evidence, Recounted
from dawn.schemes.replay import Explanation, Replay
from dawn.schemes.transcript import Recording
from dawn.verdict import Entry, Grade, Outcome, Retest, Verdict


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

    def client_number(self, client: str) -> bytes:
        """Secret bytes that choose the client's own table. Every replica gives the same, with no store."""


class GatewayContext(Holder, Protocol):
    def marker(self) -> Protection | None:
        """Marks need the gateway's database and the witness at every answer, so the gateway wires them up."""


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
    not_proved: Sequence[str] = ()  # by a demonstrated claim, beside what none proves
    no_contest: str = ""  # why a judge cannot decide a contest, if it cannot


class Scheme(ABC):
    """A broken rule raises InvalidInput."""

    name: str
    number: int  # never reused: the choice of the j-th scheme is charged as a j-th attempt
    claim_type: type[Claim]
    steps: Mapping[str, str]  # its own, with what passing each means
    words: Words

    def protection(self, site: GatewayContext) -> Protection | None:
        """What the gateway does to a model's scores. None if this version does not use the scheme."""
        return None

    @abstractmethod
    def hear(self, case: Case) -> Result: ...

    def may_blame_gateway(self, case: Case, recording: Recording) -> bool:
        """Whether an accused who registered later has anything to show."""
        return False

    def join(self, case: Case, replay: Replay) -> None:  # noqa: B027
        """In a contest of any scheme's verdict: add what the accused's gateway did under this one."""

    def explain(self, recording: Recording, replay: Replay, readings: Sequence[LabelMap]) -> Explanation:
        """What the replay accounts for, under the best of the ways in which a server names its classes."""
        return Explanation.undecidable(self.words.no_contest)

    def retest(self, suspect: Suspect, recording: Recording, court: Court) -> tuple[Retest, int, str]:
        """Ask the API again: what that found, how many inputs were sent, and why any went unanswered."""
        return comparison.ask_again(suspect, recording, court)

    def recount(self, verdict: Verdict, evidence: Evidence) -> list[Recounted]:
        """Each table that the verdict lists, after the charge that it lists."""
        raise InvalidInput(f"a verdict on {self.name} cannot be recounted")


def choice_charge(number: int, claim: Claim) -> float:
    """For the choice of this scheme, and of this description of the suspect."""
    return charges.for_attempt(number) + description_charge(claim)


def description_charge(claim: Claim) -> float:
    kind = ModelCard.parse(claim.card, "the model's card").input_kind if claim.suspect.columns else None
    return charges.for_description(claim.suspect, len(kind.names) or kind.size if kind else 0)
