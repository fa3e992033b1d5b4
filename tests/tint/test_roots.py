"""How tables are drawn, with a witness and without, and what each grade is worth."""

import math
from dataclasses import replace
from hashlib import shake_256

import numpy as np
import onnx
import pytest
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT
from dawn.commitments import commit_table
from dawn.errors import InvalidInput
from dawn.schemes import registry, roots
from dawn.schemes.court import FIRST_TABLE_LOG, TABLE_LOG
from dawn.schemes.drawn import digest
from dawn.schemes.evidence import Recounted
from dawn.schemes.tint import NAME, serving
from dawn.schemes.tint.design import log_of, table
from experiments import tint_forgeries
from experiments.digits import digit_model, fresh_digits, onnx_of, random_linear
from judge import witness
from tests.judge.cases import failed
from tests.tint.cases import SAMPLE, design_of, tinted
from victim_api.intake.training_sample import TrainingSample
from victim_api.tint import exhibits


def test_a_table_is_drawn_as_the_formats_page_says():
    model, design, salt, draw = b"m" * 32, b"d" * 32, b"s" * 32, b"w" * 16
    hashed = Argon2id(salt=b"dawn/v1/root", length=32, iterations=2, lanes=1, memory_cost=262_144)
    root = hashed.derive(model + design + salt + draw)
    assert roots.root(model, design, salt, draw) == root
    for client, number in ((None, 1), (bytes(16), 2), (b"\xff" * 16, 2**32 + 1)):
        stream = shake_256(b"dawn/v1/table\0" + root + number.to_bytes(8)).digest(3)
        assert np.packbits(table(roots.seed(root, client), 8, 3) > 0).tobytes() == stream


def test_the_weights_of_a_roots_tables_sum_to_one():
    assert pytest.approx(1) == 2**-roots.SHARED_CHARGE + 256**roots.CLIENT_BYTES * 2**-roots.CLIENT_CHARGE


@pytest.mark.parametrize(
    "widths", [(31, 33, 32, None), (32, 32, 48, None), (32, 32, 32, 0), (32, 32, 32, 17)]
)
def test_no_part_of_a_root_can_borrow_bytes_from_another(widths):
    with pytest.raises(ValueError, match="fixed width"):
        roots.root(*(None if width is None else bytes(width) for width in widths))


def test_a_design_that_is_fitted_to_a_self_drawn_table_draws_another(simulation):
    plot = replace(tint_forgeries.plot(simulation, 0), grade="self-drawn")
    forged = plot.fitted_to(signs := plot.draw())
    finding = simulation.hear(forged.forger, forged.filing(), forged.api)[0]
    assert forged.bits(signs) > 100 and finding.triggers_shown and finding.bits < 0


def test_a_self_drawn_table_pays_20_bits_in_place_of_its_logs_number_and_for_each_hearing(simulation):
    def charge(owner, gateway):
        finding = simulation.hear(owner, gateway.tint_claim(SUSPECT), gateway)[0]
        assert finding.outcome == "demonstrated"
        return finding.grade, finding.logs[0].charge

    # The choice of the second scheme then costs what the second log did.
    (_, witnessed), alone = charge(*tinted(simulation)), tinted(simulation, witnessed=False)
    assert charge(*alone) == ("self-drawn", pytest.approx(witnessed + 20))
    assert charge(*alone) == ("self-drawn", pytest.approx(witnessed + 20 + math.log2(3)))


@pytest.mark.parametrize(("witnessed", "claimed"), [(True, "self-drawn"), (False, "witnessed")])
def test_the_witnesss_record_and_not_the_claim_says_how_a_table_was_drawn(simulation, witnessed, claimed):
    owner, gateway = tinted(simulation, witnessed=witnessed)
    claim, shown = gateway.tint_claim(SUSPECT)
    finding = simulation.hear(owner, (claim.model_copy(update={"grade": claimed}), shown), gateway)[0]
    assert (finding.outcome, failed(finding), finding.queries) == ("rejected", ["design"], 0)


def test_marks_cannot_be_self_drawn(simulation):
    _, gateway = tinted(simulation, rate=1)
    gateway(SAMPLE[:5])
    document = gateway.claim(SUSPECT, "client")[0].model_copy(update={"grade": "self-drawn"})
    with pytest.raises(InvalidInput, match="grade"):
        registry.read_claim(document.model_dump_json(exclude_none=True, warnings=False).encode())


@pytest.mark.parametrize("log", [FIRST_TABLE_LOG, TABLE_LOG + b"a client"])
def test_the_witness_draws_no_new_table_that_could_be_foreseen_and_fitted(simulation, log):
    with pytest.raises(InvalidInput, match="upgrade"):
        simulation.register(digit_model(0)).ask_witness(log, [bytes(32)])


