"""Contests on marks in which a party hides the evidence, or the judge cannot see enough."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.special import softmax
from sklearn.linear_model import Ridge

from attacks import framing, tint_tricks
from attacks.lookup import Copy
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, SimulatedCourt
from attacks.tint_forgeries import Plot
from dawn import limits
from dawn.inference.model import Model
from dawn.inputs.mapping import MappingSpec
from dawn.outputs.embedding import unit
from dawn.schemes import transcript
from dawn.schemes.marks.rankings import rearrange
from dawn.schemes.marks.recounting import RecordedBets
from dawn.schemes.marks.stakes import MarksTranscript
from dawn.schemes.replay import NOT_COUNTED_AGAIN, PAIRING
from experiments.digits import dense, digit_model, fresh_digits, parity_model, random_linear
from experiments.tint_parties import serving_with
from tests.judge.cases import theft
from tests.judge.findings import ROBUST, framed_on_marks

IDENTITY = MappingSpec(name="identity")


@pytest.mark.parametrize(
    ("erase", "room", "cause"),
    [
        (["early"], 4000, "does not show"),
        (["early", "client"], 4000, "does not show"),
        ([], 100, "could record"),
    ],
)
def test_a_framed_accused_does_not_lose_by_what_the_judge_cannot_see(
    simulation, monkeypatch, erase, room, cause
):
    monkeypatch.setattr(limits, "RECORDED_ANSWERS", room)
    contest = framed_on_marks(simulation, erase)
    assert contest.outcome == "inconclusive" and cause in contest.reason


@pytest.mark.parametrize("is_earlier", [False, True])
def test_a_thief_who_serves_only_its_lucky_marks_overturns_nothing(simulation, is_earlier):
    register = partial(simulation.register, digit_model(1), mapping=ROBUST)
    thief, case = is_earlier and register(), theft(simulation, 500)
    thief = thief or register()
    gateway = SimulatedGateway(simulation, thief, rate=1)
    is_lucky = gateway(case.rows).argmax(axis=1) == case.drawn
    lucky = Copy(thief.model, case.rows[is_lucky], case.drawn[is_lucky])
    finding, heard = simulation.hear(case.owner, case.claim(), lambda rows: lucky(rows).argmax(axis=1))
    assert finding.outcome == "demonstrated"
    contest = simulation.contest(thief, *gateway.contest(), heard)
    assert contest.outcome == "inconclusive" and "that the witness drew" in contest.reason


def test_a_thief_who_hides_its_copy_in_the_order_behind_its_marks_overturns_nothing(simulation):
    owner, rows = simulation.register(digit_model(0), mapping=ROBUST), fresh_digits(1000, 0)
    stolen = (victim := SimulatedGateway(simulation, owner, rate=0.3))(rows, "thief")
    thief = simulation.register(digit_model(1), mapping=ROBUST)
    (own := SimulatedGateway(simulation, thief, rate=1))(rows)

    def api(asked):
        served, gaps = own(asked), np.abs(rows - asked[0]).max(axis=1)
        ranking = dict.fromkeys([int(served.argmax()), *np.argsort(-stolen[gaps.argmin()]).tolist()])
        return served if gaps.min() > 0.05 else rearrange(thief.model(asked)[0], list(ranking))[None]

    finding, heard = simulation.hear(owner, victim.claim(SUSPECT, "thief"), api)
    assert finding.outcome == "demonstrated"
    contest = simulation.contest(thief, *own.contest(), heard)
    assert contest.outcome == "inconclusive" and "that the witness drew" in contest.reason


def test_a_framed_accused_does_not_lose_by_how_the_claimant_read_its_answers(simulation):
    """Its labels, 0 and 1, are read as logits. So the recorded scores are not those of its model."""
    accused = simulation.register(parity_model(), mapping=ROBUST)
    forger, gateway = (
        simulation.register(random_linear([64], 2)),
        SimulatedGateway(simulation, accused, rate=0.3),
    )
    rows, random = fresh_digits(3500, 0), np.random.default_rng(0)
    rows = rows[accused.model(rows).max(axis=1) > 0.9][:2500]
    records = forger.records(rows)
    records["scores"][:] = [-0.82, -0.57]
    drawn = forger.draw(records)
    left = np.flatnonzero(accused.model(rows).argmax(axis=1) != drawn)
    for _ in range(40):  # near copies, until the gateway's answer is the drawn one
        near = np.float32(rows[left] + 0.92 * 0.02 * random.choice([-1, 1], rows[left].shape))
        left = left[gateway(near).argmax(axis=1) != drawn[left]] if len(left) else left

    def labels_as_logits(asked):
        return np.float32([[0.5, 0.5], [0.27, 0.73]])[gateway(asked).argmax(axis=1)]

    finding, heard = simulation.hear(forger, forger.witnessed(SUSPECT, records, rows), labels_as_logits)
    assert finding.outcome == "demonstrated"
    contest = simulation.contest(accused, *gateway.contest(), heard)
    assert contest.outcome == "inconclusive" and "does not give the answers" in contest.reason


def test_an_accused_does_not_lose_by_marks_that_only_swap_two_nearly_equal_scores(simulation):
    """The claimant knows the accused's linear model. It gets marks drawn just across its boundary."""
    random, matrix = np.random.default_rng(0), np.random.default_rng(99).normal(size=(64, 4)) / 2
    forger = simulation.register(dense([(np.zeros((64, 4)), np.array([0, -1, -1, -6.0]))]))
    accused = simulation.register(dense([(matrix, np.zeros(4))], softmax=True), mapping=ROBUST)
    gateway, centred = SimulatedGateway(simulation, accused, rate=0.3), matrix - matrix.mean(axis=1)[:, None]
    across = [-0.13, -0.2, -0.11, -5]

    def having(logits, rows):
        return np.float32(rows + (logits - np.mean(logits) - rows @ centred) @ np.linalg.pinv(centred, 1e-8))

    def lender_after(*rankings):
        """Marks borrow their order from recent answers, and from a mate in their batch."""
        for row in np.vstack([having(logits, random.normal(size=(10, 64))) for logits in rankings]):
            gateway(row[None], "forger")
        return having([0, 1, 3, 2], random.normal(size=(1, 64)))

    records = forger.records(triggers := having([0, -0.2, -0.24, -5], random.normal(size=(2800, 64))))
    records["weights"][:] = [1000, 1000, 1]
    drawn, lender = forger.draw(records), lender_after([3, 2, 1, 0], [2, 3, 1, 0], [0, 2, 1, 3])
    gateway(np.vstack([lender, having(across, triggers[drawn == 1])]), "forger")
    left, lender = (
        having(across, triggers[drawn == 2]),
        lender_after([3, 1, 2, 0], [2, 3, 1, 0], [0, 2, 1, 3]),
    )
    for _ in range(25):
        near = having(across, left + 0.0168 * random.choice([-1, 1], left.shape))
        left = left[gateway(np.vstack([lender, near]), "forger")[1:].argmax(axis=1) == 2]

    finding, heard = simulation.hear(forger, forger.witnessed(SUSPECT, records, triggers), gateway)
    assert finding.outcome == "demonstrated"
    assert simulation.contest(accused, *gateway.contest(), heard).outcome in ("overturned", "inconclusive")


