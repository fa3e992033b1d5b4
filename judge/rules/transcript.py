"""The queries and answers of a hearing, on which a contest is judged."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from dawn import bundles
from dawn.inference.suspect import Suspect
from dawn.inference.tensors import InputSpec
from dawn.messages import Message
from dawn.symmetry.seeds import Seed
from dawn.verdict import Entry, Grade

KEPT_SCORES = 8


@dataclass(frozen=True, slots=True)
class Heard:
    """One answer: its best labels, best first, and their probabilities if it showed scores."""

    names: tuple[str, ...]
    probabilities: tuple[float, ...] | None


class Transcript(Message):
    version: Literal[1] = 1
    grade: Grade
    claimant: Entry  # of the claimant's model
    input: InputSpec
    suspect: Suspect
    answers: list[Heard]
    seed: Seed | None = Field(default=None, repr=False)  # the claimant's


def pack(transcript: Transcript, rows: np.ndarray, model: bytes) -> bytes:
    """The claimant's model is kept too, so that the accused's seed can be tested on it."""
    return bundles.pack(transcript, rows=rows, model=model)


def unpack(data: bytes) -> tuple[Transcript, np.ndarray, bytes]:
    transcript, arrays = bundles.unpack(data, Transcript, "the hearing's transcript")
    return transcript, arrays["rows"], arrays["model"].tobytes()
