"""All that a tint needs to know of a kind of output. `kinds.py` holds one of these for each kind.

The defaults suit answers that are rows of numbers without labels.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Protocol

import numpy as np

from dawn.bundles import Arrays
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.graphs import Graph, Value
from dawn.inputs.kind import InputKind
from dawn.schemes.tint import networks
from dawn.schemes.tint.design import Design, TintTerms
from dawn.schemes.tint.looks import Views
from dawn.schemes.tint.options import TintOptions

Copy = Callable[[np.ndarray], np.ndarray]  # from flat rows to answers, in the form in which they are compared
Thieves = dict[
    tuple[str, bool], Callable[[], Copy]
]  # by their name, and whether they learn from labels alone
Practice = Callable[[TintTerms], np.ndarray]  # some rows' answers under these terms, for each practice table
PRACTICE_ROWS = 2000


class Cost(Protocol):
    """A dataclass that says what a tint costs honest clients."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def rows(self) -> int:
        """On which it was measured."""

    def measures(self) -> dict[str, float]:
        """The figures that an owner can set a limit on. Each is 0 if nothing is lost."""

    def report(self, labels: list[str]) -> list[str]:
        """Lines for a terminal."""


@dataclass(frozen=True)
class Lesson:
    """What references learn the untinted model from, and the probes on which they are then asked."""

    kind: InputKind
    settings: Arrays  # of the features
    rows: np.ndarray
    features: np.ndarray
    answers: np.ndarray  # in the form in which they are compared
    probes: np.ndarray
    probe_features: np.ndarray
    truth: np.ndarray | None = None  # for each row, as `cost` takes it
    may_change_labels: bool = False


class OutputTint(ABC):
    views: Views

    # Serving. It is written once, as ONNX nodes, which the gateway, the judge and an exported model all run.

    @abstractmethod
    def answer_features(self, graph: Graph, scores: str, form: str) -> str:
        """What the model's answer already says of an input, which φ then leaves out."""

    @abstractmethod
    def shift(
        self, graph: Graph, scores: str, features: str, weights: Value, terms: TintTerms, width: int
    ) -> str:
        """The change to each answer, from φ and `weights`, which is the table times the strength."""

    @abstractmethod
    def shifted(self, graph: Graph, scores: str, shift: str, form: str, floor: float) -> str:
        """The served answers, in the form of `scores`."""

    # Designing

    def check(self, card: ModelCard, options: TintOptions) -> None:
        """Raises InvalidInput if an option cannot be applied."""
        if options.may_change_labels or options.thresholds:
            raise InvalidInput("this model's answers have no labels or thresholds to keep")

    def ranges(self, answers: np.ndarray) -> list[tuple[float, float]] | None:
        """The least and the most of each output, if the tint is to keep within them."""
        return None

    def answer_columns(self, width: int) -> int:
        """How many `answer_features` there are."""
        return width

    def may_read_answer(self, card: ModelCard) -> bool:
        return True

    @abstractmethod
    def dimensions(self, width: int) -> int:
        """Of φ, by default."""

    def references(
        self, lesson: Lesson, terms: TintTerms, random: np.random.Generator
    ) -> tuple[np.ndarray, TintTerms]:
        """Each reference's answers to the probes, and the terms with whatever that has settled."""
        return np.array([networks.linear(lesson.features, lesson.answers)(lesson.probe_features)]), terms

    @abstractmethod
    def with_strength(
        self, terms: TintTerms, options: TintOptions, lesson: Lesson, practice: Practice
    ) -> TintTerms:
        """`practice` tints the lesson's first PRACTICE_ROWS."""

    # Hearing, and telling the owner

    def known(self, design: Design, victim: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The untinted model's and the references' answers to the probes, as a hearing uses them."""
        return victim, design.references.astype(float)

    @abstractmethod
    def cost(self, plain: np.ndarray, served: np.ndarray, truth: np.ndarray | None, terms: TintTerms) -> Cost:
        """From answers in the form in which they are compared."""

    def thieves(
        self, kind: InputKind, rows: np.ndarray, served: np.ndarray, random: np.random.Generator
    ) -> Thieves:
        """The copies that a rehearsal trains."""
        return {("a linear map", False): partial(networks.linear, rows, served)}

    def agreement(self, copied: np.ndarray, victim: np.ndarray) -> float:
        """How near a copy is, where 1 is exact."""
        return float(np.corrcoef(copied.ravel(), victim.ravel())[0, 1])

    def quality(self, answers: np.ndarray, victim: np.ndarray) -> dict[str, float]:
        """What these answers are worth, if the model's own are true: `accuracy` and `auc`, if they apply."""
        return {}


def then(train: Callable[[], Copy], convert: Copy) -> Callable[[], Copy]:
    """A thief whose copy's answers go through `convert`."""

    def trained() -> Copy:
        copy = train()
        return lambda rows: convert(copy(rows))

    return trained
