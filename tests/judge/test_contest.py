"""The paper's rules 2 to 4, and the ways to cheat in a contest."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import onnx
import pytest

from attacks.lookup import Copy
from attacks.simulation import SUSPECT
from dawn.filings import Exhibits, Opening
from dawn.inputs.mapping import MappingSpec
from dawn.schemes import transcript
from experiments.digits import dense, digit_model, digits, fitted, fresh_digits
from tests.judge.cases import failed, theft

NO_ROWS = np.empty((0, 64), np.float32)
ROBUST = MappingSpec(name="robust", noise=[0.02])


def forge(simulation, pirate, api):
    """A self-attested verdict against an API that never copied the pirate."""
    rows = np.float32(np.random.default_rng(0).uniform(0, 1, (600, 64)))
    answers = api(rows)
    answers = answers.argmax(axis=1) if answers.ndim == 2 else answers
    differs = answers != pirate.model(rows).argmax(axis=1)
    filing = pirate.self_attested(SUSPECT, pirate.variants_that_draw(rows[differs], answers[differs]))
    finding, heard = simulation.hear(pirate, filing, api, self_attested="unscreened")
    assert finding.outcome == "demonstrated"
    return heard


def contest(simulation, accused, heard, records=b"", rows=NO_ROWS):
    opening = Opening(card=accused.card, salt=accused.salt.hex(), key=accused.key.hex())
    finding = simulation.contest(accused, opening, Exhibits(accused.file, bytes(records), rows), heard)
    return finding.outcome, failed(finding)


@pytest.mark.parametrize("labels_only", [False, True])
def test_the_earlier_model_overturns_a_forgery(simulation, labels_only):
    owner, pirate = simulation.register(digit_model(0)), simulation.register(digit_model(1))
    api = (lambda rows: owner.model(rows).argmax(axis=1)) if labels_only else owner.model
    assert contest(simulation, owner, forge(simulation, pirate, api)) == ("overturned", [])


def test_rule_2_only_a_published_model_refutes(simulation):
    owner, pirate = simulation.register(digit_model(0)), simulation.register(digit_model(1))
    heard = forge(simulation, pirate, owner.model)
    assert contest(simulation, replace(owner, file=digit_model(2)), heard) == ("upheld", ["rule-2"])
    del simulation.board[owner.owner, owner.commitment]
    assert contest(simulation, owner, heard) == ("upheld", ["rule-2"])


def test_rule_3_the_claim_holds_against_a_model_published_later(simulation):
    claimant = simulation.register(digit_model(1))
    heard = forge(simulation, claimant, simulation.model(digit_model(0)))
    assert contest(simulation, simulation.register(digit_model(0)), heard) == ("upheld", ["rule-3"])


def test_rule_4_of_two_who_accuse_each_other_the_first_published_is_the_original(simulation):
    first, second = simulation.register(digit_model(0)), simulation.register(digit_model(1))
    for key, entry in simulation.board.items():  # in one block: only the counter tells them apart
        simulation.board[key] = entry.model_copy(update={"block": 1, "timestamp": 1})
    against_first, against_second = (
        forge(simulation, second, first.model),
        forge(simulation, first, second.model),
    )
    assert (contest(simulation, first, against_first)[0], contest(simulation, second, against_second)[0]) == (
        "overturned",
        "upheld",
    )


@pytest.mark.parametrize("scored", [True, False])
def test_a_thief_who_swaps_in_an_older_innocent_model_loses(simulation, scored):
    older, stolen = simulation.register(digit_model(1)), theft(simulation)
    stolen.api.scored = scored
    assert contest(simulation, older, simulation.hear(stolen.owner, stolen.claim(), stolen.api)[1]) == (
        "upheld",
        ["answers"],
    )


@pytest.mark.parametrize("scored", [True, False])
def test_a_flat_model_registered_early_matches_nothing(simulation, scored):
    flat, stolen = simulation.register(dense([(np.zeros((64, 10)), np.zeros(10))])), theft(simulation)
    # The thief's own scores are nearly flat too, so only the limit on ties stands in its way.
    api = (
        (lambda rows: stolen.api(rows) / 1e4 - 1)
        if scored
        else (lambda rows: stolen.api(rows).argmax(axis=1))
    )
    assert contest(simulation, flat, simulation.hear(stolen.owner, stolen.claim(), api)[1]) == (
        "upheld",
        ["answers"],
    )


def test_the_same_labels_with_other_scores_do_not_match(simulation):
    *hidden, (matrix, bias) = fitted(digits()[0][:1000], digits()[1][:1000], 0)
    cooler, pirate = (
        simulation.register(dense([*hidden, (matrix / 2, bias / 2)])),
        simulation.register(digit_model(1)),
    )
    assert contest(simulation, cooler, forge(simulation, pirate, simulation.model(digit_model(0)))) == (
        "upheld",
        ["answers"],
    )


def test_an_owner_explains_the_marks_that_a_pirate_collected_from_its_gateway(simulation):
    marked = theft(simulation, owner=simulation.register(digit_model(0), mapping=ROBUST))
    pirate, gateway = simulation.register(digit_model(1)), Copy(marked.owner.model, marked.rows, marked.drawn)
    usable = marked.drawn != pirate.model(marked.rows).argmax(axis=1)
    filing = pirate.self_attested(
        SUSPECT, pirate.variants_that_draw(marked.rows[usable], marked.drawn[usable])
    )
    simulation.reference = digits()[0]
    heard = simulation.hear(pirate, filing, gateway, self_attested="unscreened")[1]
    assert contest(simulation, marked.owner, heard) == ("inconclusive", [])  # it has not opened its marks
    assert contest(simulation, marked.owner, heard, marked.records.tobytes(), marked.rows) == (
        "overturned",
        [],
    )


@pytest.mark.parametrize("trick", ["loaded-dice", "draw-again", "open-the-lucky"])
def test_a_thief_cannot_pass_the_stolen_marks_off_as_its_own(simulation, trick):
    thief, stolen = simulation.register(digit_model(1), mapping=ROBUST), theft(simulation, witnessed=False)
    usable = stolen.drawn != thief.model(stolen.rows).argmax(axis=1)
    rows, wanted, simulation.reference = stolen.rows[usable], stolen.drawn[usable], fresh_digits(50, 5)
    heard = simulation.hear(
        stolen.owner, stolen.owner.self_attested(SUSPECT, rows), stolen.api, self_attested="unscreened"
    )[1]
    if trick != "loaded-dice":
        rows, wanted = np.tile(rows, (80, 1)), np.tile(wanted, 80)
    records = thief.records(rows)
    if trick == "loaded-dice":
        records["weights"][records["candidates"] == wanted[:, None]] = 65535
    opened = (thief.draw(records) == wanted) | (trick != "open-the-lucky")
    assert contest(simulation, thief, heard, records[opened].tobytes(), rows[opened]) == (
        "upheld",
        ["answers"],
    )


def test_an_early_model_that_draws_random_numbers_wins_nothing(simulation):
    """One input could move its generator on, and so pick its answer to the next."""
    proto = onnx.load_model_from_string(digit_model(0))
    proto.graph.node.append(onnx.helper.make_node("RandomUniformLike", ["input"], ["unused"], seed=1.0))
    owner, pirate = simulation.register(proto.SerializeToString()), simulation.register(digit_model(1))
    assert contest(simulation, owner, forge(simulation, pirate, owner.model)) == ("inconclusive", [])


def test_a_model_answers_every_recorded_input_before_it_sees_the_accuseds_triggers(simulation, monkeypatch):
    accused = simulation.register(digit_model(0), mapping=ROBUST)
    heard = forge(simulation, simulation.register(digit_model(1)), accused.model)
    recorded = transcript.unpack(heard).rows
    accused.draw(records := accused.records(triggers := recorded[:20] + np.float32(0.001)))
    spy = Mock(wraps=accused.model)
    monkeypatch.setattr(simulation, "model", lambda _: spy)
    contest(simulation, accused, heard, records, triggers)
    seen = np.concatenate([call.args[0] for call in spy.call_args_list])
    first = seen[: len(recorded)].tolist()
    assert (
        len(seen) > len(first) and sorted(first) == sorted(recorded.tolist()) and first != recorded.tolist()
    )
