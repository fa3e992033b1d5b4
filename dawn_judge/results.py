"""What the Python API returns."""

from dataclasses import dataclass, field
from pathlib import Path

from dawn.verdict import Entry, Outcome, Verdict
from judge.pages.record import File
from victim_api.owner_scheme import Naming, Report
from victim_api.registry import Registration
from victim_api.tint.rehearsal import Rehearsal


@dataclass(frozen=True)
class Protected:
    """A version that is served from now on.

    Attributes:
        name: The model's.
        version: It counts from 1.
        commitment: The hash that stands for it on the board.
        block: Where that is on the board, or None if the home has none.
        report: The scheme's: `measures()` gives the costs, `facts()` all figures, and `lines()` a summary.
        rehearsal: The one that was asked for, if it could be run.
        why_not_rehearsed: If it could not.
    """

    name: str
    version: int
    commitment: str
    block: int | None
    report: Report
    rehearsal: Rehearsal | None = None
    why_not_rehearsed: str | None = None

    @classmethod
    def of(cls, version: Registration, entry: Entry | None, report: Report) -> "Protected":
        return cls(
            version.name, version.version, version.commitment.hex(), entry.block if entry else None, report
        )


@dataclass(frozen=True)
class Decision:
    """A verdict, with what is known of it beyond the signed part.

    Attributes:
        record: The signed verdict, and the contests, retests and statements that followed it.
        file: Where the signed verdict is kept. A page to read or print lies beside it.
        page: The link to the case's page at the judge.
        anchored: Whether the judge has recorded it on the board.
        naming: Whom the verdict's pseudonyms stand for.
        version: Of the model, in a claim that has just been filed.
        lost: Draws of marks that the gateway's database lacks, and that counted against the claim.
        others: The other cases that the same claim filed, for other versions or schemes.
    """

    record: File
    file: Path
    page: str | None = None
    anchored: bool = False
    naming: Naming = field(default_factory=Naming)
    version: int | None = None
    lost: int = 0
    others: tuple["Decision", ...] = ()

    @property
    def verdict(self) -> Verdict:
        """What the judge signed, such as the `case`, its `bits` and its `reason`."""
        return self.record.verdict

    @property
    def outcome(self) -> Outcome:
        """The verdict's own, or `overturned` if a contest has since set it aside."""
        return "overturned" if self.record.is_set_aside else self.verdict.outcome

    @property
    def clients(self) -> list[str]:
        """The names of the clients whom the evidence singles out."""
        return [] if self.record.is_set_aside else self.naming.named


@dataclass(frozen=True)
class Verified:
    """A verdict that is genuine, and of which nothing checked says that it has fallen.

    Attributes:
        record: The signed verdict, and what is known to have followed it.
        caveat: Of a saved page, it says that the text around the signed part was not checked.
        summary: What the check found, in a sentence or two.
    """

    record: File
    caveat: str
    summary: str

    @property
    def verdict(self) -> Verdict:
        """What the judge signed."""
        return self.record.verdict

    @property
    def outcome(self) -> Outcome:
        """Such as `demonstrated`. See also `verdict.has_old_rules`."""
        return self.verdict.outcome
