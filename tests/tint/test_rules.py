"""The tint's rules, by their numbers in the threat model. Most tests also show what the rule prevents."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from onnx import helper

from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, SimulatedCourt
from attacks.tint_forgeries import TINT_FORGERIES, Plot
from dawn import charges, inputs, limits
from dawn.errors import InvalidInput, Unavailable
from dawn.inference.formats import FORMATS
from dawn.inference.suspect import Suspect
from dawn.inputs.spec import InputSpec
from dawn.outputs.answers import Answers, log_probabilities
from dawn.schemes import registry, reproduction, roots, transcript
from dawn.schemes.count import count
from dawn.schemes.tint import NAME, directions, export, looks, safeguards, serving
from dawn.schemes.tint.design import Adjustments
from dawn.schemes.tint.explanation import TintTranscript
from dawn.schemes.tint.looks import Look
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.tables import INHERITED, Inheritance
from dawn.schemes.transcript import Heard
from experiments import tint_forgeries
from experiments.digits import digit_model, fresh_digits, onnx_of, parity_model, random_linear
from experiments.tint_parties import tinted_owner
from experiments.tint_verdicts import TINT_TRICKS
from tests.judge.cases import failed
from tests.judge.findings import ROBUST
from tests.kinds.cases import phrases
from tests.tint.cases import SAMPLE, Recorded, tinted
from victim_api.intake.training_sample import TrainingSample

DESCRIBED = charges.for_description(SUSPECT)


def heard(simulation, plot, *clients, api=None):
    return simulation.hear(plot.forger, plot.filing(*clients), api or plot.api)[0]


def test_1_features_that_are_fitted_after_the_draw_would_convict_and_are_rejected(simulation):
    plot = tint_forgeries.plot(simulation, 0)
    forged = plot.fitted_to(signs := plot.draw())
    assert forged.bits(signs) > 100
    finding = heard(simulation, forged)
    assert (finding.outcome, failed(finding), finding.queries) == ("rejected", ["design"], 0)


@pytest.mark.parametrize("part", ["probes", "references", "offset", "terms", "features"])
def test_1_every_part_of_the_design_is_committed(simulation, part):
    (plot := tint_forgeries.plot(simulation, 0)).draw()
    old = getattr(plot.design, part)
    if part == "terms":
        new = old.model_copy(update={"strength": 2})
    else:
        new = old | {"cuts": old["cuts"] + 1} if part == "features" else np.roll(old, 1, axis=0)
    assert heard(simulation, replace(plot, design=replace(plot.design, **{part: new}))).outcome == "rejected"
    assert heard(simulation, plot).outcome == "not-demonstrated"


def test_1_a_draw_serves_no_other_model(simulation):
    (plot := tint_forgeries.plot(simulation, 0)).draw()
    assert failed(heard(simulation, replace(plot, forger=simulation.register(digit_model(4))))) == ["design"]


def test_2_each_table_is_tested_alone_and_pays_for_all_the_others(simulation):
    (plot := tint_forgeries.plot(simulation, 0)).draw()
    clients = [plot.random.bytes(16) for _ in range(2000)]
    tables = [plot.draw(each) for each in clients]
    lucky = [each for each in tables if (plot.directions[0].entries * each).sum() > 0]
    assert plot.bits(np.sign(np.sum(lucky, axis=0))) > 100
    finding = heard(simulation, plot, *clients)
    assert finding.outcome == "not-demonstrated" and finding.bits < 0
    shared, *of_clients = finding.logs
    assert [log.charge - shared.charge for log in of_clients] == pytest.approx([32 + math.log2(15)] * 999)


def test_2_only_the_first_draw_of_a_log_counts(simulation):
    (plot := tint_forgeries.plot(simulation, 0)).draw()
    (second := plot.mixed(-np.eye(plot.design.dimensions))).draw()
    assert (heard(simulation, second).outcome, heard(simulation, plot).outcome) == (
        "rejected",
        "not-demonstrated",
    )


def test_3_the_judge_picks_the_order_and_the_claim_changes_no_request(simulation):
    (plot := tint_forgeries.plot(simulation, 0)).draw()
    client = b"c" * 16

    def requests(secret, *clients):
        simulation.secret = secret
        simulation.forget_hearings()
        heard(simulation, plot, *clients, api=(api := Recorded(plot.api)))
        return api.requests

    first, other = requests(1), requests(2)
    assert first == requests(1, client)
    assert first[7:] != other[7:] and sorted(first[7:]) == sorted(other[7:])
    assert sorted(first[7:]) == sorted(row.tobytes() for row in plot.design.probes)  # one to a request


def rough(simulation):
    """An innocent API whose answers to near inputs differ, so that some probes are far luckier."""
    plot, matrix = (
        tint_forgeries.plot(simulation, 0, probes=2000),
        np.random.default_rng(0).normal(size=(64, 10)),
    )
    return replace(plot, api=lambda rows: plot.forger.model(rows) + 3 * np.sin(rows @ matrix * 50))


def test_4_dropping_the_unlucky_would_convict_and_is_inconclusive(simulation):
    plot = rough(simulation)
    order = np.argsort(plot.luck(signs := plot.draw()))
    unpaid = Look.whole(plot.baseline.of(kept := order[500:]), plot.answers[kept])
    assert count(directions.of(unpaid), signs).bits > 100
    finding = heard(simulation, plot, api=plot.silencing(order[:500]))
    assert (finding.outcome, finding.triggers_shown) == ("inconclusive", 2000) and finding.bits < 0


@pytest.mark.study
@pytest.mark.parametrize(
    ("name", "seed"),
    [*((name, 0) for name in TINT_TRICKS), ("tint-framed-through-marks", 1), ("tint-copy-in-own-tint", 2)],
)
def test_no_trick_wins_a_wrong_outcome(name, seed):
    played = TINT_TRICKS[name](SimulatedCourt(seed), seed)
    if name == "tint-steered-label-map":  # for some hundreds of refusals
        assert played.hearing.logs[0].charge > 500
    assert not played.is_wrong, played.hearing.reason
    if name.startswith(("tint-framed", "tint-copy")):
        assert played.hearing.outcome == "demonstrated"  # so there was a contest
    if name in ("tint-faint-blend", "tint-one-stored-answer"):
        assert played.hearing.bits > 64 and "only a trace" in played.hearing.reason


def test_a_thief_gains_nothing_by_shrinking_its_scores_on_all_but_strange_inputs(simulation):
    owner, gateway = tinted(simulation)

    def api(rows):
        return gateway(rows) * (1e-4 if rows.min() > -1 and rows.max() < 2 else 1)

    assert simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].outcome == "demonstrated"


def test_the_judges_own_inputs_keep_flat_probes_from_making_a_trace_look_large(simulation):
    """The API is flat but for a trace of the tint where the probes lie, but not on the operator's inputs."""
    owner, gateway = tinted(simulation)

    def api(rows):
        return owner.model(rows) if rows[0, 0] > 4 else 1e-4 * gateway(rows)

    assert simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].outcome == "demonstrated"
    simulation.reference = fresh_digits(50, 3) + 5 * np.eye(64, dtype=np.float32)[0]
    assert "only a trace" in simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].reason
    refusing = replace(tint_forgeries.plot(simulation, 0), api=api)
    refusing = replace(refusing, design=replace(refusing.design, probes=simulation.reference)).silencing(
        np.arange(50)
    )
    assert "size is not known" in simulation.hear(owner, gateway.tint_claim(SUSPECT), refusing)[0].reason
    numbers = itertools.count(1)

    def answering_one(rows):
        return api(rows) if next(numbers) == 2 else refusing(rows)

    assert "size is not known" in simulation.hear(owner, gateway.tint_claim(SUSPECT), answering_one)[0].reason


