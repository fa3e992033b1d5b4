"""How an embedding is tinted, and copied in a rehearsal."""

from functools import partial

import numpy as np

from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.graphs import Graph, Value
from dawn.inputs.kind import InputKind
from dawn.outputs.embedding import unit
from dawn.schemes.tint import networks
from dawn.schemes.tint.design import TintTerms
from dawn.schemes.tint.embedding import cost, views
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.output_tint import Cost, Lesson, OutputTint, Practice, Thieves, then

STRENGTH = 0.198  # keeps every cosine above 0.98
_DIMENSIONS = 96


class EmbeddingTint(OutputTint):
    views = views

    def answer_features(self, graph: Graph, scores: str, form: str) -> str:
        return graph.unit(graph.floats(scores))

    def shift(
        self, graph: Graph, scores: str, features: str, weights: Value, terms: TintTerms, width: int
    ) -> str:
        """It is no longer than the strength, so the cosine is at least √(1 - strength²)."""
        return graph.clipped(graph("Mul", graph("MatMul", features, weights), width**-0.5), terms.strength)

    def shifted(self, graph: Graph, scores: str, shift: str, form: str, floor: float) -> str:
        """Each vector keeps its length."""
        values = graph.floats(scores)
        return graph("Mul", graph.unit(graph("Add", graph.unit(values), shift)), graph.length(values))

    def check(self, card: ModelCard, options: TintOptions) -> None:
        super().check(card, options)
        if (options.strength or 0) >= 1:
            raise InvalidInput("an embedding's tint must have a strength below 1")

    def dimensions(self, width: int) -> int:
        return _DIMENSIONS

    def with_strength(
        self, terms: TintTerms, options: TintOptions, lesson: Lesson, practice: Practice
    ) -> TintTerms:
        return terms.model_copy(update={"strength": options.strength or STRENGTH})

    def cost(self, plain: np.ndarray, served: np.ndarray, truth: np.ndarray | None, terms: TintTerms) -> Cost:
        return cost.of(plain, served, truth)

    def thieves(
        self, kind: InputKind, rows: np.ndarray, served: np.ndarray, random: np.random.Generator
    ) -> Thieves:
        network = partial(networks.distil, rows, served * served.shape[1] ** 0.5, random=random, squared=True)
        learners = {
            "a linear map": partial(networks.linear, rows, served),
            "a small network": partial(network, (64,), 15),
            "a wide network": partial(network, (512,), 15),
        }
        if (windows := kind.windows()) is not None:
            learners = {"a convolutional network": partial(network, (16, 32, 256), 15, windows=windows)}
        return {(name, False): then(train, unit) for name, train in learners.items()}

    def agreement(self, copied: np.ndarray, victim: np.ndarray) -> float:
        """The mean cosine."""
        return float((copied * victim).sum(axis=1).mean())
