"""Give a version a tint of its own: design it, draw its table, and measure its cost."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from dawn import limits
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.inference.model import tokenizer_of
from dawn.inputs.tabular import Tabular
from dawn.schemes import roots
from dawn.schemes.court import ROOT_LOG, Classifier
from dawn.schemes.drawn import digest
from dawn.schemes.tint import NAME, baselines, fitting, kinds, serving, survey
from dawn.schemes.tint.design import Design, most_probes, table
from dawn.schemes.tint.fitting import ScoredRows
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.output_tint import Cost
from dawn.schemes.tint.serving import Kept
from dawn.schemes.tint.tinter import Tinter
from victim_api.intake.training_sample import LEAST_PROBES, TrainingSample, are_among
from victim_api.registry import Registration
from victim_api.tint import guarantees
from victim_api.tint.report import TintReport
from victim_api.witness import Witness

Progress = Callable[[str], None]
_COST = "cost"
_BESIDE_PROBES = 80 * limits.MIB  # the most that the rest of a design and a claim can take


def protect(
    registration: Registration,
    model: Classifier,
    witness: Witness | None,
    material: TrainingSample,
    options: TintOptions,
    random: np.random.Generator,
    progress: Progress = lambda _: None,
) -> TintReport:
    """A version keeps its first tint for good, since two would give each other away."""
    if is_new := not registration.has(NAME):
        keep_design(registration, model, material, options, random, progress)
    draw_table(registration, witness, progress)
    return measured(registration, model, material, random, is_new)


def keep_design(
    registration: Registration,
    model: Classifier,
    material: TrainingSample,
    options: TintOptions,
    random: np.random.Generator,
    progress: Progress,
) -> None:
    """Only a log's first draw counts, so the design is kept before the witness hears of it."""
    guarantees.require_probes(registration.card.input_kind, material)
    model_bytes = len(registration.file())
    design, document = _design(registration.card, model, material, options, random, progress, model_bytes)
    registration.keep(NAME, serving.pack(design.pack(), document), replace=False)


def draw_table(registration: Registration, witness: Witness | None, progress: Progress) -> None:
    """Without a witness the table is self-drawn."""
    packed, document = serving.unpack(registration.kept(NAME) or b"")
    if document.is_drawn:
        return
    baselines.require_no_chance(registration.file())
    if witness is None:
        roots.require_no_loop(registration.file())
    progress("asking the witness for the table" if witness else "drawing the table")
    draw = witness.table(ROOT_LOG, digest(packed)) if witness else None
    root = roots.root(registration.commitment, digest(packed), bytes.fromhex(registration.stored.salt), draw)
    drawn = {"version": 2, "draw": draw and draw.hex(), "root": root.hex()}
    registration.keep(NAME, serving.pack(packed, document.model_copy(update=drawn)))


def measured(
    registration: Registration,
    model: Classifier,
    material: TrainingSample,
    random: np.random.Generator,
    is_new: bool,
) -> TintReport:
    """Measure the cost of a version's drawn table, and keep the figures for the owner's page."""
    kept, card = registration.kept(NAME) or b"", registration.card
    tint, signs = serving.shared(kept, card, tokenize=tokenizer_of(model))
    found = _cost(card, model, material, tint, signs, random)
    registration.keep(_COST, json.dumps(asdict(found)).encode())
    return TintReport(card, tint.design, serving.unpack(kept)[1], found, is_new)


def kept_cost(registration: Registration) -> dict[str, Any] | None:
    """As it was last measured."""
    return json.loads(registration.kept(_COST) or "null")


def practise(
    card: ModelCard,
    model: Classifier,
    material: TrainingSample,
    options: TintOptions,
    random: np.random.Generator,
    progress: Progress,
) -> TintReport:
    """The same on a practice table, with nothing kept. No probe leaves, so the sample may stand in."""
    if not guarantees.has_probes(card.input_kind, material):
        material = replace(material, probes=material.sample)
    design, document = _design(card, model, material, options, random, progress)
    tint = Tinter(design, card.input_kind.using(tokenizer_of(model)), card.width)
    signs = table(random.bytes(16), design.dimensions, card.width)
    return TintReport(card, design, document, _cost(card, model, material, tint, signs, random), True)


