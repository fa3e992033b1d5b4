"""A finding in the making."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, fields

from dawn.errors import InvalidInput
from dawn.verdict import (
    Description,
    Dialled,
    Digests,
    Effect,
    Entry,
    Finding,
    Grade,
    LogResult,
    Outcome,
    PaperTest,
    Step,
)


@dataclass(slots=True)
class Facts:
    """The fields of a `Finding` that the rules fill in as they go."""

    grade: Grade
    scheme: str
    suspect: Dialled
    description: Description | None = None
    control: bool | None = None
    timeline: list[Entry] = field(default_factory=list)
    bits: float = 0.0
    queries: int = 0
    triggers_shown: int = 0
    answers_missing: int = 0
    logs_tested: int = 0
    logs: list[LogResult] = field(default_factory=list)
    named: list[str] | None = None
    curve: list[tuple[int, float]] = field(default_factory=list)
    paper: PaperTest | None = None
    effect: Effect | None = None
    digests: Digests | None = None
    tokens: int | None = None


class Draft:
    """The result of each step. One that raises InvalidInput has failed, and the rest stay skipped."""

    def __init__(self, steps: Mapping[str, str], facts: Facts) -> None:
        # Those read as findings, so a skipped step must not show its own.
        self._passed, self.facts = steps, facts
        self._steps = {name: Step(name=name, result="skipped", detail="Not checked.") for name in steps}

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        try:
            yield
        except InvalidInput as error:
            self.note(name, False, str(error))
            raise
        self.note(name, True)

    def note(self, name: str, passed: bool, detail: str | None = None) -> None:
        detail = detail or self._passed[name]
        self._steps[name] = Step(name=name, result="passed" if passed else "failed", detail=detail)

    def close(self, outcome: Outcome, reason: str) -> Finding:
        self.facts.timeline.sort(key=lambda entry: entry.order)
        facts = {fact.name: getattr(self.facts, fact.name) for fact in fields(self.facts)}
        return Finding(outcome=outcome, reason=reason, steps=list(self._steps.values()), **facts)
