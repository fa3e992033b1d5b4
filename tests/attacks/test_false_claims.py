"""Each forgery fails against the witness, and each defence is shown to be what stops one."""

import json
from contextlib import suppress
from itertools import combinations, permutations, product
from typing import get_args

import numpy as np
import pytest
from scipy.stats import binom

from attacks.false_claims import FORGERIES
from attacks.simulation import SUSPECT
from dawn import charges, evidence
from dawn.errors import InvalidInput
from dawn.inference import suspect
from dawn.inference.endpoint import AuthHeader
from dawn.inference.formats import FORMATS
from dawn.inference.suspect import Suspect
from dawn.inputs.kind import Layout, Size
from dawn.inputs.spec import Scale
from dawn.outputs.answers import log_probabilities
from dawn.schemes.marks import betting
from dawn.schemes.marks.questioning import bets
from experiments.digits import digit_model
from experiments.forgeries import LOW_BITS, Trials
from tests.judge.cases import failed, theft
from tests.judge.findings import ROBUST

ATTEMPTS = 12


@pytest.fixture(scope="module")
def trials():
    return Trials(adversarial_rows=200)


def test_no_forgery_gets_past_the_witness_or_beats_the_bound(trials):
    found = {name: trials.witnessed(name, ATTEMPTS) for name in FORGERIES}
    assert all(each["reached_betting"] == ATTEMPTS for each in found.values()), found
    # Far below the threshold, where a flaw of a few bits would show.
    assert max(each["most_bits"] for each in found.values()) < 0, found
    attempts = ATTEMPTS * len(FORGERIES)
    assert sum(each["low"] for each in found.values()) <= binom.isf(1e-4, attempts, 2**-LOW_BITS), found


@pytest.mark.parametrize(
    ("name", "least"),
    [("ask-first", 6), ("own-mistakes", 6), ("grind", 6), ("lucky-draws", 6), ("adversarial", 1)],
)
def test_without_the_witness_the_forgery_works_and_screening_stops_it(trials, name, least):
    found = trials.self_attested(name, 6)
    assert found["paper"] >= least and found["paper_screened"] == 0


@pytest.fixture
def innocent(simulation):
    """A log against an API that always answers with the forger's runner-up, and its lucky draws."""
    log = theft(simulation, 900, owner=simulation.register(digit_model(0), mapping=ROBUST))

    def api(rows):
        return log.owner.model(rows).argsort(axis=1)[:, -2]

    return log, api, log.drawn == api(log.rows)


def test_the_lucky_draws_alone_would_convict_but_each_gap_counts_as_lost(simulation, innocent):
    log, api, lucky = innocent
    victim = np.eye(10)[log.records["label"][lucky]]
    assert evidence.bits(victim, api(log.rows[lucky]), log.drawn[lucky]) > 150
    finding = simulation.hear(
        log.owner, log.owner.witnessed(SUSPECT, log.records[lucky], log.rows[lucky]), api
    )[0]
    assert finding.outcome == "inconclusive" and finding.logs[0].unopened > 600


@pytest.mark.parametrize("pooled", [False, True])
def test_a_log_is_tested_in_the_witnesss_order(simulation, innocent, pooled):
    log, api, lucky = innocent
    order = np.argsort(~lucky)
    finding = simulation.hear(
        log.owner, log.owner.witnessed(SUSPECT, log.records[order], log.rows[order], pooled), api
    )[0]
    assert finding.outcome == "inconclusive" and finding.bits < 0 and not finding.logs[0].unopened


def test_a_lucky_draw_cannot_be_shown_twice(simulation, innocent):
    log, api, lucky = innocent
    again = np.flatnonzero(lucky)[:1].repeat(50)
    assert failed(
        simulation.hear(log.owner, log.owner.witnessed(SUSPECT, log.records[again], log.rows[again]), api)[0]
    ) == ["step-1"]


def test_scores_supplied_after_the_draws_would_convict_but_do_not_open_the_log(simulation):
    log, api = theft(simulation, 300), simulation.model(digit_model(1))
    answers = log_probabilities(api(log.rows))
    # The suspect's own scores, but for the drawn class, which then stands out in the residual.
    offered = log.records["candidates"]
    log.records["scores"] = np.take_along_axis(answers, offered, 1) - (offered == log.drawn[:, None])
    assert betting.curve(bets(log.records, log.drawn, answers.argmax(axis=1), answers))[-1] > 300
    assert failed(simulation.hear(log.owner, log.claim(), api)[0]) == ["step-1"]