def test_an_accused_does_not_lose_by_marks_that_the_hearing_itself_drew(simulation):
    """The claimant has the gateway remember the winning triggers as unmarked, so only lost bets get marks."""
    forger, accused = (
        simulation.register(random_linear([64], 10)),
        simulation.register(digit_model(0), mapping=ROBUST),
    )
    gateway, rows = SimulatedGateway(simulation, accused, rate=0.5), fresh_digits(6000, 0)
    scores = accused.model(rows)
    is_clear = np.diff(np.sort(scores)[:, -2:])[:, 0] > 1
    rows = rows[is_clear & (scores.argmax(axis=1) != forger.model(rows).argmax(axis=1))][:3100]
    records, theirs = forger.records(rows), accused.model(rows).argmax(axis=1)
    for record, label in zip(
        records, theirs, strict=True
    ):  # two candidates, of which one is the accused's label
        place = record["candidates"].tolist().index(label)
        record["weights"][:] = np.isin(np.arange(9), [place, (place + 1) % 9])
        offered_first = np.argsort(record["weights"] == 0, kind="stable")
        for field in ("candidates", "weights", "scores"):
            record[field][:] = record[field][offered_first]
    winning = rows[theirs == forger.draw(records)]
    for column in range(5):  # near enough for the memo, and too far for a mark
        gateway(np.float32(winning + 3 * ROBUST.noise[0] * np.eye(64)[column]), "claimant")

    filing = forger.witnessed(SUSPECT, records, rows)
    finding, heard = simulation.hear(forger, filing, lambda asked: gateway(asked).argmax(axis=1))
    assert finding.outcome == "demonstrated"
    contest = simulation.contest(accused, *gateway.contest(), heard)
    assert contest.outcome == "inconclusive" and "lacks the evidence" in contest.reason


