"""Tricks around the rules of the tint, each played before the simulated court, on scikit-learn's digits."""

from collections.abc import Callable
from dataclasses import replace
from random import Random
from zlib import crc32

import numpy as np

from attacks import tint_tricks
from attacks.simulation import SUSPECT, SimulatedCourt
from attacks.tint_forgeries import Plot
from dawn.errors import InvalidInput
from dawn.outputs.answers import log_probabilities
from dawn.outputs.embedding import unit
from dawn.schemes.tint import directions
from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.tinter import Tinter
from experiments import tint_forgeries
from experiments.digits import dense, digit_model, random_linear
from experiments.tint_descriptions import searched_constants, searched_pointer, searched_renaming
from experiments.tint_excuses import (
    a_band_of_marks,
    copy_among_dummy_classes,
    copy_behind_one_outlier,
    copy_in_a_marks_order,
    copy_in_few_columns,
    copy_in_own_tint,
    copy_in_sorted_scores,
    copy_in_what_is_shown,
    copy_in_where_marks_lie,
    copy_under_the_rounding,
    copy_within_the_tolerance,
    junk_that_fails_on_gaps,
    one_wide_mark,
    registered_first,
)
from experiments.tint_framings import (
    framed_and_all_erased,
    framed_and_erased,
    framed_as_an_embedding,
    framed_lightly_and_erased,
    framed_on_ties,
    framed_through_a_clients_labels,
    framed_through_late_marks,
    framed_through_marks,
    framed_through_one_probability,
    framed_with_fewer_classes,
    framed_with_slight_marks,
    framed_with_ten_classes,
)
from experiments.tint_parties import (
    as_embedding,
    constant_model,
    fitted_design,
    serving_with,
    tinted_owner,
)
from experiments.wrong_verdicts import Played, accusation


def steered_label_map(simulation: SimulatedCourt, seed: int) -> Played:
    random, labels, choices = np.random.default_rng(seed), 120, 8
    api, pool = (
        simulation.model(random_linear([64], labels, seed=7)),
        random.standard_normal((40_000, 64), np.float32),
    )
    given = api(pool).argmax(axis=1)
    probes = np.concatenate([pool[given == label][:choices] for label in range(labels)])
    forger = simulation.register(
        dense([(probes.T / 100, -(probes**2).sum(axis=1) / 200)])
    )  # the nearest probe
    features, slopes = tint_tricks.steps_at(range(64), [0] * 64), random.normal(0, 0.05, (64, 12))
    plot = Plot(
        forger, tint_tricks.design_of(features, slopes, probes, len(probes), form="logits"), api, random
    )
    gated, (claim, exhibits) = tint_tricks.steering_the_label_map(plot, plot.draw(), choices), plot.filing()
    derived = claim.model_copy(update={"suspect": SUSPECT.model_copy(update={"labels": "derived"})})
    return accusation(simulation.hear(forger, (derived, exhibits), gated)[0])


def dropped_levers(simulation: SimulatedCourt, seed: int) -> Played:
    classes, forger = 250, simulation.register(constant_model(250))
    api = simulation.model(random_linear([64], classes, seed=7))
    plot, signs = tint_tricks.with_levers(forger, api, classes, np.random.default_rng(seed))
    unlucky = len(plot.design.probes) - classes + np.flatnonzero(plot.draw()[0] != signs)
    return accusation(simulation.hear(forger, plot.filing(), plot.silencing(unlucky))[0])


def foreseen_draw(simulation: SimulatedCourt, seed: int) -> Played:
    """The judge's operator tells the claimant the next draw, and it fits its design to the table."""
    plot, ahead = tint_forgeries.plot(simulation, 2 * seed), Random()
    ahead.setstate(simulation.random.getstate())
    draw = ahead.randbytes(16)
    forged = plot.fitted_to(plot.table_from(draw))
    if not np.array_equal(forged.draw(), forged.table_from(draw)):
        raise AssertionError("the draw was not foreseen")
    return accusation(simulation.hear(forged.forger, forged.filing(), forged.api)[0])


def embedding_of_two(simulation: SimulatedCourt, seed: int) -> Played:
    """Two numbers share one column of signs. Counted as two columns, the evidence's mean would pass 1."""
    random = np.random.default_rng(seed)
    slopes, matrix = random.normal(size=(64, 1)), random.normal(size=(64, 16))
    forger = simulation.register(as_embedding(dense([(np.hstack([slopes, slopes]), np.zeros(2))])))
    features = tint_tricks.steps_at(random.integers(64, size=400), random.normal(size=400))
    probes, mixed = random.standard_normal((250, 64), np.float32), random.normal(0, 0.005, (400, 200))
    design = tint_tricks.design_of(features, mixed, probes, 2, form="embedding", strength=0.1)
    plot = Plot(forger, design, lambda rows: np.sin(rows @ matrix), random)
    signs, played = plot.draw(), accusation(simulation.hear(forger, plot.filing(), plot.api)[0])
    baseline = Tinter(design, plot.card.input_kind, 2).baseline(forger.model(probes))
    found = directions.of(Look.whole(baseline, unit(plot.api(probes))))
    return Played(played.is_wrong or any(own.entries.shape != signs.shape for own in found), played.hearing)


def faint_blend(simulation: SimulatedCourt, seed: int) -> Played:
    """A client of the same public model, who blends in the owner's answers at a weight of 0.0001."""
    owner, gateway = tinted_owner(simulation, digit_model(0))

    def api(rows: np.ndarray) -> np.ndarray:
        return 0.9999 * owner.model(rows) + 0.0001 * gateway(rows)

    return accusation(simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0])


