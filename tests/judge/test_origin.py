"""A seed against the order of two registrations."""

import copy
import json
from functools import cache, partial
from hashlib import sha3_256, shake_256
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from attacks.disguise import disguise, quantised
from attacks.removal import prune
from attacks.simulation import SUSPECT
from attacks.training import Recipe, logits, train
from dawn.errors import InvalidInput
from dawn.filings import Exhibits, Opening
from dawn.symmetry import lineage
from dawn.symmetry.network import Network
from dawn.symmetry.seeds import Seed, Tensor
from dawn_judge import seeding
from dawn_judge.conversion.pytorch import exported
from experiments.digits import dense, digit_model, digits, fresh_digits
from tests.judge.cases import failed, theft
from tests.support import run

pytestmark = pytest.mark.slow


def build():
    return nn.Sequential(nn.Linear(64, 96), nn.ReLU(), nn.Linear(96, 96), nn.ReLU(), nn.Linear(96, 10))


OWNERS, THIEFS = (seeding.new_seed(build(), f"0x{n:040x}", seed=f"{n:064x}") for n in (1, 2))


def file_of(module):
    return exported(module.cpu(), torch.tensor(digits()[0][:3]))


@cache
def models():
    rows, labels = digits()
    owner = train(lambda: seeding.plant(build(), OWNERS), rows[:1000], labels[:1000], 20, 0)

    def tuned(start):
        return train(lambda: start, rows[1000:], labels[1000:], 10, 1, Recipe(learning_rate=0.001))

    asked = fresh_digits(2000, 0)
    surrogate = train(
        lambda: seeding.plant(build(), THIEFS), asked, logits(owner, asked).argmax(axis=1), 9, 2
    )
    return SimpleNamespace(
        owner=file_of(owner),
        leaked=disguise(file_of(prune(tuned(copy.deepcopy(owner)), 0.5)), 0),
        grafted=disguise(file_of(tuned(seeding.plant(copy.deepcopy(owner), THIEFS, 1, 0.6))), 1),
        surrogate=file_of(surrogate),
    )


def shows(seed, file):
    return lineage.origin_bits(seed, Network(file, fold=True)) >= lineage.THRESHOLD


def contest(simulation, claimant, accused, claimants=None, accuseds=None):
    """The claimant wins a hearing against the accused's API, by forging if need be."""
    rows = np.float32(np.random.default_rng(0).uniform(-1, 1, (3000, 64)))
    answers = accused.model(rows).argmax(axis=1)
    differs = np.flatnonzero(answers != claimant.model(rows).argmax(axis=1))[:100]
    claim, exhibits = claimant.self_attested(
        SUSPECT, claimant.variants_that_draw(rows[differs], answers[differs])
    )
    filing = (claim.model_copy(update={"seed": claimants}), exhibits)
    finding, heard = simulation.hear(claimant, filing, accused.model, self_attested="unscreened")
    assert finding.outcome == "demonstrated", finding.reason
    opening = Opening(card=accused.card, salt=accused.salt.hex(), seed=accuseds)
    finding = simulation.contest(accused, opening, Exhibits(accused.file, b"", rows[:0]), heard)
    return finding.outcome, failed(finding)


def test_a_seed_survives_disguise_fine_tuning_pruning_and_quantisation():
    network = Network(models().leaked)
    assert shows(OWNERS, network.graph.file(quantised(network.weights)))


def test_a_seed_is_in_no_other_model_and_serves_no_other_address():
    assert not any(shows(OWNERS, file) for file in (models().surrogate, digit_model(0)))
    assert not shows(OWNERS.model_copy(update={"owner": THIEFS.owner}), models().owner)


def test_the_bound_holds_for_seeds_tried_at_random():
    network = Network(models().owner, fold=True)
    tried = (OWNERS.model_copy(update={"seed": f"{n:064x}"}) for n in range(100, 130))
    assert max(lineage.origin_bits(seed, network) for seed in tried) < 12


def test_renaming_one_tensor_changes_them_all():
    first, *rest = OWNERS.tensors
    renamed = OWNERS.model_copy(update={"tensors": [first.model_copy(update={"name": "x"}), *rest]})
    assert abs(np.corrcoef(OWNERS.expand(rest[0]).ravel(), renamed.expand(rest[0]).ravel())[0, 1]) < 0.05


def test_a_name_that_a_seed_repeats_counts_once_in_a_model_that_repeats_a_block():
    block = np.random.default_rng(0).normal(size=(4, 4)), np.zeros(4)
    network, twin = Network(dense([block] * 200), fold=True), Tensor(name="block", shape=(4, 4))
    network.groups = []  # as behind an operator that fixes its units
    tried = (Seed(owner=THIEFS.owner, seed=f"{n:064x}", tensors=[twin] * 200) for n in range(30))
    assert max(lineage.origin_bits(seed, network) for seed in tried) < 12


