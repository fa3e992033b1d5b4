"""The queries and answers of a hearing, on which a contest is judged."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dawn import bundles
from dawn.inference.suspect import Suspect
from dawn.inference.tensors import InputSpec
from dawn.messages import Message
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


def pack(transcript: Transcript, rows: np.ndarray) -> bytes:
    return bundles.pack(transcript, rows=rows)


def unpack(data: bytes) -> tuple[Transcript, np.ndarray]:
    transcript, arrays = bundles.unpack(data, Transcript, "the hearing's transcript")
    return transcript, arrays["rows"]
