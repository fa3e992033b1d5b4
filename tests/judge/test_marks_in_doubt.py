"""Hearings and contests on marks in which the judge cannot see enough, and so decides nothing."""

import pytest

from attacks.lookup import Copy
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, SimulatedCourt
from dawn import limits
from dawn.inputs.mapping import MappingSpec
from experiments.digits import digit_model, fresh_digits
from tests.judge.cases import theft
from tests.judge.findings import ROBUST, framed_on_marks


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


@pytest.mark.parametrize(
    ("erase", "room", "cause"), [(True, 4000, "does not show"), (False, 100, "could record")]
)
def test_a_framed_accused_does_not_lose_by_what_the_judge_cannot_see(
    simulation, monkeypatch, erase, room, cause
):
    monkeypatch.setattr(limits, "RECORDED_ANSWERS", room)
    contest = framed_on_marks(simulation, erase)
    assert contest.outcome == "inconclusive" and cause in contest.reason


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
