"""The paper's five steps and first rule. Each test breaks one of them."""

from dataclasses import replace

import numpy as np
import pytest

from attacks.lookup import Copy
from attacks.simulation import SUSPECT
from dawn.errors import Unavailable
from dawn.filings import Exhibits
from dawn.outputs.answers import log_probabilities
from experiments.digits import digit_model, digits, fresh_digits, random_linear
from tests.judge.cases import failed, theft
from tests.judge.findings import ROBUST

UNSCREENED = {"self_attested": "unscreened"}


def rejected_by(step, simulation, stolen, filing, cause, **terms):
    finding, kept = simulation.hear(stolen.owner, filing, stolen.api, **UNSCREENED | terms)
    assert (finding.outcome, failed(finding), kept) == ("rejected", [step], None)
    assert cause in finding.reason
    assert not stolen.api.asked


@pytest.mark.parametrize("scored", [True, False])
def test_a_strong_mark_is_proved_with_at_most_31_triggers(simulation, scored):
    stolen = theft(simulation, 200)
    stolen.api.scored = scored
    finding, kept = simulation.hear(stolen.owner, stolen.claim(), stolen.api)
    assert (finding.outcome, finding.grade, failed(finding)) == ("demonstrated", "witnessed", [])
    assert finding.bits >= 64 and finding.triggers_shown <= 31 and kept
    assert (finding.paper.error_rate, finding.paper.triggers) == (0, finding.triggers_shown)
    assert finding.queries == len(stolen.api.asked)


def test_a_self_attested_claim_pays_for_every_registered_watermark(simulation):
    stolen = theft(simulation, witnessed=False)
    alone = simulation.hear(
        stolen.owner, stolen.owner.self_attested(SUSPECT, stolen.rows), stolen.api, **UNSCREENED
    )[0]
    stolen.owner.self_attested(SUSPECT, stolen.rows, others=1021)
    among = simulation.hear(
        stolen.owner, stolen.owner.self_attested(SUSPECT, stolen.rows), stolen.api, **UNSCREENED
    )[0]
    assert alone.outcome == among.outcome == "demonstrated"
    assert among.logs[0].charge - alone.logs[0].charge == pytest.approx(10 + np.log2(6 / 2))
    assert among.triggers_shown > alone.triggers_shown


def test_step_1_an_unregistered_watermark(simulation):
    stolen = theft(simulation, witnessed=False)
    filing = replace(stolen.owner, commit_root=lambda *_: None).self_attested(SUSPECT, stolen.rows)
    rejected_by("step-1", simulation, stolen, filing, "not on the board")


@pytest.mark.parametrize("witnessed", [True, False])
def test_step_1_a_changed_trigger(simulation, witnessed):
    stolen = theft(simulation, witnessed=witnessed)
    filing = stolen.claim() if witnessed else stolen.owner.self_attested(SUSPECT, stolen.rows)
    stolen.rows[4, 9] += 0.5
    rejected_by("step-1", simulation, stolen, filing, "trigger 5 was changed")


def test_step_1_a_trigger_left_out_of_a_self_attested_watermark(simulation):
    stolen = theft(simulation, witnessed=False)
    claim, whole = stolen.owner.self_attested(SUSPECT, stolen.rows, stolen.records)
    rejected_by(
        "step-1",
        simulation,
        stolen,
        (claim, Exhibits(whole.model, stolen.records[1:].tobytes(), stolen.rows[1:])),
        "left out",
    )


def test_step_1_one_draw_counts_once(simulation):
    stolen = theft(simulation, 1, witnessed=False)
    rejected_by(
        "step-1",
        simulation,
        stolen,
        stolen.owner.self_attested(SUSPECT, stolen.rows.repeat(50, axis=0)),
        "same input",
    )


