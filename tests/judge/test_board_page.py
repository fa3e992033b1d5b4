"""The board's page and a verdict's standing, on a chain that is long, slow, capped or paused."""

import json
import time

import pytest
import requests

from dawn.errors import Unavailable
from experiments.digits import digit_model
from judge import board_index, schema
from judge.board_index import BoardIndex
from ledger import accounts
from ledger.board import Board
from tests.support import Party, eventually, scripted
from victim_api.judge_client import JudgeClient


@pytest.fixture
def own_chain(tmp_path):
    with (operator := Party(tmp_path / "court")).start("chain", "up") as service:
        yield operator, service.url


def call(rpc, method, *params):
    return requests.post(rpc, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).json()[
        "result"
    ]


def test_the_copy_is_whole_through_a_capped_node_an_outage_and_a_reorganisation(own_chain, tmp_path):
    (operator, rpc), down = own_chain, []
    board, account = Board.of(operator.home), accounts.load_or_create(operator.home.account)
    for number in range(1, 31):
        board.commit_model(account, bytes([number]) * 32)
        call(rpc, "anvil_mine", 2100 if number == 3 else 0)

    def capped(request, body):
        asked = json.loads(body)
        if asked["method"] == "eth_getLogs":
            first, last = (int(asked["params"][0][name], 16) for name in ("fromBlock", "toBlock"))
            if last - first >= 200 or (down and first < 1000):
                return (
                    200,
                    {},
                    {"jsonrpc": "2.0", "id": asked["id"], "error": {"code": -32602, "message": "range"}},
                )
        return 200, {}, requests.post(rpc, json=asked).content

    def shown(text="", before=99):
        return [row.commitment[:2] for row in board_index.search(database, text, before, 10**9)]

    database = schema.connect(tmp_path / "judge.db")
    with scripted(capped) as url:
        index = BoardIndex(database, Board(board.chain.model_copy(update={"rpc": url})))
        down.append(True)
        with pytest.raises(Unavailable):
            index.follow_board()
        down.clear()
        index.follow_board()
        assert shown()[:25] + shown(before=6) == [f"{number:02x}" for number in range(30, 0, -1)]
        assert shown("0x020202") == ["02"] and shown(account.address) == shown() and not shown("1999-01-01")
        moment = call(rpc, "evm_snapshot")
        board.commit_model(account, b"\xaa" * 32)
        index.follow_board()
        call(rpc, "evm_revert", moment)
        board.commit_model(account, b"\xbb" * 32)
        index.follow_board()
        assert shown()[:2] == ["bb", "1e"]


def test_pages_are_patient_with_a_slow_chain_and_neither_hang_on_a_paused_one_nor_name_it(
    own_chain, tmp_path
):
    (operator, rpc), paused = own_chain, []

    def node(request, body):
        time.sleep(60 * bool(paused))
        return 200, {}, requests.post(rpc, data=body, headers={"Content-Type": "application/json"}).content

    with scripted(node) as url:
        operator.home.chain.write_text(operator.home.chain.read_text().replace(rpc, url))
        with operator.start("judge", "up") as judge:
            owner = Party(tmp_path / "owner", operator.home.judge)
            commitment = bytes.fromhex(owner.register(digit_model(0))["commitment"])
            call(rpc, "evm_setAutomine", False)
            client = JudgeClient(owner.home)
            case = client.file(b"not a filing", commitment)
            link = eventually(lambda: (state := client.view(case)).verdict and state.page)
            assert "is recording it" in (fresh := requests.get(link)).text and fresh.headers["Refresh"]
            eventually(lambda: call(rpc, "evm_mine") and "Refresh" not in requests.get(link).headers)
            assert "It is on the public board" in requests.get(link).text
            eventually(lambda: "A verdict" in requests.get(f"{judge.url}/board").text)
            paused.append(True)
            pages = [requests.get(each, timeout=19).text for each in (link, f"{judge.url}/board")]
            assert "could not be reached" in pages[0] and "A verdict" in pages[1]
            assert not any(url.removeprefix("http://") in each for each in pages)
