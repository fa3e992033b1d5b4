"""What a stranger can make the judge spend, and what its measurement covers."""

import random
import secrets
import shutil
import time
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dawn import limits, measurement, protocol
from dawn.errors import Unavailable, Unpaid
from dawn.inputs.spec import InputSpec
from dawn.service.home import Home
from experiments.digits import digit_model
from judge import budget, identity, schema
from judge.budget import Budget
from judge.operator_data import OperatorData
from judge.settings import Settings
from ledger import board as boards
from ledger.board import Board
from tests.support import eventually
from victim_api.judge_client import JudgeClient

ROOT, DAY = Path(__file__).parents[2], 86_400
SETTINGS = Settings(
    Home(Path("unused")), daily_gas=1_000_000, daily_bytes=limits.MIB, sponsored=("0xFriend",)
)


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
def test_whatever_strangers_do_the_judge_is_out_of_pocket_by_its_allowance_at_most(
    engine, request, tmp_path, monkeypatch
):
    url = request.getfixturevalue("database_url") if engine == "postgresql" else tmp_path / "judge.db"
    chance, start, spent, paid, refused = random.Random(0), time.time(), 0, 0, 0
    with closing(schema.connect(url)) as database:
        own = Budget(database, SETTINGS, False)
        for step in range(400):
            monkeypatch.setattr(time, "time", lambda step=step: start + step * DAY / 200)
            party, gas = f"0x{chance.randrange(30)}", chance.randrange(300_000)
            if chance.random() < 0.1:
                paid += 50_000
                assert own.credit(party, b"%d" % step, 50_000) == own.credit(party, b"%d" % step, 50_000)
            elif chance.random() < 0.2:
                spent += gas * own.spare_gas(party, gas)
            else:
                try:
                    with database.direct() as db:
                        own.spend(db, party, gas)
                    spent += gas
                except Unpaid:
                    refused += 1
            assert spent <= paid + SETTINGS.daily_gas * (1 + step / 200) + step
        assert refused > 100 and spent > 2.5 * SETTINGS.daily_gas
        with database.direct() as db:
            own.spend(db, "0xfriend", 10**12, 10**12)


def test_junk_stops_at_the_allowance_and_a_party_that_pays_goes_on(party, own_judge):
    board = Board.of(own_judge.home)
    own_judge.home.chain.write_bytes(board.chain.model_copy(update={"development": False}).to_bytes())
    with own_judge.start("judge", "up", "--daily-gas", 600_000, "--daily-disk", 1) as judge:
        boards.fund(board.node, address := judge.ready["address"])
        stranger = party(None)
        stranger("join", own_judge.home.judge, "--rpc", board.chain.rpc)
        boards.fund(board.node, stranger("account")["address"])
        client, model = (
            JudgeClient(stranger.home),
            bytes.fromhex(stranger.register(digit_model(0))["commitment"]),
        )
        first = client.file(b"junk", model)
        with pytest.raises(Unpaid, match="dawn pay 200000"):
            client.file(b"junk", model)
        assert [case["case"] for case in stranger("cases")["cases"]] == [first]

        client.enrol(model, "token")
        drawn = 0
        with suppress(Unpaid):
            for _ in range(40):  # each under a client's name of its own
                wanted = [secrets.token_hex(32) for _ in range(1000)]
                drawn += len(
                    client.draw(
                        "token", protocol.DrawRequest(client=secrets.token_hex(16), commitments=wanted)
                    ).draws
                )
        assert 0 < drawn * budget.ROW_BYTES <= limits.MIB / 4 + budget.REGISTRATION_GAS * budget.BYTES_PER_GAS

        before = board.node.web3.eth.get_balance(address)
        paid = stranger("pay", 200_000)
        again = stranger("pay", "--transaction", "0x" + paid["transaction"])
        # It counts once. Meanwhile the judge may have spent a little on this party's earlier case.
        assert paid["credit"] >= 200_000 and abs(again["credit"] - paid["credit"]) < 100_000
        assert board.node.web3.eth.get_balance(address) > before
        second = client.file(b"junk", model)
        eventually(lambda: client.view(second).anchored)
        other = party(None)
        other("join", own_judge.home.judge, "--rpc", board.chain.rpc)
        assert "another address's" in other.fails("pay", "--transaction", paid["transaction"])
        attested = other("attest")
        assert attested["reproduced"] and "No hardware" in attested["hardware"]


def test_the_measurement_covers_rules_libraries_settings_and_data_but_no_page(tmp_path):
    for package in ("dawn", "judge", "ledger"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))

    def changes(name):
        before = measurement.source_digest(tmp_path)
        (tmp_path / name).write_text((tmp_path / name).read_text() + "\n")
        return measurement.source_digest(tmp_path) != before

    assert not any(map(changes, ["dawn/pages/style.css", "judge/pages/wording.py"]))
    assert all(
        map(changes, ["dawn/schemes/count.py", "judge/rules/meaning.py", "ledger/contracts/Board.json"])
    )

    np.save(tmp_path / "rows.npy", np.zeros((3, 2)))
    none, data = OperatorData(None, None), OperatorData(None, tmp_path)
    usual = identity.manifest(SETTINGS, none)
    assert usual.libraries["numpy"] == np.__version__ and "protobuf" in usual.libraries
    others = [
        identity.manifest(replace(SETTINGS, threshold=20), none),
        identity.manifest(replace(SETTINGS, unsafe_no_sandbox=True), none),
        identity.manifest(SETTINGS, data),
        usual.model_copy(update={"libraries": usual.libraries | {"numpy": "1"}}),
    ]
    assert len({manifest.measurement for manifest in [usual, *others]}) == 5
    assert identity.manifest(replace(SETTINGS, contact="a clerk", threshold=64.0), none) == usual
    np.save(tmp_path / "rows.npy", np.ones((3, 2)))
    with pytest.raises(Unavailable, match="have changed"):
        data.reference(InputSpec(name="input", shape=(2,), datatype="float32"))