def test_step_1_another_key_than_the_committed_one(simulation):
    stolen = theft(simulation, witnessed=False)
    rejected_by(
        "step-1",
        simulation,
        stolen,
        replace(stolen.owner, key=bytes(32)).self_attested(SUSPECT, stolen.rows),
        "marking key",
    )


def test_step_1_triggers_of_the_wrong_shape(simulation):
    stolen = theft(simulation)
    claim, exhibits = stolen.claim()
    rejected_by(
        "step-1",
        simulation,
        stolen,
        (claim, replace(exhibits, inputs=stolen.rows.reshape(-1, 8, 8))),
        "shape",
    )


def test_step_2_a_watermark_registered_for_another_model(simulation):
    stolen = theft(simulation, witnessed=False)
    other = replace(
        stolen.owner, commit_root=lambda root, n: simulation.post(stolen.owner.owner, root, b"x" * 32, n)
    )
    rejected_by("step-2", simulation, stolen, other.self_attested(SUSPECT, stolen.rows), "another model")


def test_step_2_another_file_or_card_than_the_registered_one(simulation):
    stolen = theft(simulation)
    claim, exhibits = stolen.claim()
    rejected_by("step-2", simulation, stolen, (claim, replace(exhibits, model=digit_model(2))), "file is not")
    relabelled = claim.model_copy(update={"card": claim.card.replace('"0","1"', '"1","0"')})
    rejected_by("step-2", simulation, stolen, (relabelled, exhibits), "card")


def test_step_3_a_model_that_is_not_on_the_board(simulation):
    stolen = theft(simulation)
    del simulation.board[stolen.owner.owner, stolen.owner.commitment]
    rejected_by("step-3", simulation, stolen, stolen.claim(), "not on the board")


def test_rule_1_a_watermark_older_than_its_model(simulation):
    stolen = theft(simulation, witnessed=False)
    filing = stolen.owner.self_attested(SUSPECT, stolen.rows)
    del simulation.board[stolen.owner.owner, stolen.owner.commitment]
    simulation.post(stolen.owner.owner, stolen.owner.commitment)
    rejected_by("rule-1", simulation, stolen, filing, "before the model")


def test_step_4_an_independent_suspect(simulation):
    stolen = theft(simulation, owner=simulation.register(digit_model(0), mapping=ROBUST))
    finding, kept = simulation.hear(stolen.owner, stolen.claim(), simulation.model(digit_model(1)))
    assert (finding.outcome, failed(finding), kept) == ("not-demonstrated", ["step-4"], None)
    assert not finding.paper.below_tolerance


def test_step_5_marks_that_are_the_models_own_answers(simulation):
    stolen = theft(simulation, witnessed=False)
    liar = replace(stolen.owner, model=lambda rows: -stolen.owner.model(rows))
    rows = liar.variants_that_draw(stolen.rows, stolen.owner.model(stolen.rows).argmax(axis=1))
    rejected_by("step-5", simulation, stolen, liar.self_attested(SUSPECT, rows), "model's answer")


def test_step_5_a_mark_equal_to_its_records_label(simulation):
    stolen = theft(simulation, witnessed=False)
    stolen.records["candidates"][stolen.records["label"] == 0] = np.arange(9)
    stolen.records["weights"][stolen.records["label"] == 0, 0] = 65535
    rejected_by(
        "step-5",
        simulation,
        stolen,
        stolen.owner.self_attested(SUSPECT, stolen.rows, stolen.records),
        "equals",
    )


def test_the_self_attested_grade_is_refused_unless_the_operator_allows_it(simulation):
    stolen = theft(simulation, witnessed=False)
    filing = stolen.owner.self_attested(SUSPECT, stolen.rows)
    rejected_by("grade", simulation, stolen, filing, "refuses", self_attested="refused")
    rejected_by("screening", simulation, stolen, filing, "no shadow model", self_attested="screened")
    simulation.shadows = [simulation.model(digit_model(2))]
    assert (
        simulation.hear(stolen.owner, filing, stolen.api, self_attested="screened")[0].outcome
        == "demonstrated"
    )


