"""Ways around the betting test that convicted an innocent API or let a thief off, before the real rules."""

import numpy as np
import pytest
from onnx import helper
from scipy.special import softmax

from attacks.lookup import Copy
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT
from dawn import charges
from dawn.errors import InvalidInput
from dawn.filings import Exhibits, Opening
from dawn.inference.suspect import Suspect
from dawn.inputs.mapping import MappingSpec
from experiments import wrong_verdicts
from experiments.digits import dense, digit_model, digits, fitted, fresh_digits, onnx_of, random_linear
from tests.judge.cases import theft

ROBUST = MappingSpec(name="robust", noise=[0.02])


def contest(simulation, accused, heard, **options):
    opening = Opening(card=accused.card, salt=accused.salt.hex())
    return simulation.contest(
        accused, opening, Exhibits(accused.file, b"", fresh_digits(0, 0)), heard, **options
    )


@pytest.mark.slow
@pytest.mark.parametrize("trick", [wrong_verdicts.sigmoid_batch, wrong_verdicts.quantised_batch])
def test_batch_mates_chosen_after_the_draws_convict_nobody(simulation, trick):
    hearing = trick(simulation, 0).hearing
    assert hearing.triggers_shown >= 300 and hearing.bits < 0


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1], ids=["accused-registered-first", "claimant-registered-first"])
def test_an_accused_framed_through_its_own_gateway_wins_its_contest(simulation, seed):
    played = wrong_verdicts.own_gateway(simulation, seed)
    assert played.hearing.outcome == "demonstrated" and not played.is_wrong


@pytest.mark.slow
def test_a_framed_accused_wins_though_the_claimant_hides_its_lost_bets(simulation):
    """Then the accused's own model gives most of the answers that were opened, and they all win."""
    forger, accused = (
        simulation.register(random_linear([64], 10)),
        simulation.register(digit_model(0), mapping=ROBUST),
    )
    rows, random = fresh_digits(4400, 0), np.random.default_rng(0)
    records, natural = forger.records(rows), accused.model(rows).argmax(axis=1)
    records, rows, natural = (each[records["label"] != natural] for each in (records, rows, natural))
    for record, own in zip(records, natural, strict=True):
        other = random.choice([each for each in record["candidates"] if each != own])
        record["candidates"][:2], record["weights"][2:] = sorted([own, other]), 0
    lost = forger.draw(records) != natural
    gateway = SimulatedGateway(simulation, accused, rate=1)
    voided = lost & (random.random(len(rows)) < 0.37)
    gateway(rows[voided])

    def api(sent):
        is_voided = np.abs(rows[voided] - sent).max(axis=1).min() < 0.02
        return (gateway if is_voided else accused.model)(sent).argmax(axis=1)

    opened = voided | ~lost
    filing = forger.witnessed(SUSPECT, records[opened], rows[opened])
    heard = simulation.hear(forger, filing, api, threshold=8)[1]  # 64 bits would take three times the draws
    assert simulation.contest(accused, *gateway.contest(), heard).outcome == "overturned"


@pytest.mark.parametrize(
    "shown", [lambda p: p * 1e-50, lambda p: 0.1 + 1e-12 * (p - 0.1)], ids=["tiny-scores", "tiny-lead"]
)
def test_a_thief_cannot_hide_its_labels_in_what_a_flat_model_would_match(simulation, shown):
    flat, stolen = simulation.register(dense([(np.zeros((64, 10)), -np.ones(10))])), theft(simulation)
    heard = simulation.hear(
        stolen.owner, stolen.claim(), lambda rows: shown(softmax(stolen.api(rows).astype(float), axis=1))
    )[1]
    assert contest(simulation, flat, heard).outcome == "upheld"


def test_a_thief_whose_queries_were_all_extreme_does_not_overturn_a_witnessed_verdict(simulation):
    unrelated, owner = (
        simulation.register(digit_model(1)),
        simulation.register(without_first_column(np.arange(1, 64))),
    )
    rows = np.hstack([np.full((80, 1), 1e16, np.float32), fresh_digits(80, 0)[:, 1:]])
    copy = Copy(owner.model, rows, owner.draw(records := owner.records(rows)))
    heard = simulation.hear(owner, owner.witnessed(SUSPECT, records, rows), copy)[1]
    assert contest(simulation, unrelated, heard).outcome == "inconclusive"


@pytest.mark.parametrize("marked", ["nothing", "the-triggers", "the-judges-queries"])
def test_a_thief_gains_nothing_by_running_a_gateway(simulation, marked):
    """It registered its true copy after the owner, and opens its own log."""
    stolen = theft(simulation, 150)
    copy = dense(fitted(stolen.rows, stolen.drawn, seed=0, width=256, epochs=250))
    thief = simulation.register(copy, mapping=ROBUST)
    gateway = SimulatedGateway(simulation, thief, rate=0.3)
    gateway(stolen.rows if marked == "the-triggers" else fresh_digits(100, 9))
    api = thief.model if marked == "nothing" else gateway
    finding, heard = simulation.hear(stolen.owner, stolen.claim(), api)
    assert finding.outcome == "demonstrated"
    assert simulation.contest(thief, *gateway.contest(), heard).outcome == "upheld"


def test_a_thief_cannot_pass_a_copy_off_as_an_older_model_that_marks_every_trigger(simulation):
    older, stolen = simulation.register(digit_model(1), mapping=ROBUST), theft(simulation)
    gateway = SimulatedGateway(simulation, older, rate=1)
    gateway(stolen.rows)
    heard = simulation.hear(stolen.owner, stolen.claim(), stolen.api)[1]
    assert simulation.contest(older, *gateway.contest(), heard).outcome == "inconclusive"