def test_texts_without_spaces_are_not_near_copies_of_each_other():
    kind = inputs.of(InputSpec(name="text", datatype="uint8", shape=(4096,), text="string"))
    paths = ["/".join(text.split()) for text in phrases()[0][:200]]
    points = safeguards.standardised(kind.coordinates(kind.rows([*paths, f" {paths[0].upper()}"])))
    assert np.flatnonzero(safeguards.near_copies(points, 0, 0.25)).tolist() == [0, 200]


def test_a_tint_whose_adjustments_nothing_dates_counts_as_later_than_any_table(simulation, monkeypatch):
    """By a chance that no test could wait for, the accused's early table is the claimant's own."""
    monkeypatch.setattr(roots, "root", lambda *_: b"k" * 32)
    (accused, own), (owner, gateway) = tinted(simulation), tinted(simulation)
    _, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), own)
    opening, shown = own.contest()
    assert simulation.contest(accused, opening, shown, recording).outcome == "overturned"
    adjustments = Adjustments(thresholds=[], unread=[])
    inherited = Inheritance(model=accused.commitment.hex(), salt=accused.salt.hex(), adjustments=adjustments)
    more = shown.more | {INHERITED: np.frombuffer(inherited.to_bytes(), np.uint8)}
    assert simulation.contest(accused, opening, replace(shown, more=more), recording).outcome == "upheld"


