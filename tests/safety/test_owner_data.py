"""The owner's rows stay with the owner, and what the owner has decided stays decided."""

import numpy as np
import pytest
import requests
from scipy.spatial.distance import cdist

from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT
from dawn import inputs
from dawn.errors import InvalidInput
from dawn.inference.suspect import Suspect
from dawn.inputs.spec import Column, InputSpec
from experiments.digits import random_linear
from tests.kinds.cases import people
from tests.safety.cases import applicants, picture_command, picture_model, pictures
from tests.support import run
from victim_api.intake.training_sample import TrainingSample
from victim_api.tint import synthetic


def test_a_claim_sends_no_row_of_the_sample(simulation):
    sample, sent = applicants(3000, 0)[0], []
    owner = simulation.register(random_linear((9,), 3))
    (gateway := SimulatedGateway(simulation, owner)).tint(TrainingSample(sample))
    simulation.hear(
        owner, gateway.tint_claim(SUSPECT), lambda rows: sent.append(rows.tobytes()) or owner.model(rows)
    )
    assert not set(sent) & set(map(bytes, sample)) and len(sent) > 5000


def table_of_numbers(count, seed):
    rows = applicants(count, seed)[0]
    rows = np.column_stack([rows, np.eye(3)[rows[:, 3].astype(int) // 30]]).astype(np.float32)  # one-hot
    return inputs.of(InputSpec(name="x", datatype="float32", shape=(12,))), rows


def table_of_mixed_columns(count, seed):
    frame = people(count, seed)[0].assign(name=[f"person {seed} {at}" for at in range(count)])
    frame.loc[:4, "job"], frame.loc[0, "income"] = "astronaut", 7e6
    types = {"i": "int64", "f": "float32"}
    columns = [Column(name=name, datatype=types.get(frame[name].dtype.kind, "string")) for name in frame]
    size = sum(column.size for column in columns)
    kind = inputs.of(InputSpec(name="x", datatype="uint8", shape=(size,), columns=columns))
    return kind, kind.from_columns(frame.to_dict("list"))


def probes_of(kind, sample, count=3000):
    return synthetic.probes(kind, sample, count, np.random.default_rng(0))


@pytest.mark.parametrize("table", [table_of_numbers, table_of_mixed_columns])
def test_probes_lie_no_nearer_to_the_sample_than_held_out_rows_do(table):
    (kind, sample), held_out = table(3000, 0), table(3000, 1)[1]
    probes = probes_of(kind, sample)

    def distances(rows):
        """Gower's, which is not the one that the probes were filtered by."""
        total = 0
        for own, theirs in zip(kind.split(rows), kind.split(sample), strict=True):
            if own.dtype == object:
                total += own[:, None] != theirs
            else:
                own, theirs = (np.nan_to_num(values[:, None].astype(float)) for values in (own, theirs))
                total += (cdist(own, theirs) / np.ptp(np.quantile(theirs, [0.01, 0.99]))).clip(0, 1)
        return np.quantile(total.min(axis=1), [0.01, 0.05, 0.25, 0.5])

    assert len(probes) == 3000 and (distances(probes) >= distances(held_out)).all()
    assert distances(probes)[-1] < 1.25 * distances(held_out)[-1]  # and yet they lie where real rows do


def test_probes_hold_no_rare_value():
    kind, sample = table_of_mixed_columns(3000, 0)
    made, real = (kind.to_columns(rows) for rows in (probes_of(kind, sample), sample))
    assert set(made["name"]) == {""} and set(made["job"]) == set(real["job"]) - {"astronaut"}
    assert made["income"].max() <= np.sort(real["income"])[-10] and np.isnan(made["hours-per-week"]).any()
    for name in ("income", "debt"):  # in cents
        cents, counts = np.unique(np.rint(100 * real[name]), return_counts=True)
        stands_out = (counts < 10) & ~(np.isin(cents - 1, cents) | np.isin(cents + 1, cents))
        assert stands_out.sum() > 100 and not np.isin(np.rint(100 * made[name]), cents[stands_out]).any()
        assert np.allclose(made[name], made[name].round(2))


def test_a_one_hot_category_stays_one():
    kind, sample = table_of_numbers(2000, 0)
    assert (probes_of(kind, sample)[:, -3:].sum(axis=1) == 1).all()


def test_a_table_whose_every_row_is_in_the_sample_needs_probes(simulation):
    sample = np.random.default_rng(0).integers(3, size=(3000, 4)).astype(np.float32)
    with pytest.raises(InvalidInput, match="--probes"):
        SimulatedGateway(simulation, simulation.register(random_linear((4,), 3))).tint(TrainingSample(sample))


def test_images_need_probes_to_be_named(party):
    owner = party()
    assert "as --probes" in run(*picture_command(owner)[:-2], "--home", owner.home.path)[2]
    assert not owner.home.models.exists()


def test_an_erased_client_stays_revoked_and_its_table_is_still_tested(party):
    owner, rows = party(), pictures(5, 3)
    owner(*picture_command(owner), "--per-client")
    with owner.start("gateway", "up", "--trusted-header", "X-User") as gateway:

        def status():
            return requests.post(
                f"{gateway.url}/invocations", json={"inputs": rows.tolist()}, headers={"X-User": "thief"}
            ).status_code

        assert status() == 200
        owner("client", "revoke", "thief")
        owner("client", "erase", "thief")
        assert status() == 401 and not owner("client", "list")["clients"]
    assert "choose another name" in owner.fails("client", "add", "thief")
    with owner.start("serve", owner.write("other.onnx", picture_model(1))) as other:
        assert (
            owner.claim(Suspect(url=other.url, model="other", requests_per_second=1000))["logs_tested"] == 2
        )


def test_a_customer_with_many_rows_is_not_in_the_probes():
    random = np.random.default_rng(0)
    customers = np.repeat(random.integers(10**6, size=(400, 3)), 12, axis=0)
    sample = np.column_stack([customers, random.normal(size=(4800, 3))])
    made = probes_of(inputs.of(InputSpec(name="x", datatype="float64", shape=(6,))), sample)
    assert len(made) > 1000 and not any(np.isin(made[:, at], sample[:, at]).any() for at in range(3))
