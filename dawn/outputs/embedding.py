"""A vector for each input, of which only the direction matters. A suspect's may have any width."""

from dataclasses import dataclass

import numpy as np

from dawn.outputs.vectors import Vectors


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors.astype(float), axis=1, keepdims=True), 1e-30)


@dataclass(frozen=True)
class Embedding(Vectors):
    forms = ("embedding",)
    usual_names = ("sentence_embedding", "embedding", "embeddings", "text_embeds", "image_embeds")
    is_embedding = True

    def normalised(self, rows: np.ndarray) -> np.ndarray:
        return unit(rows)