def test_only_the_client_for_whom_a_draw_was_made_can_count_it(simulation):
    log = theft(simulation)
    records = log.owner.records(log.rows, b"a" * 16)
    log.owner.ask_witness(b"b" * 16, log.owner._hashed(records))
    finding = simulation.hear(log.owner, log.owner.witnessed(SUSPECT, records, log.rows), log.api)[0]
    assert failed(finding) == ["step-1"] and "another client" in finding.reason


def test_another_owners_draws_are_no_evidence(simulation):
    first, second = theft(simulation), theft(simulation)
    assert failed(
        simulation.hear(second.owner, second.owner.witnessed(SUSPECT, first.records, first.rows), first.api)[
            0
        ]
    ) == ["step-1"]


def test_charges_come_from_the_witness_across_owners_and_rise_with_each_hearing(simulation):
    theft(simulation, 1)  # logs 1 and 2
    log = theft(simulation)  # the pooled log is 3, the client's 4
    chosen = 1 + charges.for_description(SUSPECT)  # the first scheme, and this description
    paid = [simulation.hear(log.owner, log.claim(), log.api)[0].logs[0].charge for _ in range(3)]
    assert paid == pytest.approx(np.log2(4 * 5) + np.log2([1 * 2, 2 * 3, 3 * 4]) + chosen)
    assert simulation.hear(log.owner, log.claim(pooled=True), log.api)[0].logs[0].charge == pytest.approx(
        np.log2(3 * 4 * 2) + chosen
    )


UNUSUAL = ("route", "api_version", "request", "answer", "columns", "scores")


def test_the_weights_of_all_charged_descriptions_sum_to_at_most_1():
    """Counted by asking the parser, so that a new choice which nobody pays for fails here."""
    listed = {
        "format": [name for name, wire in FORMATS.items() if wire.is_usual],
        "scale": (None, *get_args(Scale)),
        "layout": get_args(Layout),
        "size": (None, *get_args(Size)),
        "labels": get_args(suspect.Labels),
    }
    free = {"url": "https://a/path", "model": "m", "input": "x", "output": "y", "auth": "secret"}
    harmless = {"version", "requests_per_second"}
    assert Suspect.model_fields.keys() == {*listed, *free, "auth_header", *harmless, *UNUSUAL}

    weight = 0
    for *values, header in product(*listed.values(), get_args(AuthHeader)):
        with suppress(InvalidInput):
            fields = free | dict(zip(listed, values, strict=True)) | {"auth_header": header}
            weight += charges.FREE_VALUES * 2 ** -charges.for_description(
                Suspect.parse(fields, "the suspect")
            )
    # Each has two forms: plain, and asking for every score. The rest of the weight is for the unusual ones.
    assert 0.97 < 2 * weight <= 63 / 64 + 1e-9


def test_the_weights_of_the_unusual_descriptions_sum_to_at_most_the_rest():
    """With every renaming of three columns, and as many keys, pointers and constants as are paid for."""
    renamings = [
        dict(zip(ours, theirs, strict=True)) or None
        for count in range(4)
        for ours in combinations("abc", count)
        for theirs in permutations("xyz"[:count])
    ]
    values = [*range(100), *"abcdefgh", True, None]
    templates = [
        ("$columns", 1),
        *(({"x": "$columns", "key": value}, charges.FREE_VALUES) for value in values),
    ]
    pointers = [(None, 1), ("/risk", charges.FREE_VALUES - 1), *((f"/risk/{at}", 1) for at in range(20))]
    of_templates = charges.FREE_VALUES * sum(
        keys * names * 2 ** -charges.for_template(json.dumps(template), pointer)
        for (template, keys), (pointer, names) in product(templates, pointers)
    )
    assert 0.4 < of_templates <= 1
    weight = 0
    for (name, wire), columns, scores, version in product(
        FORMATS.items(), renamings, [None, "logit"], [None, "v1"]
    ):
        for route in (None, *wire.other_routes):
            fields = {"route": route, "columns": columns, "scores": scores, "api_version": version}
            if not wire.is_usual or any(fields.values()):
                plain, other = (
                    2
                    ** -charges.for_description(
                        Suspect.model_construct(format=name, labels=labels, **fields), 3
                    )
                    for labels in (None, "derived")
                )
                others = (1 if wire.takes_files else 120) * 4 * 3 - 1  # preparations, labels and headers
                ways = 2 * charges.FREE_VALUES * (charges.FREE_VALUES if version else 1)
                weight += ways * (plain + others * other)
    assert 0.5 / 64 < weight <= 1 / 64 + 1e-9