@pytest.mark.parametrize(("count", "outcome"), [(60, "inconclusive"), (130, "demonstrated")])
def test_the_papers_rule_needs_a_whole_large_watermark(simulation, count, outcome):
    stolen = theft(simulation, count, witnessed=False)
    finding = simulation.hear(
        stolen.owner,
        stolen.owner.self_attested(SUSPECT, stolen.rows),
        stolen.api,
        paper_rule=True,
        **UNSCREENED,
    )[0]
    assert (finding.outcome, finding.triggers_shown) == (outcome, count)


def test_a_dead_suspect_sees_no_trigger(simulation):
    def dead(_):
        raise Unavailable("cannot reach it")

    stolen = theft(simulation)
    finding = simulation.hear(stolen.owner, stolen.claim(), dead)[0]
    assert (finding.outcome, finding.triggers_shown) == (
        "inconclusive",
        0,
    ) and "cannot reach it" in finding.reason


def test_refused_triggers_count_against_the_claim_and_leave_it_inconclusive(simulation):
    stolen = theft(simulation, 40)

    def choosy(rows):
        if np.abs(rows[:, None] - stolen.rows[::3]).max(axis=2).min() < 0.05:
            raise Unavailable("refused")
        return stolen.api(rows)

    finding = simulation.hear(stolen.owner, stolen.claim(), choosy)[0]
    assert finding.outcome == "inconclusive" and finding.answers_missing >= 14


def test_a_suspect_that_looks_its_training_set_up_gains_nothing(simulation):
    stolen = theft(simulation)
    known, honest = {row.tobytes() for row in stolen.rows}, simulation.model(digit_model(1))

    def evasive(rows):
        return np.where([[row.tobytes() in known] for row in rows], honest(rows), stolen.api(rows))

    finding = simulation.hear(stolen.owner, stolen.claim(), evasive)[0]
    assert finding.outcome == "demonstrated"
    distances = np.abs(np.array(stolen.api.asked)[:, None] - stolen.rows).max(axis=2).min(axis=1)
    assert (distances > 0.05).sum() >= finding.triggers_shown // 5  # decoys


@pytest.mark.parametrize("classes", [2, 3, 1000, 10_000])
def test_any_number_of_classes(simulation, classes):
    owner, rows = (
        simulation.register(random_linear([64], classes)),
        fresh_digits(400 if classes < 4 else 30, 0) - 0.3,
    )
    records = owner.records(rows)
    drawn, filing = owner.draw(records), owner.witnessed(SUSPECT, records, rows)
    assert simulation.hear(owner, filing, Copy(owner.model, rows, drawn))[0].outcome == "demonstrated"
    unmarked = simulation.hear(owner, filing, owner.model)[0]
    assert unmarked.outcome == "inconclusive" and unmarked.bits < 0 and "no near copy" in unmarked.reason


def test_labels_match_by_committed_names_or_by_the_judges_own_data(simulation):
    names = list("abcdefghij")
    stolen = theft(simulation, owner=simulation.register(digit_model(0), labels=names))

    def outcome(labels, api):
        finding = simulation.hear(
            stolen.owner, stolen.claim(SUSPECT.model_copy(update={"labels": labels})), api
        )[0]
        return finding.outcome

    def named(rows):
        return [names[top] for top in stolen.api(rows).argmax(axis=1)]

    def reversed_classes(rows):
        return np.exp(log_probabilities(stolen.api(rows)))[:, ::-1]

    assert [outcome("index", named), outcome("names", named)] == ["inconclusive", "demonstrated"]
    assert [outcome("index", reversed_classes), outcome("derived", reversed_classes)] == [
        "inconclusive",
        "rejected",
    ]
    simulation.reference = digits()[0][1000:]
    assert outcome("derived", reversed_classes) == "demonstrated"
