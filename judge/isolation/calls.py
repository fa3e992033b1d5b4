"""What a worker and the clerk say to each other. Each call stands for one method of `Clerk`."""

from dataclasses import dataclass
from typing import Any

from dawn.inference.suspect import Suspect
from dawn.inputs.spec import InputSpec
from dawn.outputs.answers import Answers
from dawn.outputs.kind import OutputSpec
from dawn.schemes.court import Clerk, Terms
from dawn.verdict import Entry, Finding
from judge.isolation.channel import Array, Blob, Call


@dataclass(frozen=True)
class Confined:
    """The worker's first word."""


@dataclass(frozen=True)
class Brief:
    """One case. Its sealed filing follows, as bare bytes."""

    terms: Terms
    key: Blob  # opens that filing alone
    sealing_key: str
    transcript_context: Blob
    contested: tuple[Blob, Blob] | None  # a sealed transcript, and its key


@dataclass(frozen=True)
class Conclusion:
    finding: Finding
    sealed_transcript: Blob


@dataclass(frozen=True)
class ModelEntry(Call[Clerk, Entry | None]):
    def answer(self, provider: Clerk) -> Entry | None:
        return provider.model_entry()


@dataclass(frozen=True)
class DesignEntry(Call[Clerk, Entry | None]):
    commitment: Blob

    def answer(self, provider: Clerk) -> Entry | None:
        return provider.design_entry(self.commitment)


@dataclass(frozen=True)
class WatermarksEntry(Call[Clerk, Entry | None]):
    root: Blob

    def answer(self, provider: Clerk) -> Entry | None:
        return provider.watermarks_entry(self.root)


@dataclass(frozen=True)
class WatermarksTotal(Call[Clerk, int]):
    def answer(self, provider: Clerk) -> int:
        return provider.watermarks_total()


@dataclass(frozen=True)
class Draws(Call[Clerk, tuple[Blob, Entry | None]]):
    def answer(self, provider: Clerk) -> tuple[bytes, Entry | None]:
        log, checkpoint = provider.draws()
        return log.tobytes(), checkpoint


@dataclass(frozen=True)
class DrawTimes(Call[Clerk, Array]):
    def answer(self, provider: Clerk) -> Array:
        return provider.draw_times()


@dataclass(frozen=True)
class DrawsOf(Call[Clerk, tuple[Blob, Array]]):
    model: Blob

    def answer(self, provider: Clerk) -> tuple[bytes, Array]:
        log, times = provider.draws_of(self.model)
        return log.tobytes(), times


@dataclass(frozen=True)
class FirstMarkAt(Call[Clerk, float | None]):
    def answer(self, provider: Clerk) -> float | None:
        return provider.first_mark_at()


@dataclass(frozen=True)
class CountHearing(Call[Clerk, Array]):
    logs: list[str]  # in hexadecimal

    def answer(self, provider: Clerk) -> Array:
        return provider.count_hearing(list(map(bytes.fromhex, self.logs)))


@dataclass(frozen=True)
class Dial(Call[Clerk, None]):
    suspect: Suspect
    expected: OutputSpec
    sent: InputSpec | None = None

    def answer(self, provider: Clerk) -> None:
        provider.dial(self.suspect, self.expected, self.sent)


AnswerFields = tuple[list[str], Array, bool, str | None, bool, str | None]


def fields_of(answers: Answers) -> AnswerFields:
    return answers.names, answers.scores, answers.scored, answers.output, answers.is_picked, answers.others


@dataclass(frozen=True)
class Ask(Call[Clerk, AnswerFields]):
    row: Array

    def answer(self, provider: Clerk) -> AnswerFields:
        return fields_of(provider.ask(self.row))


Reply = tuple[float, AnswerFields | None, str]  # the fields of an `Asked`


@dataclass(frozen=True)
class AskSeveral(Call[Clerk, list[Reply]]):
    rows: list[Array]

    def answer(self, provider: Clerk) -> list[Reply]:
        return [
            (asked.at, fields_of(asked.answer) if asked.answer else None, asked.cause)
            for asked in provider.ask_several(self.rows)
        ]


@dataclass(frozen=True)
class KeepAnswers(Call[Clerk, None]):
    sealed: Blob

    def answer(self, provider: Clerk) -> None:
        provider.keep_answers(self.sealed)


@dataclass(frozen=True)
class ShadowFiles(Call[Clerk, list[Blob]]):
    def answer(self, provider: Clerk) -> list[bytes]:
        return provider.shadow_files()


@dataclass(frozen=True)
class Reference(Call[Clerk, Array]):
    spec: InputSpec

    def answer(self, provider: Clerk) -> Array:
        return provider.reference(self.spec)


TO_CLERK: list[type[Call[Clerk, Any]]] = [
    ModelEntry,
    DesignEntry,
    WatermarksEntry,
    WatermarksTotal,
    Draws,
    DrawTimes,
    DrawsOf,
    FirstMarkAt,
    CountHearing,
    Dial,
    Ask,
    AskSeveral,
    KeepAnswers,
    ShadowFiles,
    Reference,
]