def test_a_table_that_was_drawn_without_a_root_keeps_its_derivation_and_gains_clients(
    simulation, monkeypatch
):
    owner, design = simulation.register(digit_model(0)), design_of(digit_model(0))
    packed = replace(design, terms=design.terms.model_copy(update={"client_strength": 0.6})).pack()
    hashed = commit_table(owner.owner, owner.salt, owner.commitment, digest(packed), FIRST_TABLE_LOG)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(witness, "ROOT_LOG", FIRST_TABLE_LOG)
        (draw,) = owner.ask_witness(FIRST_TABLE_LOG, [hashed])
    gateway = SimulatedGateway(simulation, owner)
    gateway.registration.keep(NAME, serving.pack(packed, serving.Kept(draw=draw.hex())))
    gateway.tint(TrainingSample(SAMPLE))
    assert np.array_equal(
        serving.shared(gateway.kept(NAME), gateway.card)[1], table(draw, design.dimensions, 10)
    )
    gateway(SAMPLE[:1])
    filing = exhibits.claim(gateway.registration, SUSPECT, [pseudonym := gateway.pseudonym("client")])
    finding = simulation.hear(owner, filing, gateway)[0]
    assert (finding.grade, finding.named) == ("witnessed", [log_of(pseudonym)[8:].hex() + "00" * 8])


def forged_against(simulation, gateway, shown=lambda scores: scores):
    """The recording of a self-attested forgery that convicts."""
    forger, rows = simulation.register(random_linear([64], 10)), fresh_digits(200, 4)
    given = gateway(rows).argmax(axis=1)
    differs = given != forger.model(rows).argmax(axis=1)
    filing = forger.self_attested(SUSPECT, forger.variants_that_draw(rows[differs], given[differs]))
    return simulation.hear(forger, filing, lambda rows: shown(gateway(rows)), self_attested="unscreened")[1]


@pytest.mark.parametrize("client_strength", [0, 0.6])
@pytest.mark.parametrize(
    ("posted", "outcome"), [("before", "overturned"), ("after", "upheld"), ("never", "upheld")]
)
def test_an_accuseds_self_drawn_tint_dates_from_its_entry_on_the_board(
    simulation, posted, outcome, client_strength
):
    accused, gateway = tinted(simulation, witnessed=False, client_strength=client_strength)
    design = exhibits.self_drawn_commitment(gateway.registration)
    if posted == "before":
        simulation.post(accused.owner, design)
    recording = forged_against(simulation, gateway)
    simulation.board_ahead = 60
    if posted == "after":
        simulation.post(accused.owner, design)
    contested = simulation.contest(accused, *gateway.contest(), recording)
    assert contested.outcome == outcome
    assert outcome == "overturned" or "not on the board before the hearing" in contested.reason


def test_a_tint_from_after_the_hearing_costs_nothing_to_an_accused_who_served_labels_without_it(simulation):
    accused = simulation.register(digit_model(0))
    recording = forged_against(simulation, accused.model, lambda scores: scores.argmax(axis=1))
    simulation.board_ahead = 60
    _, gateway = tinted(simulation, party=accused, witnessed=False)
    assert simulation.contest(accused, *gateway.contest(), recording).outcome == "overturned"


@pytest.mark.parametrize(("signed", "bits", "agrees"), [(-31, -33, True), (-31, 1, False), (70, 69.5, False)])
def test_a_recount_must_give_any_evidence_again_but_not_the_depth_of_its_absence(signed, bits, agrees):
    assert Recounted(None, signed, bits).agrees == agrees


def test_a_model_with_a_loop_is_neither_drawn_for_nor_heard_without_a_witness(simulation):
    step = onnx.parser.parse_graph("step (float[64] row) => (float[64] same) { same = Identity(row) }")
    nodes = [
        onnx.helper.make_node("Scan", ["input"], ["rows"], body=step, num_scan_inputs=1),
        onnx.helper.make_node("MatMul", ["rows", "w"], ["scores"]),
    ]
    owner = simulation.register(onnx_of(nodes, {"w": np.eye(64, 10, dtype=np.float32)}, [64], 10))
    plot = replace(tint_forgeries.plot(simulation, 0), forger=owner, grade="self-drawn")
    assert "needs a witnessed table" in simulation.hear(owner, plot.filing(), plot.api)[0].reason
    (gateway := SimulatedGateway(simulation, owner)).registration.keep(
        NAME, serving.pack(plot.design.pack(), serving.Kept())
    )
    with pytest.raises(InvalidInput, match="dawn join"):
        gateway.tint(TrainingSample(SAMPLE), witnessed=False)
