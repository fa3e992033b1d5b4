"""Hearings and contests on marks in which the judge cannot see enough, and so decides nothing."""

import numpy as np
import pytest

from attacks import framing
from attacks.lookup import Copy
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, SimulatedCourt
from dawn import limits
from dawn.inputs.mapping import MappingSpec
from experiments.digits import digit_model, fresh_digits, random_linear
from tests.judge.cases import theft

ROBUST = MappingSpec(name="robust", noise=[0.02])


@pytest.fixture
def simulation():
    return SimulatedCourt(0)


@pytest.mark.parametrize(
    ("mapping", "queries", "cause"),
    [(MappingSpec(name="identity"), 1000, "without its marks"), (ROBUST, 200, "has only")],
)
def test_a_live_reseller_of_the_owners_gateway_is_never_cleared(simulation, mapping, queries, cause):
    owner = simulation.register(digit_model(0), mapping=mapping)
    (gateway := SimulatedGateway(simulation, owner, rate=0.1))(fresh_digits(queries, 0), "thief")
    claim = gateway.claim(SUSPECT, "thief")
    finding = simulation.hear(owner, claim, lambda rows: gateway(rows, "thief"))[0]
    assert finding.outcome == "inconclusive" and cause in finding.reason


def test_an_independent_model_is_still_cleared(simulation):
    case = theft(simulation, 100)
    assert (
        simulation.hear(case.owner, case.claim(), simulation.model(digit_model(1)))[0].outcome
        == "not-demonstrated"
    )


@pytest.mark.parametrize("hidden", ["nothing", "an erased mark", "unrecorded triggers"])
def test_a_framed_accused_does_not_lose_by_what_the_judge_cannot_see(simulation, monkeypatch, hidden):
    forger, accused = (
        simulation.register(random_linear([64], 10)),
        simulation.register(digit_model(0), mapping=ROBUST),
    )
    (gateway := SimulatedGateway(simulation, accused, rate=0.3))(fresh_digits(10, 77), "early")
    rows, random = fresh_digits(700, 0), np.random.default_rng(0)
    filing = framing.through_its_gateway(
        forger, SUSPECT, rows, lambda some: accused.model(some).argmax(axis=1), gateway, 0.92 * 0.02, random
    )
    if hidden == "an erased mark":
        gateway.erase("early")
    if hidden == "unrecorded triggers":
        monkeypatch.setattr(limits, "RECORDED_ANSWERS", 100)
    heard = simulation.hear(forger, filing, gateway)[1]
    outcome = simulation.contest(accused, *gateway.contest(), heard).outcome
    assert outcome == ("overturned" if hidden == "nothing" else "inconclusive")


def test_a_thief_who_serves_only_its_lucky_marks_overturns_nothing(simulation):
    case = theft(simulation, 500)
    thief = simulation.register(digit_model(1), mapping=ROBUST)
    gateway = SimulatedGateway(simulation, thief, rate=1)
    is_lucky = gateway(case.rows).argmax(axis=1) == case.drawn
    lucky = Copy(thief.model, case.rows[is_lucky], case.drawn[is_lucky])
    finding, heard = simulation.hear(case.owner, case.claim(), lambda rows: lucky(rows).argmax(axis=1))
    assert finding.outcome == "demonstrated"
    contest = simulation.contest(thief, *gateway.contest(), heard)
    assert contest.outcome == "inconclusive" and "lucky" in contest.reason
