"""What a change to a model's embeddings costs its honest clients."""

from dataclasses import dataclass

import numpy as np

from dawn.outputs.embedding import unit


@dataclass(frozen=True)
class EmbeddingCost:
    rows: int
    mean_cosine: float  # between a row's plain and tinted embeddings
    least_cosine: float
    neighbours_kept: float  # the share of rows whose nearest neighbour stays
    accuracy_before: float | None  # of the nearest neighbour's class
    accuracy_after: float | None

    def measures(self) -> dict[str, float]:
        found = {"cosine": 1 - self.least_cosine, "neighbours": 1 - self.neighbours_kept}
        if self.accuracy_before is not None and self.accuracy_after is not None:
            found["accuracy"] = self.accuracy_before - self.accuracy_after
        return found

    def report(self, labels: list[str]) -> list[str]:
        accuracy = "Give --truth to see the nearest neighbour's accuracy."
        if self.accuracy_before is not None:
            accuracy = f"Its accuracy goes from {self.accuracy_before:.4f} to {self.accuracy_after:.4f}."
        return [
            f"The cosine is {self.mean_cosine:.4f} in the mean, and {self.least_cosine:.4f} at least.",
            f"The nearest neighbour stays for {self.neighbours_kept:.1%} of them. {accuracy}",
        ]


def of(plain: np.ndarray, served: np.ndarray, truth: np.ndarray | None = None) -> EmbeddingCost:
    cosines, nearest = (unit(plain) * unit(served)).sum(axis=1), []
    for vectors in (unit(plain).astype(np.float32), unit(served).astype(np.float32)):
        np.fill_diagonal(alike := vectors @ vectors.T, -2)
        nearest.append(alike.argmax(axis=1))
    before, after = (
        None if truth is None or truth.max() < 0 else float((truth[rows] == truth)[truth >= 0].mean())
        for rows in nearest
    )
    kept = float((nearest[0] == nearest[1]).mean())
    return EmbeddingCost(len(plain), float(cosines.mean()), float(cosines.min()), kept, before, after)
