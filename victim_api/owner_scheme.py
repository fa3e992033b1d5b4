"""What an owner's commands may ask of a scheme. `dawn.schemes.scheme` has the other sides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from dawn.errors import InvalidInput, NotFound
from dawn.filings import Claim, Exhibits, Opening
from dawn.inference.suspect import Suspect
from dawn.messages import Message
from dawn.service.database import Database
from dawn.service.home import Home
from dawn.verdict import Grade, Verdict
from victim_api.intake.models import Prepared
from victim_api.intake.training_sample import TrainingSample
from victim_api.judge_client import JudgeClient
from victim_api.registry import Registration
from victim_api.witness import Witness


@dataclass(frozen=True)
class Preparation:
    """A version that is about to be published. A scheme keeps what it needs with `version.keep`."""

    home: Home
    version: Registration
    prepared: Prepared
    sample: TrainingSample
    options: Any  # the scheme's own
    renew: bool  # it must share no secret with the versions before
    witness: Callable[[], Witness | None]  # puts the version on the board first; None if there is no judge
    random: np.random.Generator
    progress: Callable[[str], None]


class Report(Protocol):
    """What a scheme has to say of a version that it has prepared."""

    def measures(self) -> dict[str, float]:
        """Its costs to clients, by name. Each is 0 if nothing is lost."""

    def facts(self) -> dict[str, Any]:
        """For programs."""

    def lines(self) -> list[str]:
        """For people."""


@dataclass(frozen=True)
class Scope:
    """Which clients a claim tests. By default: each of them, and all together."""

    clients: Sequence[str] = ()
    pooled: bool = False
    part: tuple[int, int] = (1, 1)  # of a sweep that is too large for one case

    def __post_init__(self) -> None:
        if not 1 <= self.part[0] <= self.part[1]:
            raise InvalidInput("--part takes a number and how many parts there are, such as 2/5")
        if bool(self.clients) + self.pooled + (self.part != (1, 1)) > 1:
            raise InvalidInput("give at most one of --client, --pooled and --part")


@dataclass(frozen=True)
class Party:
    """An owner who has joined a judge."""

    home: Home
    database: Database
    judge: JudgeClient


@dataclass(frozen=True)
class Accusation:
    suspect: Suspect
    scope: Scope = Scope()
    grade: Grade | None = None  # by default the best that the owner has
    may_send_sample: bool = False
    file: bytes | None = None  # of a suspect that is a model's file


@dataclass(frozen=True)
class ReadyClaim:
    document: Claim
    exhibits: Exhibits
    lost: int = 0  # draws that the witness holds and the gateway's database lacks
    note: Message | None = None  # kept in the home under the case's id, for `naming`


class NothingToOpen(NotFound):
    """A version uses the scheme, but has nothing that this claim could show."""


@dataclass(frozen=True)
class Naming:
    """Whom a verdict's pseudonyms stand for, which only the claimant can tell."""

    names: dict[str, str] = field(default_factory=dict)  # by pseudonym
    named: list[str] = field(default_factory=list)  # the clients whom the evidence singles out
    shared: dict[str, dict[str, int]] = field(default_factory=dict)  # those whom it does not, and with whom


class OwnerScheme(ABC):
    name: str  # that of the same scheme in `dawn.schemes.registry`

    @abstractmethod
    def prepare(self, preparation: Preparation) -> Report:
        """Everything that can fail happens here, before the version becomes visible."""

    def carry_over(self, home: Home, version: Registration, prepared: Prepared) -> bool:
        """If the model uses this scheme, protect a version that has no sample, and return True."""
        return False

    def can_serve(self, home: Home, version: Registration) -> bool:
        """False if the model uses this scheme, and this version lacks it."""
        return True

    def first_version(self, version: Registration) -> int | None:
        """The one for which this version's table was drawn. None if it has no table of this scheme."""
        return None

    def commitments(self, version: Registration) -> list[bytes]:
        """Any that must go on the board with the version's own."""
        return []

    def claimed_version(self, version: Registration, accusation: Accusation) -> Registration | None:
        """The version whose commitment a claim about this one opens, if any. Raises if none may be filed."""
        return version

    def is_served(self, claimed: Registration, current: Registration) -> bool:
        """Whether a reseller of the current version shows what a claim with that one tests.

        A version that inherits a table has drifted from the references, and so may show too little.
        """
        return current.version == claimed.version

    def can_name(self, party: Party, version: Registration, scope: Scope) -> bool:
        """Whether a claim could tell the scope's clients apart."""
        return False

    @abstractmethod
    def claim(self, party: Party, version: Registration, accusation: Accusation) -> ReadyClaim | None:
        """None if the version does not use the scheme."""

    def add_to_contest(
        self, party: Party, model: Registration, served: int | None, opening: Opening, shown: Exhibits
    ) -> tuple[Opening, Exhibits]:
        """Show what the accused's gateway did under this scheme, in the version `served` if it is named."""
        return opening, shown

    def naming(self, party: Party, version: Registration, verdict: Verdict) -> Naming:
        return Naming()
