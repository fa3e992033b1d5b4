"""Establish that a model's scores choose one class for each input. A tint or a mark would spoil any other."""

import numpy as np
import onnx

from dawn.errors import InvalidInput
from dawn.inference import onnx_tables
from dawn.inference.model import Model
from dawn.outputs.answers import form_of

ROWS = 64  # typical inputs that suffice to tell
_TAGS = (
    "the model's scores lie between 0 and 1 and do not add up to 1, as those of independent tags do. If they "
    "are tags, run `dawn protect` with --kind tags; if the model chooses one class, export it with a softmax"
)


def refuse_tags(model: Model, graph: onnx.GraphProto) -> None:
    """By the graph, for when there is no sample: several sigmoids."""
    last = onnx_tables.source(graph, model.output)
    if model.output_kind.has_labels and last and last.op_type in ("Sigmoid", "HardSigmoid", "QLinearSigmoid"):
        refuse_tag_values(model, model.input_kind.examples())


def refuse_tag_values(model: Model, rows: np.ndarray) -> None:
    """Most logits leave 0 to 1 within two rows, so the others are seldom run."""
    try:
        are_tags = all(_are_tags(model(some)) for some in (rows[:2], rows[:ROWS]))
    except InvalidInput:  # it refuses these rows, which says nothing of its scores
        return
    if are_tags and model.output_kind.has_labels:
        raise InvalidInput(_TAGS)


def _are_tags(scores: np.ndarray) -> bool:
    return form_of(scores) == "logits" and bool(((scores >= 0) & (scores <= 1)).all())


def require_one_class(model: Model, rows: np.ndarray, gives_logits: bool, has_truth: bool) -> None:
    """Probabilities show it by their sum. Logits look like tags' logits, a regression or an embedding.

    So they need a ground: a label output, the head or labels that conversion gave them, one true class for
    each row, or the owner's word.
    """
    scores = model(rows)
    form = model.output_kind.form_of(scores)
    if form != "logits":
        if gives_logits:
            raise InvalidInput(f"--logits cannot be applied, since the form of the model's answers is {form}")
        return
    if _are_tags(scores):
        raise InvalidInput(_TAGS)
    has_ground = has_truth or model.label_output or model.notes.labels or model.notes.single
    if not (gives_logits or (has_ground and (scores < 0).any())):  # votes and percentages are never negative
        raise InvalidInput(
            f"the model's {scores.shape[1]} outputs are not probabilities. If they are logits, of which a "
            "softmax chooses one class, give --logits; if they are an embedding, give --embedding none; "
            "otherwise give --kind tags or --kind numbers"
        )