@pytest.mark.parametrize(
    "field", [{"auth": "key"}, {"url": SUSPECT.url + "/acme"}, {"input": "x"}, {"output": "y"}], ids=str
)
def test_the_credential_path_and_names_are_charged_and_signed(simulation, field, monkeypatch):
    def heard(suspect):
        simulation.reset()
        stolen = theft(simulation)
        return simulation.hear(stolen.owner, stolen.claim(suspect), stolen.api)[0]

    plain, described = heard(SUSPECT), heard(SUSPECT.model_copy(update=field))
    assert described.logs[0].charge == plain.logs[0].charge  # one allowance covers them all
    monkeypatch.setattr(charges, "FREE_VALUES", 2 * charges.FREE_VALUES)
    assert heard(SUSPECT.model_copy(update=field)).logs[0].charge == pytest.approx(plain.logs[0].charge + 1)
    assert described.description != plain.description
    assert "key" not in described.description.model_dump_json()


@pytest.mark.parametrize("path", ["/acme/../mallory", "/acme/%2e%2E/mallory", "/acme/./x", "//x", "/a%2Fb"])
def test_a_path_that_leads_elsewhere_is_refused(path):
    with pytest.raises(InvalidInput, match="its path"):
        Suspect.parse({"url": f"https://api.example{path}", "model": "m"}, "the suspect")


@pytest.mark.parametrize("value", [3e38, np.inf, np.nan])
def test_one_extreme_row_does_not_defeat_an_honest_contest(simulation, value):
    """The forger's model ignores a column, on which the accused's overflows."""
    (matrix, bias), *rest = fitted(digits()[0][:1000], digits()[1][:1000], 1)
    picked = np.arange(1, 64)
    accused = simulation.register(dense([(50 * np.eye(64), np.zeros(64)), (matrix / 50, bias), *rest]))
    forger = simulation.register(without_first_column(picked))
    rows = np.float32(np.random.default_rng(0).uniform(0, 1, (300, 64)))

    def api(sent):
        return np.nan_to_num(accused.model.run(sent, accused.model.output)).argmax(axis=1)

    rows = rows[api(rows) != forger.model(rows).argmax(axis=1)]
    rows = forger.variants_that_draw(rows, api(rows))
    rows[0, 0] = value
    finding, heard = simulation.hear(
        forger, forger.self_attested(SUSPECT, rows), api, self_attested="unscreened"
    )
    assert finding.outcome == "demonstrated"
    assert contest(simulation, accused, heard).outcome == "overturned"


def without_first_column(columns):
    nodes = [
        helper.make_node("Gather", ["input", "columns"], ["kept"], axis=1),
        helper.make_node("MatMul", ["kept", "w"], ["scores"]),
    ]
    matrix = np.float32(np.random.default_rng(0).normal(size=(len(columns), 10)))
    return onnx_of(nodes, {"columns": columns, "w": matrix}, [64], 10)


def test_a_claimant_cannot_earn_upheld_by_contesting_its_own_verdict(simulation):
    stolen = theft(simulation)
    heard = simulation.hear(stolen.owner, stolen.claim(), stolen.api)[1]
    assert contest(simulation, stolen.owner, heard).outcome == "rejected"
    straw = simulation.register(digit_model(2))  # the claimant again, under another address
    assert contest(simulation, straw, heard, control=False).outcome == "rejected"
    assert contest(simulation, straw, heard, control=True).outcome == "upheld"


def test_a_thief_behind_a_dummy_class_loses_its_contest(simulation):
    played = wrong_verdicts.dummy_class(simulation, 0)
    assert played.hearing.outcome == "demonstrated" and not played.is_wrong


@pytest.mark.parametrize("with_reference", [False, True])
def test_no_request_announces_a_hearing(simulation, with_reference):
    stolen, honest, warned = theft(simulation), simulation.model(digit_model(1)), []
    simulation.reference = fresh_digits(100, 5) if with_reference else None

    def wary(rows):
        warned.extend(row for row in rows if len(np.unique(row)) < 10)
        return honest(rows) if warned else stolen.api(rows)

    assert simulation.hear(stolen.owner, stolen.claim(), wary)[0].outcome == "demonstrated"


@pytest.mark.parametrize(
    ("answers", "cause"),
    [
        (lambda scores: scores.argmax(axis=1) + 1, "index-from-1"),
        (lambda scores: scores[:, ::-1], "another order"),
        (lambda scores: scores[:, :7], "7 scores"),
        (lambda scores: np.zeros(len(scores)), "the same class"),
    ],
    ids=["from-1", "reversed", "narrow", "constant"],
)
def test_answers_that_do_not_fit_the_task_are_inconclusive(simulation, answers, cause):
    stolen, honest = theft(simulation, 80), simulation.model(digit_model(1))
    finding = simulation.hear(stolen.owner, stolen.claim(), lambda rows: answers(honest(rows)))[0]
    assert finding.outcome == "inconclusive" and cause in finding.reason


def test_a_thief_that_returns_class_values_from_1_is_convicted_once_it_is_so_described(simulation):
    stolen = theft(simulation)

    def api(rows):
        return stolen.api(rows).argmax(axis=1) + 1

    assert simulation.hear(stolen.owner, stolen.claim(), api)[0].outcome == "inconclusive"
    described = SUSPECT.model_copy(update={"labels": "index-from-1"})
    assert simulation.hear(stolen.owner, stolen.claim(described), api)[0].outcome == "demonstrated"
