"""Give a registered version its tint. The design is on disk before the witness hears of it."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from dawn import limits
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.inference.model import tokenizer_of
from dawn.schemes.court import Classifier
from dawn.schemes.tint import NAME, cost, fitting, serving
from dawn.schemes.tint.cost import Cost, VectorCost
from dawn.schemes.tint.design import SHARED, Design, digest, most_probes, table
from dawn.schemes.tint.fitting import Sample, Wishes
from dawn.schemes.tint.tinter import Tinter, log_chances
from victim_api.intake.samples import Rows
from victim_api.registry import Registration
from victim_api.witness import Witness

Progress = Callable[[str], None]
_COST = "cost"
_HELD_OUT = 0.2
_BESIDE_PROBES = 80 * limits.MIB  # the most that the rest of a design and a claim can take


@dataclass(frozen=True)
class Material:
    """Typical inputs, their true classes if those are known, and probes if the sample's are private."""

    sample: Rows
    truth: np.ndarray | None = None
    probes: Rows | None = None
    zip_maps: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (count := len(self.sample)) < fitting.LEAST_ROWS:
            raise InvalidInput(f"the sample has {count:,} rows, and a tint needs {fitting.LEAST_ROWS:,}")
        if self.probes is not None and len(self.probes) < fitting.LEAST_PROBES:
            raise InvalidInput(
                f"there are {len(self.probes):,} probes, and a hearing needs {fitting.LEAST_PROBES}"
            )
        if self.truth is not None and len(self.truth) != count:
            raise InvalidInput(
                f"the sample has {count:,} rows, but there are {len(self.truth):,} true labels"
            )


@dataclass(frozen=True)
class Protected:
    design: Design
    cost: Cost | VectorCost
    is_new: bool


def protect(
    registration: Registration,
    model: Classifier,
    witness: Witness,
    material: Material,
    wishes: Wishes,
    random: np.random.Generator,
    progress: Progress = lambda _: None,
) -> Protected:
    """A version keeps its first tint for good, since two would give each other away."""
    card, kept = registration.card, registration.kept(NAME)
    held, fitted = _split(card, len(material.sample))
    if is_new := kept is None:
        designed = _design(
            card, model, material, held, fitted, wishes, random, progress, len(registration.file())
        )
        registration.keep(
            NAME, serving.pack(designed.pack(), serving.Kept(zip_maps=material.zip_maps)), False
        )
    packed, document = serving.unpack(registration.kept(NAME) or b"")
    if document.draw is None:
        progress("asking the witness for the table")
        document = document.model_copy(update={"draw": witness.table(SHARED, digest(packed)).hex()})
        registration.keep(NAME, serving.pack(packed, document))
    tint, signs = serving.shared(serving.pack(packed, document), card, tokenize=tokenizer_of(model))
    measured = _cost(card, model, material, held, tint, signs, random)
    registration.keep(_COST, json.dumps(asdict(measured)).encode())
    return Protected(tint.design, measured, is_new)


def kept_cost(registration: Registration) -> dict[str, Any] | None:
    """As it was last measured."""
    return json.loads(registration.kept(_COST) or "null")


def practise(
    card: ModelCard,
    model: Classifier,
    material: Material,
    wishes: Wishes,
    random: np.random.Generator,
    progress: Progress,
) -> Protected:
    """The same on a practice table, with nothing kept."""
    held, fitted = _split(card, len(material.sample))
    design, classes = _design(card, model, material, held, fitted, wishes, random, progress), card.width
    tint, signs = (
        Tinter(design, card.input_kind.using(tokenizer_of(model)), classes),
        table(random.bytes(16), design.dimensions, classes),
    )
    return Protected(design, _cost(card, model, material, held, tint, signs, random), True)


def _split(card: ModelCard, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that are held out, and those that are fitted on. A second run holds out the same."""
    most = min(limits.SAMPLE_ROWS, max(fitting.LEAST_ROWS, limits.SAMPLE_BYTES // card.input_kind.row_bytes))
    used = np.random.default_rng(0).permutation(count)[:most]
    return used[: int(_HELD_OUT * len(used))], used[int(_HELD_OUT * len(used)) :]


def _scored(card: ModelCard, model: Classifier, rows: np.ndarray) -> Sample:
    rows = card.input_kind.rows(rows)
    return Sample(rows, model(rows))


def _design(
    card: ModelCard,
    model: Classifier,
    material: Material,
    held: np.ndarray,
    fitted: np.ndarray,
    wishes: Wishes,
    random: np.random.Generator,
    progress: Progress,
    model_bytes: int = 0,
) -> Design:
    room = limits.FILING_BYTES - _BESIDE_PROBES - model_bytes
    if (count := min(most_probes(card), room // card.input_kind.row_bytes)) < fitting.LEAST_PROBES:
        raise InvalidInput(
            f"a claim has room for {count} inputs, and a tint needs {fitting.LEAST_PROBES}: use marks"
        )
    progress("running the model on the sample")
    rows = card.input_kind.rows(material.sample[fitted])
    started, sample = time.process_time(), Sample(rows, model(rows))
    each = (time.process_time() - started) / len(rows) + 1e-9
    count = min(count, max(fitting.LEAST_PROBES, int(limits.PROBE_SECONDS / each)))  # the judge runs them all
    if material.probes is None:
        own, more = _scored(card, model, material.sample[held[:count]]), max(0, count - len(held))
        probes = Sample(
            np.concatenate([own.rows, sample.rows[:more]]), np.concatenate([own.scores, sample.scores[:more]])
        )
    else:
        probes = _scored(card, model, material.probes[random.permutation(len(material.probes))[:count]])
    design = fitting.fit(card, sample, probes, wishes, random, progress, tokenizer_of(model))
    return Design.unpack(design.pack(), card)  # as the judge will read it, while it can still be changed


def _cost(
    card: ModelCard,
    model: Classifier,
    material: Material,
    held: np.ndarray,
    tint: Tinter,
    signs: np.ndarray,
    random: np.random.Generator,
) -> Cost | VectorCost:
    """With a stand-in for a client's own table, if clients get those."""
    sample, own = (
        _scored(card, model, material.sample[held]),
        table(random.bytes(16), len(signs), card.width),
    )
    served = tint(sample.rows, sample.scores, tint.weights(signs, own))
    truth = None if material.truth is None else material.truth[held]
    if card.embedding:
        return cost.of_vectors(sample.scores, served, truth)
    logs = (log_chances(each, tint.design.terms.probabilities) for each in (sample.scores, served))
    return cost.of(next(logs), next(logs), truth)
