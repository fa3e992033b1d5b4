"""One table for a model's life. A retrained version serves the design and the table of the version before.

A thief's queries then carry the same tint whichever versions answered them. A later model was chosen with
the table in sight, so it never testifies: a claim shows the version for which the table was drawn.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dawn import charges
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.inference.model import answerable, tokenizer_of
from dawn.inputs.spec import InputSpec
from dawn.schemes.court import Classifier
from dawn.schemes.tint import NAME, kinds, serving, survey
from dawn.schemes.tint.design import Adjustments, Design
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.tinter import Tinter
from victim_api.intake.training_sample import LEAST_PROBES, LEAST_ROWS
from victim_api.registry import Registration
from victim_api.tint import guarantees, rehearsal
from victim_api.tint.exhibits import document_of, table_version

_TEXTS_COMPARED = 200
_RENEW = "run `dawn protect` with --renew, which draws a new table"


@dataclass(frozen=True)
class Heir:
    """A new version, and typical inputs on which to examine it."""

    registration: Registration
    model: Classifier
    zip_maps: dict[str, list[int] | list[str]]
    rows: np.ndarray | None = None  # by default the table's probes
    truth: np.ndarray | None = None


def is_same_task(earlier: Registration, card: ModelCard, model: Classifier) -> bool:
    """Whether a new model takes the same inputs and gives the same kind of answer as a tinted version."""
    old = table_version(earlier).card
    numbered = list(map(str, range(len(card.labels))))
    same_labels = old.labels == card.labels or numbered in (old.labels, card.labels)
    same_names = old.input.names == card.input.names or None in (old.input.names, card.input.names)
    same_output = old.answers == card.answers and same_labels
    if not (same_output and same_names and _layout(old.input) == _layout(card.input)):
        return False
    if card.input.text != "tokens":
        return True
    texts = Design.unpack(serving.unpack(earlier.kept(NAME) or b"")[0], old).probes[:_TEXTS_COMPARED]
    before, now = (
        card.input_kind.using(tokenizer_of(own)).feed(texts)[0] for own in (earlier.model(), model)
    )
    shared = min(before.shape[1], now.shape[1]) - 1  # they may be cut at different lengths
    return np.array_equal(before[:, :shared], now[:, :shared])


def _layout(spec: InputSpec) -> tuple:
    """Without what retraining or converting may change: a tensor's name, a text's room, the categories."""
    columns = [(column.name, column.datatype, column.width) for column in spec.columns or ()]
    return spec.datatype, spec.text or spec.shape, spec.scale, spec.text, columns


def inherit(heir: Heir, earlier: Registration, options: TintOptions) -> float | None:
    """Give the heir the tint of an earlier version, and return the bits that an exact copy of it would give.

    It may keep other thresholds. Parts of the input that it ignores, or is monotone in, are left unread.
    The same model under another card, as with names for its columns, serves just as it did, and has no bits.
    """
    card, first = heir.registration.card, table_version(earlier)
    packed, document = serving.unpack(earlier.kept(NAME) or b"")
    changes: dict[str, Any] = {"version": 2, "zip_maps": heir.zip_maps, "first_version": first.version}
    if card.file == earlier.card.file and not options.thresholds and options.monotone is None:
        heir.registration.keep(NAME, serving.pack(packed, document.model_copy(update=changes)))
        return None
    design, kind = Design.unpack(packed, card), card.input_kind.using(tokenizer_of(heir.model))
    taken = answerable(heir.model, design.probes)
    if len(taken) < LEAST_PROBES:
        raise InvalidInput(f"this model refuses nearly all of its table's probes: {_RENEW}")
    design = replace(design, probes=design.probes[taken], references=design.references[:, taken])
    rows = design.probes[:LEAST_ROWS] if heir.rows is None else heir.rows
    scores = heir.model(rows)
    if (form := card.output_kind.form_of(scores)) != design.terms.form:
        raise InvalidInput(f"this model gives {form}, and its tint is for {design.terms.form}: {_RENEW}")

    thresholds = list(options.thresholds or design.adjusted(document.adjustments, card).terms.thresholds)
    if thresholds and design.terms.floor:
        raise InvalidInput(f"this tint has a floor, and so cannot keep a threshold: {_RENEW}")
    guarantees.require_thresholds(card, scores, heir.truth, thresholds)

    found = survey.of(kind, heir.model, rows, design.features, card.output_kind, form)
    named = document.monotone_named if options.monotone is None else list(options.monotone)
    monotone = guarantees.monotone_to_keep(card, found, named)
    if design.reads_answer(card) and monotone:
        raise InvalidInput(
            f"this tint cannot keep the model monotone in {guarantees.column_names(card, monotone)}: "
            f"{_RENEW}, or give --monotone none"
        )
    ranges = kinds.of_form(form).ranges(scores)
    adjustments = Adjustments(
        thresholds=thresholds, unread=sorted({*found.ignored, *monotone}), ranges=ranges
    )

    heirs = Tinter(design.adjusted(adjustments, card), kind, card.width)
    signs = document.shared_table(design, card.width)
    served = design.terms.comparable(heirs(design.probes, heir.model(design.probes), heirs.weights(signs)))
    baseline = Tinter(design, kind, card.width).baseline(first.model()(design.probes))
    bits = max(rehearsal.bits_at_looks(design, baseline, served, signs, document.grade).values())
    if bits < charges.THRESHOLD:
        raise InvalidInput(
            f"this model has drifted too far from version {first.version}, for which its table was drawn: "
            f"even an exact copy would give {bits:.0f} bits, where {charges.THRESHOLD:g} are needed; {_RENEW}"
        )
    changes |= {
        "adjustments": adjustments,
        "monotone": sorted({*monotone, *document_of(first).monotone}),
        "monotone_named": named,
    }
    heir.registration.keep(NAME, serving.pack(packed, document.model_copy(update=changes)))
    return bits
