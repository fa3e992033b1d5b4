"""What formats and the judge may ask of a kind of output. A model gives one row of values for each input."""

import pickle
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from dawn.errors import InvalidInput
from dawn.messages import Message
from dawn.outputs.answers import Answers

AGREEMENT = 0.02  # in probability, or between normalised vectors


class OutputSpec(Message):
    """A kind of output, by its name in `KINDS`. A card holds it, and a caller reads replies by it."""

    kind: str = "classes"
    width: int | None = None  # of a row, if known
    names: tuple[str, ...] | None = None  # of the numbers in a row, if they are named and are no classes
    form: str | None = None  # that the model gives, where its answers alone would not show it


def digest_of_others(fields: dict[str, Any], read: Collection[str]) -> str:
    """Of their names and values. A suspect could keep a mere checksum constant while they vary."""
    others = [(name, fields[name]) for name in sorted(fields) if name not in read]
    return sha256(pickle.dumps(others)).hexdigest()


class Ranked(NamedTuple):
    position: int
    label: str
    value: float


@dataclass(frozen=True)
class OutputKind(ABC):
    width: int | None = None
    forms: ClassVar[tuple[str, ...]]  # in which a model may give such answers; no two kinds share one
    usual_names: ClassVar[tuple[str, ...]] = ()  # of the tensor that holds them
    has_labels: ClassVar[bool] = False  # then a suspect's labels are matched, and it can take marks
    is_embedding: ClassVar[bool] = False  # then it is served on the routes for embeddings
    are_numbers: ClassVar[bool] = False  # each with a scale and an order of its own
    least_width: ClassVar[int] = 2
    activation: ClassVar[str] = "softmax"  # that `best` applies, by Hugging Face's name for it

    @classmethod
    def of(cls, spec: OutputSpec) -> Self:
        return cls(spec.width)

    # Comparing

    @abstractmethod
    def form_of(self, scores: np.ndarray) -> str:
        """Which of the `forms` these rows of a model have."""

    @abstractmethod
    def comparable(self, scores: np.ndarray, form: str) -> np.ndarray:
        """The rows in the one form in which a hearing compares answers."""

    @abstractmethod
    def agree(self, ours: np.ndarray, theirs: np.ndarray, scored: bool) -> bool:
        """Whether another server gives the model's answers, within AGREEMENT."""

    def spread(self, rows: np.ndarray) -> float:
        """The length against which a difference between two such rows is small or large."""
        return 1.0

    # Reading

    @abstractmethod
    def read(self, values: Any, count: int) -> Answers:
        """One output of a reply, for `count` rows."""

    @abstractmethod
    def suitability(self, name: str, values: Any) -> tuple[int, bool]:
        """Of several outputs, the most suitable is read."""

    def read_named(self, outputs: dict[str, Any], wanted: str | None, count: int) -> Answers:
        if wanted is not None and wanted not in outputs:
            raise InvalidInput(f"the reply has no output named {wanted}")
        if not outputs:
            raise InvalidInput("the reply has no outputs")
        name = wanted or max(outputs, key=lambda name: self.suitability(name, outputs[name]))
        usual = [other for other in outputs if other.lower() in self.usual_names]
        is_picked = len(outputs) > 1 and usual != [name]
        others = "" if wanted else digest_of_others(outputs, [name])
        return replace(self.read(outputs[name], count), output=name, is_picked=is_picked, others=others)

    def read_pairs(self, rows: Sequence[dict[str, Any]]) -> Answers:
        """A reply that names each score."""
        raise InvalidInput("the reply has named scores, and this model's answers have no names")

    def is_whole(self, answers: Answers) -> bool:
        return answers.scored and len(answers.names) == self.width

    # Writing

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """Of the outputs that a server shows."""

    @abstractmethod
    def write(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Those outputs. They come from `values` alone, so none can show what a scheme has changed."""

    def ranked(self, values: np.ndarray, count: int, name: str) -> list[list[Ranked]] | None:
        """The best entries of each row of the named output, if it has any to rank."""
        return None

    def best(self, row: np.ndarray, count: int) -> dict[str, float]:
        """For a format that gives a few labels with their probabilities."""
        raise InvalidInput("this model's output has no labels")