@pytest.mark.parametrize(("error", "outcome"), [(0, "overturned"), (0.01, "inconclusive")])
def test_a_recording_of_rules_2_is_overturned_only_by_its_very_answers(simulation, error, outcome):
    owner, gateway = tinted(simulation)
    recording = transcript.unpack(
        simulation.hear(owner, gateway.tint_claim(SUSPECT), lambda rows: gateway(rows) * (1 + error))[1]
    )
    document = recording.read(TintTranscript).model_copy(update={"charge": None}).to_bytes()
    old = transcript.pack(replace(recording, document=document, more={"scores": recording.more["scores"]}))
    accused = simulation.register(export.tinted_model(owner.file, gateway.card, gateway.kept(NAME)))
    key = (accused.owner, accused.commitment)
    simulation.board[key] = simulation.board[key].model_copy(update={"order": 0})
    assert (
        simulation.contest(accused, *SimulatedGateway(simulation, accused).contest(), old).outcome == outcome
    )


def test_a_verdict_names_only_the_part_of_a_pseudonym_that_is_committed(simulation):
    owner, gateway = tinted(simulation, client_strength=0.6)
    gateway(SAMPLE[:1])
    claim, exhibits = gateway.tint_claim(SUSPECT, "client")
    altered = claim.model_copy(update={"clients": [claim.clients[0][:8] + "ab" * 12]})
    assert simulation.hear(owner, (altered, exhibits), gateway)[0].named == [claim.clients[0][:8] + "00" * 12]


def test_5_every_look_is_paid_for_and_the_first_that_convicts_is_the_last(simulation):
    owner, gateway = tinted(simulation)
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), gateway)[0]
    assert (finding.outcome, finding.triggers_shown, finding.queries) == ("demonstrated", 250, 257)
    # The second log, its shared table, the first hearing, and three looks.
    assert finding.logs[0].charge == pytest.approx(DESCRIBED + math.log2(6 * 16 / 15 * 2 * 3 * 32 / 31))
    again = simulation.hear(owner, gateway.tint_claim(SUSPECT), gateway)[0]
    assert again.logs[0].charge - finding.logs[0].charge == pytest.approx(math.log2(6 / 2))


def test_6_tint_and_marks_share_one_bound(simulation):
    party = simulation.register(
        digit_model(0), mapping=ROBUST
    )  # under the identity, no accurate API is cleared
    owner, gateway = tinted(simulation, rate=0.5, party=party)
    gateway(fresh_digits(200, 3))
    api = simulation.model(digit_model(1))
    tint, marks = (
        simulation.hear(owner, each, api)[0]
        for each in (gateway.tint_claim(SUSPECT), gateway.claim(SUSPECT, "client"))
    )
    assert (tint.outcome, marks.outcome) == ("not-demonstrated", "not-demonstrated")
    # After the pooled log, the table is the second, and the client's marks the third.
    weights = (2 ** -(found.logs[0].charge - DESCRIBED) for found in (tint, marks))
    first_hearing, marks_scheme, shared_table, usual_look = 1 / 2, 1 / 2, 15 / 16, 31 / 32 / 3
    assert list(weights) == pytest.approx(
        [1 / 6 * first_hearing * shared_table * usual_look, 1 / 12 * first_hearing * marks_scheme]
    )


def test_a_usual_first_hearing_of_a_witnessed_tint_pays_at_most_15_bits(simulation):
    """In any usual format, with a path, a name and a credential, and with the largest pool of probes."""
    owner, gateway = tinted(simulation)
    finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), gateway)[0]
    paid = finding.logs[0].charge - DESCRIBED - looks.charge(1000, 1000)
    paid += looks.charge(limits.PROBES, limits.PROBES) + charges.for_missing(limits.PROBES, 0)
    for name in (name for name, wire in FORMATS.items() if wire.is_usual):
        described = Suspect(url="https://suspect.example/api", format=name, model="m", auth="secret")
        assert paid + charges.for_description(described) <= 15