def test_a_thief_who_hides_its_copy_in_its_marks_candidates_overturns_nothing(simulation):
    """Its model ranks the stolen label second, and its marks are drawn between the second and the third."""
    owner, rows = simulation.register(digit_model(0), mapping=ROBUST), fresh_digits(800, 0)
    stolen = (victim := SimulatedGateway(simulation, owner, rate=0.2))(rows, "thief").argmax(axis=1)
    guessed = simulation.model(digit_model(1))(rows).argmax(axis=1)

    def nearest(asked):
        return np.square(asked[:, None] - rows).sum(axis=2).argmin(axis=1)

    def copy(asked):
        return np.float32(6 * np.eye(10)[guessed] + 3 * np.eye(10)[stolen] + np.arange(10) / 10)[
            nearest(asked)
        ]

    thief = simulation.register_function(copy, owner.model.input, 10, ROBUST)
    (own := SimulatedGateway(simulation, thief, rate=1, show="3"))(rows[guessed != stolen])

    def api(asked):
        return (own if (guessed != stolen)[nearest(asked)[0]] else copy)(asked).argmax(axis=1)

    finding, heard = simulation.hear(owner, victim.claim(SUSPECT, "thief"), api)
    assert finding.outcome == "demonstrated"
    contest = simulation.contest(thief, *own.contest(), heard)
    assert contest.outcome == "upheld"


def stolen_parity(simulation, queries):
    owner, rows = simulation.register(parity_model(), mapping=ROBUST), fresh_digits(queries, 1)
    labels = (victim := SimulatedGateway(simulation, owner, rate=0.15))(rows, "thief").argmax(axis=1)
    return partial(simulation.hear, owner, victim.claim(SUSPECT, "thief")), rows, labels


def test_a_copy_that_marks_the_rows_it_failed_to_learn_overturns_nothing(simulation):
    hear, rows, stolen = stolen_parity(simulation, 4000)
    has_failed = np.random.default_rng(0).random(len(rows)) < 0.25

    def nearest(asked):
        return (asked @ rows.T - np.square(rows).sum(axis=1) / 2).argmax(axis=1)

    def copy(asked):
        return np.float32([[0.9, 0.1], [0.1, 0.9]])[(stolen ^ has_failed)[nearest(asked)]]

    thief = simulation.register_function(copy, Model(parity_model()).input, 2, ROBUST)
    (own := SimulatedGateway(simulation, thief, rate=1))(rows[has_failed])
    finding, heard = hear(
        lambda asked: (own if has_failed[nearest(asked)[0]] else copy)(asked).argmax(axis=1)
    )
    assert finding.outcome == "demonstrated"
    assert simulation.contest(thief, *own.contest(), heard).outcome == "upheld"
    # As rules 2 recorded it, the model's own count has no known charge, and so proves nothing.
    recording = transcript.unpack(heard)
    uncharged = recording.read(MarksTranscript).model_copy(update={"charges": []}).to_bytes()
    contest = simulation.contest(
        thief, *own.contest(), transcript.pack(replace(recording, document=uncharged))
    )
    assert contest.outcome == "inconclusive" and "follows the draws too" in contest.reason


@pytest.mark.parametrize("is_scored", [False, True])
@pytest.mark.parametrize("erased", [0, 40])
def test_a_contest_counts_the_recorded_answers_as_the_hearing_did(simulation, is_scored, erased):
    """But for the strategies that started elsewhere, which hold a few of the bits."""
    case = theft(simulation, 200)
    case.api.scored = is_scored
    is_opened = (np.arange(200) >= erased) & (np.arange(200) % 10 != 5)
    filing = case.owner.witnessed(SUSPECT, case.records[is_opened], case.rows[is_opened])
    finding, heard = simulation.hear(case.owner, filing, case.api)
    recording = transcript.unpack(heard)
    kept = recording.read(MarksTranscript)
    counted = RecordedBets(recording, kept.labels).bits([None] * len(kept.answers)) - kept.charges
    assert finding.bits - 4 < counted.item() <= finding.bits + 1e-3


