"""Over every draw, with the claimant's best choices after each, the mean of 2^bits is at most 1."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from dawn import charges
from dawn.outputs.answers import log_chances
from dawn.outputs.embedding import unit
from dawn.schemes.count import Direction, count, counts
from dawn.schemes.marks import betting
from dawn.schemes.tint import directions, embedding, kinds, looks
from dawn.schemes.tint.bounding import Bounding
from dawn.schemes.tint.classes.views import _FAINTEST_SCORE
from dawn.schemes.tint.design import table
from dawn.schemes.tint.looks import Baseline, Look

PROBES = 7
# The width of an answer, its kind, and the dimensions of φ. Tags and a reranker are counted as numbers are.
CLASSES = [(2, "classes", 1), (2, "classes", 6), (3, "classes", 2)]
NUMBERS = [(1, "numbers", 1), (1, "numbers", 6), (2, "numbers", 6), (3, "numbers", 2)]
KINDS = [*CLASSES, (2, "embedding", 1), (2, "embedding", 6), (3, "embedding", 2), *NUMBERS]
FORMS = {"classes": lambda scores: log_chances(scores, False), "embedding": unit, "numbers": np.exp}


def innocent(width, kind, dimensions, probes=PROBES, seed=0):
    random = np.random.default_rng(seed)
    victim, reference, answers = (FORMS[kind](random.normal(size=(probes, width))) for _ in range(3))
    features = random.normal(size=(probes, dimensions))
    return Look.whole(Baseline(kinds.named(kind).views, features, victim, reference[None]), answers)


def every_table(look):
    shape = table(bytes(16), look.baseline.features.shape[1], look.answers.shape[1]).shape
    return [np.reshape(signs, shape) for signs in itertools.product((-1.0, 1.0), repeat=math.prod(shape))]


def every_choice(look):
    """Each set of answers that the claimant could let through."""
    for is_answered in map(np.array, itertools.product((True, False), repeat=len(look.answers))):
        if is_answered.any():
            yield replace(look, is_answered=is_answered, answers=look.answers[is_answered])


def mean_of_the_best(look, directions_of):
    tables = every_table(look)
    values = [[2**found.bits for found in counts(directions_of(own), tables)] for own in every_choice(look)]
    return np.max(values, axis=0).mean()


@pytest.mark.parametrize("kind", KINDS)
def test_a_tint_keeps_its_bound_whichever_answers_are_dropped(kind):
    assert 0.9 < mean_of_the_best(innocent(*kind), directions.of) <= 1


@pytest.mark.parametrize("sure_on", [2, PROBES - 1, PROBES])
def test_it_keeps_it_where_the_model_is_too_sure_of_some_probes_for_a_tint_to_show(sure_on):
    look = innocent(3, "classes", 2)
    look.baseline.victim[:sure_on] = [0, -20, -20]
    assert 0.9 < mean_of_the_best(look, directions.of) <= 1


@pytest.mark.parametrize("above", [-1e-8, 1e-8])
def test_a_contest_bounds_the_same_probes_as_the_hearing_though_its_recording_is_less_precise(above):
    look = innocent(2, "classes", 6, probes=100).without(np.arange(100) % 10 == 0)
    look.baseline.victim[:50] = [0, _FAINTEST_SCORE + above]
    recorded = replace(look.baseline, victim=look.baseline.victim.astype(np.float32).astype(float))
    heard, contested = (directions.of(own)[-4] for own in (look, replace(look, baseline=recorded)))
    assert heard.unseen is not None and np.allclose(heard.entries, contested.entries, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_the_check_fails_if_dropping_answers_is_free(kind, monkeypatch):
    monkeypatch.setattr(charges, "for_missing", lambda *_: 0)
    assert mean_of_the_best(innocent(*kind), directions.of) > 1.3


@pytest.mark.parametrize("kind", CLASSES + NUMBERS)
def test_bounded_directions_keep_the_bound_by_themselves_and_not_without_the_worst_case(kind):
    """The claimant drops any answers but those that they are fitted on, for which they would pay."""
    look, tables = innocent(*kind, probes=12), every_table(innocent(*kind))
    choices = [own for own in every_choice(look) if own.is_answered[:6].all()]

    def mean(**changes):
        found = (
            replace(own.baseline.views.bounded_directions(own)[0], charge=0, **changes) for own in choices
        )
        return np.max([[2**own.bits for own in counts([one], tables)] for one in found], axis=0).mean()

    assert mean() <= 1 + 1e-9 < 1.3 < mean(unseen=None)


@pytest.mark.parametrize("kind", CLASSES + NUMBERS)
def test_a_missing_answer_changes_a_bounded_direction_by_its_own_part_alone(kind):
    """That part is its row of `unseen`, times a residual of length at most 1. The second block is fitted."""
    look = innocent(*kind, probes=150)
    look = look.without(np.isin(np.arange(150), [0, 1, 50, 100, 101]))
    bounded, is_fitted = look.baseline.views.bounded_directions, Bounding(look).is_fitted
    assert np.flatnonzero(look.is_answered)[is_fitted].tolist() == list(range(51, 100))
    for at in np.flatnonzero(~is_fitted):
        fewer = look.without(np.arange(len(look.answers)) == at)
        for before, after in zip(bounded(look), bounded(fewer), strict=True):
            weights, change = after.unseen[2 if at < 50 else 4], before.entries - after.entries
            residual = weights @ change / (weights @ weights)
            assert np.allclose(np.outer(weights, residual), change, atol=1e-12)
            assert np.linalg.norm(residual) <= 1 + 1e-9 and after.charge == before.charge
            assert not after.is_centred or abs(residual.sum()) < 1e-9


def test_rounding_errors_in_tied_scores_do_not_grow_into_parts_of_a_bounded_direction():
    """They would not sum to 0, so stopping such answers would be nearly free. Nor would a recount agree."""
    random = np.random.default_rng(0)
    flat = np.full((128, 5), -math.log(5))
    baseline = Baseline(kinds.named("classes").views, random.normal(size=(128, 6)), flat, flat[None])
    for _ in range(20):
        logits = 8 * np.eye(5)[random.integers(5, size=128)] * (random.random((128, 1)) > 0.3)
        answers = log_chances(logits, False)
        found, elsewhere = (
            baseline.views.bounded_directions(Look.whole(baseline, own))
            for own in (answers, answers * (1 + random.normal(0, 1e-15, answers.shape)))
        )
        assert all(np.abs(own.entries.sum(axis=1)).max() < 1e-12 for own in found)
        assert np.allclose(found[0].entries, elsewhere[0].entries, atol=1e-4)


def test_the_weights_of_all_that_a_bounded_direction_can_be_fitted_on_sum_to_at_most_one():
    weights = {}
    for look in every_choice(innocent(*CLASSES[0], probes=10)):
        fitted = tuple(np.flatnonzero(look.is_answered)[Bounding(look).is_fitted])
        weights[fitted] = 2 ** -look.baseline.views.bounded_directions(look)[0].charge
    assert 0.5 < sum(weights.values()) <= 1


@pytest.mark.parametrize("is_centred", [False, True])
def test_the_missing_answers_never_make_less_of_a_bounded_direction_than_it_is_credited_with(is_centred):
    random = np.random.default_rng(0)
    for _ in range(200):
        entries, unseen = random.normal(0, 0.1, (5, 3)), random.normal(0, 0.02, (4, 5))
        signs = random.choice([-1.0, 1.0], entries.shape)
        credited = count([Direction("", entries, unseen=unseen, is_centred=is_centred)], signs).bits
        for answers in (random.normal(size=(4, 3)), -unseen @ signs):
            answers = unit(answers - is_centred * answers.mean(axis=1, keepdims=True))
            assert credited <= count([Direction("", entries + unseen.T @ answers)], signs).bits + 1e-9


def test_an_embedding_of_two_numbers_has_one_entry_for_each_sign():
    look = innocent(2, "embedding", 6, probes=40)
    summed = look.baseline.features.T @ embedding.views.residual("embeddings", look)
    with pytest.raises(ArithmeticError, match="one entry for each sign"):
        count([Direction("embeddings", summed)], every_table(look)[0])
    with pytest.raises(ArithmeticError, match="not finite"):
        count([Direction("embeddings", np.nan * summed[:, :1])], every_table(look)[0])


@pytest.mark.parametrize("classes", [2, 3])
def test_marks_keep_their_bound_whichever_triggers_are_opened_and_wherever_the_hearing_stops(classes):
    random, triggers = np.random.default_rng(0), 6
    victim, suspect = random.normal(0, 2, (2, triggers, classes))
    labels, candidates = victim.argmax(axis=1), np.tile(np.arange(classes), (triggers, 1))
    weights = ((candidates != labels[:, None]) | (classes == 2)).astype(float)
    final, reaches_two = [], []
    for drawn in map(np.array, itertools.product(*map(np.flatnonzero, weights))):
        paid = betting.payoffs(labels, candidates, weights, victim, drawn, suspect.argmax(axis=1), suspect)
        opened = np.array(list(itertools.product((0, 1), repeat=triggers)))
        bits = betting.Wealth(len(opened)).advance(np.arange(len(opened)), opened[..., None] * paid)
        final.append(2 ** bits[:, -1].max())
        reaches_two.append(bits.max() >= 1)
    assert np.mean(final) == pytest.approx(1) and np.mean(reaches_two) <= 1 / 2


def test_what_a_contest_counts_from_each_start_adds_up_to_the_hearings_wealth():
    paid = np.random.default_rng(0).exponential(1.5, (30, betting.BETS))
    started = [betting.final_bits(paid[at:], np.ones(30 - at)) - betting.for_start(at) for at in range(30)]
    assert np.exp2(started).sum() + 1 / (2 * 30) == pytest.approx(2 ** betting.curve(paid)[-1], rel=1e-9)


@pytest.mark.parametrize("pool", [1, 50, 250, 374, 375, 1000, 10_000])
def test_the_weights_of_all_looks_and_of_all_sets_of_missing_answers_sum_to_at_most_one(pool):
    sizes = looks.usual(pool) + looks.when_cut_short(pool)
    assert (
        len(set(sizes)) == len(sizes) and sum(2 ** -looks.charge(pool, size) for size in sizes) <= 1 + 1e-12
    )
    asked = min(pool, 300)
    named = sum(
        math.comb(asked, missing) * 2 ** -charges.for_missing(asked, missing) for missing in range(asked + 1)
    )
    assert 0.96 < named + 2**-charges.FOR_BOUNDING <= 1
