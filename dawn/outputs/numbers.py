"""Answers that are a few numbers with a meaning of their own: a regression's, tags, or a ranker's score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from dawn.errors import InvalidInput, one_line
from dawn.outputs.answers import Answers, finite
from dawn.outputs.kind import AGREEMENT, OutputSpec, digest_of_others
from dawn.outputs.vectors import Vectors

LEAST_CHANCE = 1e-7  # that float32 still tells from 1


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(float)))


def log_odds(chances: np.ndarray) -> np.ndarray:
    inside = np.clip(chances.astype(float), LEAST_CHANCE, 1 - LEAST_CHANCE)
    return np.log(inside / (1 - inside))


@dataclass(frozen=True)
class Numbers(Vectors):
    """A regression's outputs. A suspect's may be in other units, so they are kept as they came."""

    labels: Sequence[str] = ()  # of the outputs, if they have names
    form: str | None = None  # which of the `forms` the model gives
    is_flat: bool = False  # one output is written with the shape [n], and not [n, 1]

    forms: ClassVar[tuple[str, ...]] = ("numbers",)
    usual_names = ("variable", "predict", "prediction", "predictions", "probabilities", "logits", "scores")
    least_width, are_numbers, activation = 1, True, "none"

    @classmethod
    def of(cls, spec: OutputSpec) -> Self:
        return cls(spec.width, labels=spec.names or (), form=spec.form)

    @property
    def titles(self) -> list[str]:
        return list(self.labels or map(str, range(self.width or 0)))

    def form_of(self, scores: np.ndarray) -> str:
        return self.form or self.forms[0]

    def spread(self, rows: np.ndarray) -> float:
        return float(np.sqrt(rows.astype(float).var(axis=0).sum()))

    def agree(self, ours: np.ndarray, theirs: np.ndarray, scored: bool) -> bool:
        allowed = AGREEMENT * ours.std(axis=0) + 1e-4 * np.abs(ours).max(axis=0)
        return bool((np.abs(ours - theirs) <= allowed).all())

    def read(self, values: Any, count: int) -> Answers:
        given = finite(values)
        if given.shape[:1] != (count,) or given.size != count * (self.width or 1):
            wanted = "one number" if (self.width or 1) == 1 else f"{self.width} numbers"
            raise InvalidInput(f"an answer must be {wanted} for each input")
        return Answers([], given.reshape(count, -1), True, is_flat=given.ndim == 1)

    def read_pairs(self, rows: Sequence[dict[str, Any]]) -> Answers:
        if self.width == 1:
            answers = self.read([list(row.values()) for row in rows], len(rows))
            return replace(answers, output=next(iter(rows[0])))
        for names in (self.titles, [f"LABEL_{at}" for at in range(len(self.titles))]):
            if all(row.keys() >= set(names) for row in rows):
                answers = self.read([[row[name] for name in names] for row in rows], len(rows))
                is_picked = len(rows[0]) > len(names)
                return replace(answers, is_picked=is_picked, others=digest_of_others(rows[0], names))
        raise InvalidInput(f"an answer must have a number for each of {one_line(', '.join(self.titles))}")

    def read_named(self, outputs: dict[str, Any], wanted: str | None, count: int) -> Answers:
        """Each number may have an output of its own."""
        if wanted is None and self.labels and outputs.keys() >= set(self.labels):
            columns = [Numbers(1).read(outputs[name], count).scores for name in self.labels]
            others = digest_of_others(outputs, self.labels)
            return Answers([], np.hstack(columns), True, is_picked=len(outputs) > 1, others=others)
        readable = [name for name, values in outputs.items() if self.suitability(name, values)[0]]
        if (
            wanted is None
            and len(readable) > 1
            and set(map(str.lower, readable)).isdisjoint(self.usual_names)
        ):
            raise InvalidInput("several of the reply's fields could be the answer: name the `output`")
        return super().read_named(outputs, wanted, count)

    def write(self, values: np.ndarray) -> dict[str, np.ndarray]:
        return {self.output: values[:, 0] if self.is_flat else values}

    def activated(self, values: np.ndarray) -> np.ndarray:
        """After the `activation`, as the formats that name each score give them."""
        return values

    def best(self, row: np.ndarray, count: int) -> dict[str, float]:
        shown = self.activated(row).tolist()
        return {self.titles[at]: shown[at] for at in np.argsort(-row, kind="stable")[:count]}


@dataclass(frozen=True)
class Tags(Numbers):
    """An independent probability for each tag, or its logit. They are compared as logits."""

    forms = ("tag logits", "tag probabilities")
    activation = "sigmoid"

    @property
    def gives_probabilities(self) -> bool:
        return self.form == self.forms[1]

    def comparable(self, scores: np.ndarray, form: str) -> np.ndarray:
        return log_odds(scores) if form == self.forms[1] else scores.astype(float)

    def agree(self, ours: np.ndarray, theirs: np.ndarray, scored: bool) -> bool:
        is_same_form = (
            self.gives_probabilities
            or np.abs(ours.clip(-12, 12) - theirs.clip(-12, 12)).max() <= 10 * AGREEMENT
        )
        return bool(is_same_form and np.abs(self.activated(ours) - self.activated(theirs)).max() <= AGREEMENT)

    def activated(self, values: np.ndarray) -> np.ndarray:
        return values if self.gives_probabilities else sigmoid(values)


@dataclass(frozen=True)
class Relevance(Tags):
    """A reranker's score for a query and a document."""

    forms = ("relevance logits", "relevance probabilities")