def _scored(card: ModelCard, model: Classifier, rows: np.ndarray) -> ScoredRows:
    rows = card.input_kind.rows(rows)
    return ScoredRows(rows, model(rows))


def _design(
    card: ModelCard,
    model: Classifier,
    material: TrainingSample,
    options: TintOptions,
    random: np.random.Generator,
    progress: Progress,
    model_bytes: int = 0,
) -> tuple[Design, Kept]:
    kind, room = (
        card.input_kind.using(tokenizer_of(model)),
        limits.FILING_BYTES - _BESIDE_PROBES - model_bytes,
    )
    if (count := min(most_probes(card), room // kind.row_bytes)) < LEAST_PROBES:
        raise InvalidInput(f"a claim has room for {count} inputs, and a tint needs {LEAST_PROBES}: use marks")
    guarantees.require_truth(card, material.truth, options.strength)

    progress("running the model on the sample")
    rows = kind.rows(material.sample[fitted := material.split(kind)[1]])
    truth = None if material.truth is None else material.truth[fitted]
    baselines.require_repeatable(model, rows)
    started, sample = time.process_time(), ScoredRows(rows, model(rows), truth)
    seconds = (time.process_time() - started) / len(rows) + 1e-9
    count = min(count, max(LEAST_PROBES, int(limits.PROBE_SECONDS / seconds)))  # the judge runs them all
    guarantees.require_thresholds(card, sample.scores, material.truth, options.thresholds)
    guarantees.require_same_units(card, sample.scores, truth)

    progress("finding what the model reads")
    features = kind.fit_features(rows, random)
    found = survey.of(kind, model, rows, features, card.output_kind, card.output_kind.form_of(sample.scores))
    monotone = guarantees.monotone_to_keep(card, found, options.monotone)
    if unread := found.ignored + monotone:
        if len(unread) == len(found.ignored + found.monotone + found.others):
            raise guarantees.too_little_left(card, monotone)
        features = kind.narrowed(features, unread, random)

    probes = _scored(card, model, _probes(card, material, count, random, progress))
    try:
        design = fitting.fit(card, sample, probes, options, random, progress, tokenizer_of(model), features)
    except fitting.TooFewSigns:
        if monotone:
            raise guarantees.too_little_left(card, monotone) from None
        raise
    document = Kept(
        version=2,
        zip_maps=material.zip_maps,
        probes="synthetic" if material.probes is None else "given",
        label_budget=options.label_budget,
        accuracy_budget=options.accuracy_budget or None,
        monotone=monotone,
        monotone_named=None if options.monotone is None else list(options.monotone),
    )
    return Design.unpack(design.pack(), card), document  # as the judge will read it, while it can be changed


def _probes(
    card: ModelCard, material: TrainingSample, count: int, random: np.random.Generator, progress: Progress
) -> np.ndarray:
    if material.probes is not None:
        return material.probes[random.permutation(len(material.probes))[:count]]
    from victim_api.tint import synthetic  # scikit-learn is slow to import, and a gateway needs none of it

    progress("making synthetic probes")
    kind = card.input_kind
    assert isinstance(kind, Tabular)
    made = synthetic.probes(
        kind, kind.rows(material.sample[np.concatenate(material.split(kind))]), count, random
    )
    made = made[~are_among(made, material.sample, kind)]  # a large sample has rows that were not used
    if len(made) < LEAST_PROBES:
        raise InvalidInput(
            f"only {len(made)} probes could be made that are unlike every row of the sample, and a hearing "
            f"needs {LEAST_PROBES}: give inputs that a suspect may see as --probes"
        )
    return made


def _cost(
    card: ModelCard,
    model: Classifier,
    material: TrainingSample,
    tint: Tinter,
    signs: np.ndarray,
    random: np.random.Generator,
) -> Cost:
    """With a stand-in for a client's own table, if clients get those."""
    held, terms = material.split(card.input_kind)[0], tint.design.terms
    sample, own = _scored(card, model, material.sample[held]), table(random.bytes(16), len(signs), card.width)
    served = tint(sample.rows, sample.scores, tint.weights(signs, own))
    truth = None if material.truth is None else material.truth[held]
    return kinds.of_form(terms.form).cost(
        terms.comparable(sample.scores), terms.comparable(served), truth, terms
    )