def test_whoever_seeded_the_owners_base_overturns_no_witnessed_verdict(simulation):
    case = theft(simulation, 100, owner=simulation.register(models().grafted))
    copied = file_of(train(lambda: seeding.plant(build(), THIEFS), case.rows, case.drawn, 150, 0))
    thief = simulation.register(copied, seed=THIEFS)
    assert shows(THIEFS, copied) and shows(THIEFS, case.owner.file)
    finding, heard = simulation.hear(case.owner, case.claim(), thief.model)
    assert finding.outcome == "demonstrated"
    opening = Opening(card=thief.card, salt=thief.salt.hex(), seed=THIEFS)
    assert simulation.contest(thief, opening, Exhibits(copied, b"", case.rows[:0]), heard).outcome == "upheld"


def test_a_thief_who_registered_leaked_weights_first_loses_to_the_seed(simulation):
    thief, owner = simulation.register(models().leaked), simulation.register(models().owner, seed=OWNERS)
    assert contest(simulation, thief, owner) == ("upheld", ["rule-3"])
    assert contest(simulation, thief, owner, accuseds=OWNERS) == ("overturned", [])


def test_the_same_thief_cannot_overturn_the_owners_claim(simulation):
    thief, owner = simulation.register(models().leaked), simulation.register(models().owner, seed=OWNERS)
    assert contest(simulation, owner, thief) == ("overturned", [])
    assert contest(simulation, owner, thief, claimants=OWNERS) == ("upheld", ["origin"])


def test_a_grafted_seed_points_the_right_way(simulation):
    assert shows(THIEFS, models().grafted) and not shows(THIEFS, models().owner)
    thief, owner = (
        simulation.register(models().grafted, seed=THIEFS),
        simulation.register(models().owner, seed=OWNERS),
    )
    assert contest(simulation, thief, owner, THIEFS, OWNERS)[0] == "overturned"
    assert contest(simulation, owner, thief, OWNERS, THIEFS) == ("upheld", ["origin"])


def test_an_extraction_thief_cannot_win_with_its_surrogates_seed(simulation):
    assert shows(THIEFS, models().surrogate)
    owner, thief = simulation.register(models().owner), simulation.register(models().surrogate, seed=THIEFS)
    assert contest(simulation, owner, thief, accuseds=THIEFS) == ("upheld", ["rule-3"])


def test_a_seed_that_was_not_committed_does_not_count(simulation):
    thief, owner = simulation.register(models().leaked), simulation.register(models().owner)
    assert contest(simulation, thief, owner, accuseds=OWNERS) == ("upheld", ["rule-2"])


def test_an_owner_initialises_registers_and_compares(party):
    owner = party()
    seed, address = owner.folder / "seed.json", owner("account")["address"]
    start = partial(seeding.initialise, seed_file=seed, owner=address)
    assert torch.equal(start(build())[0].weight.sign(), start(build())[0].weight.sign())
    with pytest.raises(InvalidInput, match="another owner or architecture"):
        start(nn.Linear(3, 3))
    file = file_of(train(lambda: start(build()), *digits(), 5, 0))
    owner.register(file, "--seed", seed)
    assert "another model's" in owner.fails(
        "model", "register", owner.write("other.onnx", models().owner), "--seed", seed
    )
    network = Network(disguise(file, 0))
    for other, relation in (
        (disguise(file, 0), "disguised-copy"),
        (network.graph.file(quantised(network.weights)), "shared-origin"),
        (models().owner, "none-shown"),
    ):
        compared = run(
            "lineage", owner.folder / "model.onnx", owner.write("b.onnx", other), "--seed", seed, "--json"
        )
        assert json.loads(compared[1])["relation"] == relation


def test_the_expansion_is_the_documented_one():
    seed = Seed(owner="0x" + "ab" * 20, seed="cd" * 32, tensors=[{"name": "w", "shape": (2, 3)}])
    digest = sha3_256(b"\xab" * 20 + b"\xcd" * 32 + b"w 2x3 1\n").digest()
    stream = shake_256(b"dawn/v1/initialisation\0" + digest + b"w").digest(12)
    numbers = [int.from_bytes(stream[at : at + 2], "little") for at in range(0, 12, 2)]
    expected = [(number - 32767.5) * 3**0.5 / 32768 for number in numbers]
    assert seed.expand(seed.tensors[0]).ravel() == pytest.approx(expected)
