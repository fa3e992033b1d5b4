"""Where a party's state lives."""

from dataclasses import dataclass
from pathlib import Path

from dawn.errors import InvalidInput


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def account(self) -> Path:
        return self.path / "account.json"

    @property
    def chain(self) -> Path:
        return self.path / "chain.json"

    @property
    def chain_state(self) -> Path:
        return self.path / "chain" / "state.json"

    @property
    def judge(self) -> Path:
        """The pinned identity of the judge that this party uses."""
        return self.path / "judge.json"

    @property
    def court(self) -> Path:
        """The keys and database of the judge that this party runs."""
        return self.path / "judge"

    @property
    def models(self) -> Path:
        return self.path / "models"

    @property
    def triggers(self) -> Path:
        return self.path / "gateway.db"

    @property
    def operator_key(self) -> Path:
        return self.path / "operator.key"

    @property
    def verdicts(self) -> Path:
        return self.path / "verdicts"

    @property
    def notices(self) -> Path:
        """Of verdicts against this party's API."""
        return self.path / "notices"

    @property
    def proofs(self) -> Path:
        """Of control of this party's API, one for each case that it contests."""
        return self.path / "proofs"

    @property
    def filings(self) -> Path:
        """What this party knew when it filed each claim."""
        return self.path / "filings"

    @property
    def cases(self) -> Path:
        """A note of each case that this party filed."""
        return self.path / "cases"

    @property
    def restoring(self) -> Path:
        """Exists from the first write of a restore until its last."""
        return self.path / "restoring"

    def require_whole(self) -> None:
        if self.restoring.exists():
            raise InvalidInput(f"a restore into {self.path} was stopped: run the same `dawn restore` again")