def test_7_a_version_keeps_its_one_strength(simulation):
    _, gateway = tinted(simulation)
    before, again = gateway(SAMPLE), gateway.tint(TrainingSample(SAMPLE), TintOptions(strength=0.01))
    assert not again.is_new and np.array_equal(gateway(SAMPLE), before)


def test_7_two_accounts_differ_only_by_their_own_tables(simulation):
    owner, gateway = tinted(simulation, client_strength=0.6)

    def difference(rows):
        return owner.model(rows) + gateway(rows, "first") - gateway(rows, "second")

    difference(SAMPLE[:1])
    found = {}
    for name, api in (("difference", difference), ("second", lambda rows: gateway(rows, "second"))):
        finding = simulation.hear(owner, gateway.tint_claim(SUSPECT, "first", "second"), api)[0]
        found[name] = {each.client for each in finding.logs if each.state == "demonstrated"}
    first, second = (roots.pseudonym(gateway.client_number(each)).hex() for each in ("first", "second"))
    assert found == {"difference": {first}, "second": {None, second}} and finding.named == [second]


def test_7_a_client_gets_its_own_table_while_the_witness_is_down(simulation):
    owner, gateway = tinted(simulation, client_strength=0.6)

    def down(log, content):
        raise Unavailable("down")

    gateway.draw = down
    assert len(simulation.hear(owner, gateway.tint_claim(SUSPECT, "client"), gateway)[0].named) == 1


@pytest.mark.parametrize("client_strength", [0, 0.6])
def test_8_an_owner_who_serves_a_tint_overturns_a_forged_claim(simulation, client_strength):
    accused, gateway = tinted(simulation, client_strength=client_strength)
    forger, rows = simulation.register(random_linear([64], 10)), fresh_digits(200, 4)
    given = gateway(rows).argmax(axis=1)
    differs = given != forger.model(rows).argmax(axis=1)
    filing = forger.self_attested(SUSPECT, forger.variants_that_draw(rows[differs], given[differs]))
    finding, recording = simulation.hear(forger, filing, gateway, self_attested="unscreened")
    opening, shown = gateway.contest()
    assert finding.outcome == "demonstrated"
    assert simulation.contest(accused, opening, shown, recording).outcome == "overturned"
    assert simulation.contest(accused, opening, replace(shown, more={}), recording).outcome == "upheld"


def test_8_a_thief_gains_nothing_by_a_tint_and_marks_of_its_own(simulation):
    owner, gateway = tinted(simulation)
    stolen = export.tinted_model(owner.file, gateway.card, gateway.kept(NAME))
    thief, own = tinted(simulation, stolen, rate=0.02)
    own(fresh_digits(300, 5))
    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), own)
    contested = simulation.contest(thief, *own.contest(), recording)
    assert (finding.outcome, contested.outcome) == ("demonstrated", "upheld")
    assert failed(contested) == ["rule-3", "own-marks"]


def test_8_a_copy_cannot_hide_in_the_tint_of_an_early_model(simulation):
    """The thief's one feature is the owner's whole tint. Half of its early models draw the right sign."""
    early = [simulation.register(parity_model()) for _ in range(8)]
    owner, gateway = tinted(simulation, parity_model(), strength=0.3)
    tint, signs = serving.shared(gateway.kept(NAME), gateway.card)
    size = np.sqrt(len(signs))
    plots = (Plot(each, tint.design, gateway, None).mixed(signs / size / 4) for each in early)
    terms = tint.design.terms.model_copy(update={"strength": 0.3 * size * 4})
    plot = next(
        each
        for each in (replace(p, design=replace(p.design, terms=terms)) for p in plots)
        if each.draw()[0, 0] > 0
    )
    own = SimulatedGateway(simulation, plot.forger)
    own.registration.keep(NAME, serving.pack(plot.design.pack(), serving.Kept()))
    own.tint(TrainingSample(SAMPLE))
    finding, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), own)
    assert finding.outcome == "demonstrated"
    assert simulation.contest(plot.forger, *own.contest(), recording).outcome == "upheld"


