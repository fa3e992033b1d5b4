"""What kinds of output without labels share: each answer is one row of numbers, under one name."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput
from dawn.outputs.answers import Answers, finite
from dawn.outputs.kind import AGREEMENT, OutputKind


@dataclass(frozen=True)
class Vectors(OutputKind):
    output: str = "output"

    def normalised(self, rows: np.ndarray) -> np.ndarray:
        """The rows without what a server may change freely, such as their length."""
        return rows.astype(float)

    def form_of(self, scores: np.ndarray) -> str:
        return self.forms[0]

    def comparable(self, scores: np.ndarray, form: str) -> np.ndarray:
        return self.normalised(scores)

    def agree(self, ours: np.ndarray, theirs: np.ndarray, scored: bool) -> bool:
        return bool(
            np.linalg.norm(self.normalised(ours) - self.normalised(theirs), axis=1).max() <= AGREEMENT
        )

    def read(self, values: Any, count: int) -> Answers:
        vectors = finite(values)
        if vectors.ndim != 2 or len(vectors) != count or not 2 <= vectors.shape[1] <= limits.EMBEDDING_WIDTH:
            raise InvalidInput(
                f"an answer must be one vector of 2 to {limits.EMBEDDING_WIDTH} numbers for each input"
            )
        return Answers([], vectors, True)

    def suitability(self, name: str, values: Any) -> tuple[int, bool]:
        try:
            return self.read(values, len(values)).scores.shape[1], name.lower() in self.usual_names
        except (InvalidInput, TypeError):
            return 0, False

    def is_whole(self, answers: Answers) -> bool:
        return True

    @property
    def names(self) -> list[str]:
        return [self.output]

    def write(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return {self.output: values}