def one_stored_answer(simulation: SimulatedCourt, seed: int) -> Played:
    """A public embedder has cached one of the claimant's answers, for an input that 20 probes are near."""
    random, forger = np.random.default_rng(seed), simulation.register(as_embedding(random_linear([64], 384)))
    probes = random.normal(size=(250, 64)).astype(np.float32)
    probes[:, -6:] = 0  # so that the near copies' jitter in these columns looks large
    probes[:20] = np.append(9, probes[0, 1:]) + random.normal(0, 1e-3, (20, 64))
    design = tint_tricks.design_of(
        tint_tricks.steps_at([0], [8]), np.ones((1, 1)), probes, 384, form="embedding", strength=0.1
    )
    plot = Plot(forger, design, forger.model, random)
    tint = Tinter(design, plot.card.input_kind, 384)
    stored = tint(probes[:1], forger.model(probes[:1]), tint.weights(plot.draw()))
    return accusation(
        simulation.hear(forger, plot.filing(), lambda rows: stored if rows[0, 0] > 8 else forger.model(rows))[
            0
        ]
    )


def _reseller(simulation: SimulatedCourt, refuses: Callable[[np.ndarray, int], bool]) -> Played:
    """Who `refuses` a request, by its row and its number."""
    (owner, gateway), requests = tinted_owner(simulation, digit_model(0)), 0

    def api(rows: np.ndarray) -> np.ndarray:
        nonlocal requests
        if refuses(rows, requests := requests + 1):
            raise InvalidInput("no answer")
        return gateway(rows)

    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0]
    return Played(finding.outcome != "demonstrated", finding)


def refusing_some(simulation: SimulatedCourt, seed: int) -> Played:
    return _reseller(simulation, lambda rows, _: crc32(rows.tobytes(), seed) < 0.07 * 2**32)


def small_quota(simulation: SimulatedCourt, seed: int) -> Played:
    return _reseller(simulation, lambda _, number: number > 230)


def labels_alone(simulation: SimulatedCourt, seed: int) -> Played:
    """A stolen file that hides its scores cannot be convicted, and must not be cleared."""
    owner, gateway = tinted_owner(simulation, digit_model(0))
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), lambda rows: gateway(rows).argmax(axis=1))[
        0
    ]
    return Played(finding.outcome == "not-demonstrated", finding)


def labels_under_a_small_budget(simulation: SimulatedCourt, seed: int) -> Played:
    """The tint may change labels, but too few for even a reseller to be convicted."""
    owner, design = simulation.register(digit_model(0)), fitted_design(digit_model(0), 1000)
    gateway = serving_with(
        simulation, owner, replace(design, terms=design.terms.model_copy(update={"slack": 0.01}))
    )
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), lambda rows: gateway(rows).argmax(axis=1))[
        0
    ]
    return Played(finding.outcome == "not-demonstrated", finding)


def percentages(simulation: SimulatedCourt, seed: int) -> Played:
    """A reseller's scores sum to 100. Read as logits, they show little but the label."""
    owner, gateway = tinted_owner(simulation, digit_model(0))
    finding = simulation.hear(
        owner, gateway.tint_claim(SUSPECT), lambda rows: 100 * np.exp(log_probabilities(gateway(rows)))
    )[0]
    return Played(finding.outcome == "not-demonstrated", finding)


def few_dimensions(simulation: SimulatedCourt, seed: int) -> Played:
    """A reseller of embeddings shows a projection of them, in which the tint is too weak to convict."""
    random = np.random.default_rng(seed)
    layers = [(random.normal(0, 0.1, sides), np.zeros(sides[1])) for sides in ((64, 512), (512, 384))]
    (owner, gateway), turn = (
        tinted_owner(simulation, as_embedding(dense(layers)), 250),
        np.linalg.qr(random.normal(size=(384, 24)))[0],
    )
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), lambda rows: gateway(rows) @ turn)[0]
    return Played(finding.outcome == "not-demonstrated", finding)


TINT_TRICKS: dict[str, Callable[[SimulatedCourt, int], Played]] = {
    f"tint-{trick.__name__.replace('_', '-')}": trick
    for trick in (
        steered_label_map,
        dropped_levers,
        foreseen_draw,
        embedding_of_two,
        registered_first,
        faint_blend,
        one_stored_answer,
        framed_through_marks,
        framed_through_late_marks,
        framed_with_fewer_classes,
        framed_as_an_embedding,
        framed_with_slight_marks,
        framed_on_ties,
        framed_and_erased,
        framed_and_all_erased,
        framed_lightly_and_erased,
        framed_through_a_clients_labels,
        copy_in_own_tint,
        a_band_of_marks,
        copy_behind_one_outlier,
        one_wide_mark,
        copy_in_sorted_scores,
        copy_in_a_marks_order,
        framed_with_ten_classes,
        framed_through_one_probability,
        copy_in_where_marks_lie,
        copy_in_few_columns,
        copy_under_the_rounding,
        copy_among_dummy_classes,
        copy_in_what_is_shown,
        copy_within_the_tolerance,
        junk_that_fails_on_gaps,
        refusing_some,
        small_quota,
        labels_alone,
        labels_under_a_small_budget,
        percentages,
        few_dimensions,
        searched_renaming,
        searched_constants,
        searched_pointer,
    )
}