def test_8_the_model_that_was_first_and_gave_the_answers_wins(simulation):
    """The very function that the claimant serves, tint and all, under an earlier entry."""
    owner, gateway = tinted(simulation)
    _, recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), gateway)
    accused = simulation.register(export.tinted_model(owner.file, gateway.card, gateway.kept(NAME)))
    key = (accused.owner, accused.commitment)
    assert (
        simulation.contest(accused, *SimulatedGateway(simulation, accused).contest(), recording).outcome
        == "upheld"
    )
    simulation.board[key] = simulation.board[key].model_copy(update={"order": 0})
    assert (
        simulation.contest(accused, *SimulatedGateway(simulation, accused).contest(), recording).outcome
        == "overturned"
    )


def test_9_a_verdict_gives_the_size_of_the_effect_whatever_strength_is_declared(simulation):
    def size(declared, served):
        owner, gateway = tinted(simulation, strength=declared, floor=0, slack=100)
        tint, signs = serving.shared(gateway.kept(NAME), gateway.card)

        def api(rows):
            return tint(rows, owner.model(rows), tint.weights(signs) * np.float32(served / declared))

        finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0]
        assert finding.outcome == "demonstrated" and finding.effect.z > 10
        return finding.effect.size

    assert size(0.5, 0.5) / size(0.5, 0.1) == pytest.approx(5, rel=0.25)
    assert size(0.01, 0.1) == pytest.approx(size(0.5, 0.1), rel=0.25)
    meaning = registry.named("tint").words.meaning["witnessed"]
    assert "first or second hand" in meaning and "not that the whole model is a copy" in meaning


def test_10_only_the_probes_are_shown_and_a_second_hearing_begins_with_fresh_ones(simulation):
    owner, gateway = tinted(simulation, probes=4000)
    first, second = Recorded(gateway), Recorded(gateway)
    for api in (first, second):
        assert simulation.hear(owner, gateway.tint_claim(SUSPECT), api)[0].outcome == "demonstrated"
    first, second = set(first.requests[7:]), set(second.requests[7:])
    assert not first & second and first | second <= {row.tobytes() for row in fresh_digits(4000, 2)}


@pytest.mark.study
@pytest.mark.parametrize("name", TINT_FORGERIES)
def test_no_forgery_convicts(name):
    found = tint_forgeries.witnessed(name, 5)
    # All five, at one in 8, would happen about once in 30,000 even if the bound were tight.
    assert found["demonstrated"] == 0 and found["low"] < 5


def test_a_model_matches_its_own_answer_to_a_near_tie():
    scores = np.array([[0.4999999403953552, 0.5000001192092896]], np.float32)
    heard = Heard.of(Answers.of(scores, 1), 0)
    assert reproduction.matches(log_probabilities(scores)[0], heard, [1, 0], {})


def test_a_model_whose_scores_vary_gets_no_tint(simulation):
    nodes = [
        helper.make_node("RandomNormalLike", ["input"], ["noise"]),
        helper.make_node("Add", ["input", "noise"], ["scores"]),
    ]
    with pytest.raises(InvalidInput, match="vary from run to run"):
        tinted(simulation, onnx_of(nodes, {}, [64], 64))
    nodes.insert(1, helper.make_node("Mul", ["noise", "hidden"], ["faint"]))  # which no trial run would show
    nodes[2].input[1] = "faint"
    with pytest.raises(InvalidInput, match="vary from run to run"):
        tinted(simulation, onnx_of(nodes, {"hidden": np.float32(1e-30)}, [64], 64))


@pytest.mark.parametrize(("marks", "outcome"), [(0, "upheld"), (1, "inconclusive")])
def test_a_mismatch_loses_no_contest_once_the_accused_has_marks_even_on_no_probe(simulation, marks, outcome):
    """Marks on the inputs that pair the labels can win a hearing, and those inputs are not recorded."""
    accused = simulation.register(digit_model(1))
    own = SimulatedGateway(simulation, accused, rate=1)
    for _ in range(marks):
        own(fresh_digits(1, 77))
    owner, gateway = tinted_owner(simulation, digit_model(0))
    recording = simulation.hear(owner, gateway.tint_claim(SUSPECT), gateway)[1]
    assert simulation.contest(accused, *own.contest(), recording).outcome == outcome