def test_a_thief_who_hides_its_copy_in_its_mapping_overturns_nothing(simulation):
    """The mapping has one cell for each label of the copy, so two lucky marks give that label everywhere."""
    (hear, rows, stolen), innocent = stolen_parity(simulation, 2000), simulation.model(parity_model())

    def copy(asked):
        return np.float32(stolen[(asked @ rows.T - np.square(rows).sum(axis=1) / 2).argmax(axis=1), None])

    mapping, of_each_label = (
        MappingSpec(name="median", layer="copy", centre=[0.5]),
        rows[[stolen.argmin(), stolen.argmax()]],
    )
    for _ in range(50):
        thief = simulation.register_function(innocent, innocent.input, 2, mapping, hidden=copy)
        if (own := SimulatedGateway(simulation, thief, rate=1))(of_each_label).argmax(axis=1).tolist() == [
            0,
            1,
        ]:
            break
    finding, heard = hear(lambda asked: own(asked).argmax(axis=1))
    assert finding.outcome == "demonstrated"
    contest = simulation.contest(thief, *own.contest(), heard)
    assert contest.outcome == "inconclusive" and "its mapping may hold" in contest.reason


def test_a_recording_that_lacks_the_evidence_decides_no_contest(simulation):
    innocent = simulation.register(parity_model(), mapping=ROBUST)
    hear, rows, stolen = stolen_parity(simulation, 2000)
    recording = transcript.unpack(hear(lambda asked: stolen[KDTree(rows).query(asked)[1]])[1])
    own = [transcript.Heard((str(label),)) for label in innocent.model(recording.rows).argmax(axis=1)]
    emptied = recording.read(MarksTranscript).model_copy(update={"answers": own}).to_bytes()
    contest = simulation.contest(
        innocent,
        *SimulatedGateway(simulation, innocent).contest(),
        transcript.pack(replace(recording, document=emptied)),
    )
    assert (contest.outcome, contest.reason) == ("inconclusive", NOT_COUNTED_AGAIN)


@pytest.mark.parametrize("marks", [0, 1])
def test_a_thief_who_hides_its_copy_in_where_its_answers_are_cut_overturns_nothing(simulation, marks):
    """It shows an early junk model's scores down to the stolen label."""
    thief, case = simulation.register(random_linear([64], 10), mapping=ROBUST), theft(simulation, 300)
    own = SimulatedGateway(simulation, thief, rate=1)
    for _ in range(marks):
        own(fresh_digits(1, 77))

    def api(asked):
        chances = softmax(thief.model(asked).astype(float), axis=1)
        return np.where(chances >= chances[0, case.api(asked).argmax()], chances, 0)

    finding, heard = simulation.hear(case.owner, case.claim(), api)
    assert finding.outcome == "demonstrated"
    assert simulation.contest(thief, *own.contest(), heard).outcome == ("upheld", "inconclusive")[marks]


def test_the_heaviest_bets_of_a_long_log_credit_no_early_model(simulation, monkeypatch):
    """Its API adds a bump to the stolen class, within the tolerance of a match."""
    monkeypatch.setattr(limits, "RECORDED_ANSWERS", 1200)
    thief, owner = (simulation.register(random_linear([8], 10, seed), mapping=ROBUST) for seed in (1, 2))
    rows = np.float32(np.random.default_rng(0).normal(size=(6000, 8)))
    stolen, known = owner.draw(records := owner.records(rows)), KDTree(rows)

    def api(asked):
        logits = thief.model(asked).astype(float)
        logits[0, stolen[known.query(asked[0])[1]]] += 0.145 * np.sort(logits[0])[2:].std()
        return logits

    finding, heard = simulation.hear(owner, owner.witnessed(SUSPECT, records, rows), api, threshold=4)
    assert finding.outcome == "demonstrated"
    contest = simulation.contest(thief, *SimulatedGateway(simulation, thief).contest(), heard)
    assert contest.outcome == "inconclusive" and "could record" in contest.reason


