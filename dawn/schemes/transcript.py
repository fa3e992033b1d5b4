"""The queries and answers of a hearing, on which a contest is judged."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from pydantic import ConfigDict, Field, field_validator

from dawn import bundles, inputs, limits, outputs
from dawn.commitments import ModelCard
from dawn.filings import FIRST_SCHEME, Claim
from dawn.inference import echo
from dawn.inference.suspect import Suspect
from dawn.inputs.kind import InputKind
from dawn.inputs.spec import InputSpec
from dawn.messages import Tolerant
from dawn.outputs.answers import FLOOR, Answers, log_probabilities
from dawn.outputs.kind import OutputSpec
from dawn.symmetry.seeds import Seed
from dawn.verdict import Entry, Grade

KEPT_SCORES = 8
VECTORS = "vectors"  # the array of a recording whose answers have no labels
_POWERS = 10.0 ** np.arange(9)


@dataclass(frozen=True, slots=True)
class Heard:
    """One answer: its best labels, best first, and their probabilities if it showed scores."""

    names: tuple[str, ...]
    probabilities: tuple[float, ...] | None = None
    candidates: tuple[float, ...] = ()  # for a trigger: the probability in each slot of its record
    shown: int | None = None  # how many classes had a score above 0
    decimals: int | None = None  # to which the probabilities were rounded
    asked_at: float = 0.0

    @classmethod
    def of(cls, answer: Answers, asked_at: float, candidates: Sequence[str | None] = ()) -> "Heard":
        if not answer.names:  # a vector, which its scheme keeps
            return cls((), asked_at=asked_at)
        logs, order = log_probabilities(answer.scores)[0], np.argsort(-answer.scores[0], kind="stable")
        chances, shown = np.where(logs > FLOOR, np.exp(logs), 0), max(1, int((logs > FLOOR).sum()))
        best = order[: min(shown, KEPT_SCORES)]
        names = tuple(sys.intern(answer.names[column]) for column in best)
        is_too_small = chances[best[0]] == 0 < answer.scores[0, best[0]]  # only the order can be read
        if not answer.scored or chances[best[0]] == shown == 1 or is_too_small:
            return cls(names, asked_at=asked_at)
        given = dict(zip(answer.names, chances.tolist(), strict=True)) if candidates else {}
        slots = tuple(given.get(name or "", 0.0) for name in candidates)
        return cls(names, tuple(chances[best].tolist()), slots, shown, decimals_of(chances), asked_at)


def decimals_of(probabilities: np.ndarray) -> int | None:
    """The fewest decimals that hold them all, but for float32's own rounding."""
    scaled = _POWERS[:, None] * probabilities
    whole = (np.abs(scaled - np.rint(scaled)) <= 2e-7 * scaled).all(axis=1)
    return int(whole.argmax()) if whole.any() else None


class _Dialled(Suspect):
    model_config = ConfigDict(extra="ignore")  # a stored transcript may hold `batch`

    @field_validator("url")
    @classmethod
    def _direct(cls, url: str) -> str:
        return url  # rules 1 admitted paths that a claim may no longer have


class Transcript(Tolerant):
    """Each scheme adds fields of its own."""

    version: Literal[1, 2] = 2
    scheme: str = FIRST_SCHEME
    grade: Grade
    claimant: Entry  # of the claimant's model
    input: InputSpec
    output: OutputSpec = OutputSpec()
    suspect: _Dialled
    seed: Seed | None = Field(default=None, repr=False)  # the claimant's
    answers: list[Heard] = []  # one for each of the recording's rows
    labels: dict[str, int] = {}  # the suspect's labels, as the claimant's classes
    is_output_picked: bool = False  # as `Answers.is_picked`
    ended: float = 0.0

    @property
    def is_reading_in_doubt(self) -> bool:
        """Whether the recorded answers could be something else than what the API's model gave."""
        return self.is_output_picked or any((self.suspect.output, self.suspect.request, self.suspect.scores))

    @staticmethod
    def of(claim: Claim, card: ModelCard, registered: Entry) -> dict[str, Any]:
        """Those fields, without the credential."""
        suspect = claim.suspect.model_dump(exclude={"auth"})
        return {
            "grade": claim.grade,
            "claimant": registered,
            "input": card.input,
            "output": card.answers,
            "suspect": suspect,
            "seed": claim.seed,
        }

    def as_recorded(self, answers: np.ndarray, width: int) -> np.ndarray:
        """Answers without labels, as the hearing kept them: cut or padded to this width, and normalised."""
        kind = outputs.of(self.output)
        padded = np.pad(answers[:, :width], [(0, 0), (0, max(0, width - answers.shape[1]))])
        return kind.comparable(padded, kind.forms[0])

    def as_received(self, row: np.ndarray, card: ModelCard) -> np.ndarray:
        """A recorded input, as a server of the model with this card would have decoded it."""
        wanted, sent, own = self.suspect.preparation, inputs.of(self.input), card.input_kind
        prepared = sent.prepared(row[None], wanted)
        if sent.is_tensor and own.is_tensor and not (sent.names or self.suspect.columns):
            return own.received(prepared, wanted)[0]
        # The claimant chose its own kind, and a text may be, say, an image in base64.
        named = inputs.of(spec) if (spec := self.suspect.sent(self.input)) else None
        return echo.decoded(self.suspect, named, prepared, own, card.output_kind)[0]


T = TypeVar("T", bound=Transcript)


@dataclass(frozen=True)
class Recording:
    document: bytes  # a scheme's transcript
    rows: np.ndarray  # one for each answer, as it went out
    model: bytes  # the claimant's, so that the accused's seed can be tested on it
    more: bundles.Arrays

    def read(self, kind: type[T]) -> T:
        return kind.parse(self.document, "the hearing's transcript")


def pack(recording: Recording) -> bytes:
    return bundles.join(recording.document, rows=recording.rows, model=recording.model, **recording.more)


def unpack(data: bytes) -> Recording:
    document, arrays = bundles.split(data, "the hearing's transcript")
    return Recording(document, arrays.pop("rows"), arrays.pop("model").tobytes(), arrays)


def capacity(kind: InputKind) -> int:
    """How many inputs of this kind, with their answers, a transcript of a hearing on marks has room for."""
    return min(limits.RECORDED_ANSWERS, limits.TRANSCRIPT_BYTES // kind.row_bytes)
