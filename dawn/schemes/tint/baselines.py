"""Work out from a model and its design what is known of the probes before any suspect answers."""

from dataclasses import replace

import numpy as np

from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.inference import onnx_file
from dawn.schemes import openings
from dawn.schemes.court import Classifier, Loaded
from dawn.schemes.tint.looks import Baseline
from dawn.schemes.tint.tables import Tables
from dawn.schemes.tint.tinter import Tinter

_VARIES = "a model whose scores vary from run to run cannot have a tint: export it for inference"


def of(tables: Tables, card: ModelCard, victim: Loaded) -> tuple[Baseline, Baseline]:
    """For a test of the shared table, and for one of a client's, which also knows the shared shift."""
    design = tables.design
    scores = np.concatenate([part for _, part in openings.raw(victim.scores, design.probes, card.width)])
    tint = Tinter(design, card.input_kind.using(victim.tokenize), card.width)
    baseline = tint.baseline(scores)
    served = tint(design.probes, scores, tint.weights(tables.signs(tables.shared)))
    if not np.isfinite(served).all():
        raise InvalidInput("the model's scores are not of the kind that the tint's design says")
    seen, lengths = design.terms.comparable(served), np.linalg.norm(served.astype(float), axis=1)
    return baseline, replace(baseline, shared=seen - baseline.victim, lengths=lengths)


def require_no_chance(file: bytes) -> None:
    """Such a model could vary on just those probes that `require_repeatable` does not try."""
    if onnx_file.has_chance(file):
        raise InvalidInput(_VARIES)


def require_repeatable(model: Classifier, rows: np.ndarray) -> None:
    """A recount runs the model again, and must get the same scores."""
    some = rows[:: -(-len(rows) // 16)]
    if not np.array_equal(model(some), model(some), equal_nan=True):
        raise InvalidInput(_VARIES)