def test_an_early_thief_who_masks_the_copy_in_its_tint_with_one_wide_mark_overturns_nothing(simulation):
    """The tint has the stolen label in one half of the inputs, and the opposite where the mark hides it."""
    slopes = np.random.default_rng(0).normal(size=(64, 1))
    middle = fresh_digits(3000, 1).mean(axis=0)[:, None]
    slopes -= middle * (middle.T @ slopes) / (middle.T @ middle)  # so that the halves are alike in size
    file = dense([(slopes, np.zeros(1)), (np.array([[0, 1.0]]), np.array([0.2, 0]))])
    early = [
        simulation.register(file, mapping=MappingSpec(name="median", layer="z0", centre=[0]))
        for _ in range(20)
    ]
    hear, rows, stolen = stolen_parity(simulation, 3000)
    is_masked = (rows @ slopes)[:, 0] > 0

    features = tint_tricks.steps_at(
        np.arange(64).repeat(60), np.quantile(rows, np.arange(1, 61) / 61, axis=0).T.ravel()
    )
    wanted = 3 * np.where(stolen ^ is_masked, 1, -1) - np.diff(early[0].model(rows))[:, 0]
    read = tint_tricks._steps_of(rows, features)
    fitted = Ridge(0.05).fit(read, wanted / 100)
    design = tint_tricks.design_of(
        features, fitted.coef_[:, None], rows[:1], 2, form="logits", strength=50, slack=100
    )
    design = replace(design, offset=np.float32([-fitted.intercept_]))
    unrelated = max(fresh_digits(50, 777), key=lambda row: row @ slopes)[None]
    for thief in (party for party in early if Plot(party, design, None, None).draw()[0, 0] > 0):
        own = serving_with(simulation, thief, design, rate=1)
        if own.marker.mark("client", unrelated, thief.model(unrelated))[0].argmax():
            break

    finding, heard = hear(lambda asked: own(asked) if (asked @ slopes).item() > 0 else own.tinted(asked))
    assert finding.outcome == "demonstrated"
    contest = simulation.contest(thief, *own.contest(), heard)
    assert contest.outcome == "inconclusive" and "its mapping may hold" in contest.reason


@pytest.mark.parametrize("is_earlier", [False, True])
def test_a_framed_accused_does_not_lose_before_a_judge_who_did_not_witness_its_marks(simulation, is_earlier):
    register = partial(simulation.register, digit_model(0), mapping=ROBUST)
    accused, forger = is_earlier and register(), simulation.register(random_linear([64], 10))
    gateway = SimulatedGateway(simulation, accused := accused or register(), rate=0.3)
    filing = framing.through_its_gateway(
        forger,
        SUSPECT,
        fresh_digits(700, 0),
        lambda rows: accused.model(rows).argmax(axis=1),
        gateway,
        0.92 * 0.02,
        np.random.default_rng(0),
    )
    heard = simulation.hear(forger, filing, gateway)[1]
    (other := SimulatedCourt(1)).board.update(simulation.board)
    assert other.contest(accused, *gateway.contest(), heard).outcome == "inconclusive"


def test_a_reseller_who_names_its_classes_to_suit_an_early_model_overturns_nothing(simulation):
    random, classes = np.random.default_rng(0), 400
    centres, names = (
        unit(random.normal(size=(classes, 64))),
        np.array([f"item-{at}" for at in range(classes)]),
    )
    rows = np.float32(centres[random.integers(classes, size=7000)] + random.normal(0, 0.05, (7000, 64)))
    early, file = (dense([(10 * random.normal(centres, 0.02).T, np.zeros(classes))]) for _ in range(2))
    simulation.reference, asked = rows[:3000], rows[3000:]
    thief = simulation.register(early, labels=names.tolist())
    owner = simulation.register(file, mapping=Model(file).input_kind.calibrate(asked, None))
    gateway = SimulatedGateway(simulation, owner, rate=0.02)
    given, own = gateway(asked, "thief").argmax(axis=1), thief.model(asked).argmax(axis=1)
    # Each of the first marks gets the name of the class that the early model gives to its trigger.
    renamed, settled = np.arange(classes), set()
    for at in np.flatnonzero(given != own)[:30]:
        swapped = [given[at], renamed.tolist().index(own[at])]
        if settled.isdisjoint(swapped):
            renamed[swapped] = renamed[swapped[::-1]]
            settled.add(given[at])
    claim = gateway.claim(SUSPECT.model_copy(update={"labels": "derived"}), "thief")
    finding, heard = simulation.hear(owner, claim, lambda rows: names[renamed[gateway(rows).argmax(axis=1)]])
    assert finding.outcome == "demonstrated"
    finding = simulation.contest(thief, *SimulatedGateway(simulation, thief).contest(), heard)
    assert (finding.outcome, finding.reason) == ("inconclusive", PAIRING)
