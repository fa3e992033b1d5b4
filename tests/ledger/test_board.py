import json
import secrets
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pytest
import requests
from eth_abi import encode
from eth_account import Account
from web3 import Web3
from web3.exceptions import ContractCustomError

from dawn import merkle
from dawn.errors import InvalidInput, Unavailable
from ledger import artifact
from ledger import board as boards
from ledger.board import Board
from ledger.fees import GWEI, Bid
from tests.peer_servers import free_port
from tests.support import Party, eventually, scripted

pytestmark = pytest.mark.slow

ZERO, MODEL = bytes(32), b"m" * 32


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A chain of its own, since these tests stop its mining and rewind it."""
    operator = Party(tmp_path_factory.mktemp("chain"))
    with operator.start("chain", "up"):
        yield operator.home


@pytest.fixture
def board(shared):
    board = Board.of(shared)
    yield board
    rpc(board, "evm_setAutomine", True)


@pytest.fixture
def account(board):
    return funded(board)


def funded(board):
    account = Account.create()
    boards.fund(board.node, account.address)
    return account


def rpc(board, method, *parameters):
    return board.node.web3.manager.request_blocking(method, list(parameters))


def head(board):
    return board.node.web3.eth.block_number


def pending(board):
    return int(rpc(board, "txpool_status")["pending"], 16)


def send(board, account, function, *arguments, tip=2):
    eth = board.node.web3.eth
    call = {"to": board.contract.address, "data": board.contract.encode_abi(function, arguments)}
    bid = Bid(eth.gas_price * 2 * tip, eth.gas_price * tip, 0, False)
    return board.node.send(account, call, eth.get_transaction_count(account.address, "pending"), bid)


def test_every_revert(board, account):
    taken = secrets.token_bytes(32)
    board.commit_model(account, taken)
    board.commit_watermarks(account, MODEL, taken, 3)
    board.record_verdict(account, taken)
    empty = Web3.keccak(text="EmptyCommitment()")[:4]
    again = Web3.keccak(text="AlreadyCommitted(address,bytes32)")[:4] + encode(
        ["address", "bytes32"], [account.address, taken]
    )
    for function, arguments, expected in [
        ("commitModel", [ZERO], empty),
        ("commitModel", [taken], again),
        ("commitWatermarks", [ZERO, MODEL, 1], empty),
        ("commitWatermarks", [MODEL, ZERO, 1], empty),
        ("commitWatermarks", [MODEL, MODEL, 0], Web3.keccak(text="NoWatermarks(bytes32)")[:4] + MODEL),
        ("commitWatermarks", [b"n" * 32, taken, 1], again),
        ("recordVerdict", [ZERO, ZERO], empty),
        ("recordVerdict", [taken, ZERO], again),
    ]:
        with pytest.raises(ContractCustomError) as error:
            board.contract.functions[function](*arguments).call({"from": account.address})
        assert error.value.data == "0x" + bytes(expected).hex()


def test_copying_a_commitment_neither_blocks_nor_becomes_the_owners(board, account):
    copier = funded(board)
    board.commit_model(copier, MODEL)
    assert board.model(account.address, MODEL, head(board)) is None
    assert board.commit_model(account, MODEL).sender == account.address


def test_entries_in_one_block_are_ordered(board, account):
    other = funded(board)
    rpc(board, "evm_setAutomine", False)
    send(board, account, "commitModel", MODEL, tip=3)
    send(board, other, "commitModel", MODEL)
    rpc(board, "evm_mine")
    first, second = (board.model(each.address, MODEL, head(board)) for each in (account, other))
    assert (first.block, first.timestamp, first.order + 1) == (second.block, second.timestamp, second.order)


def test_a_million_watermarks_take_one_transaction_of_under_100000_gas(board, account):
    tree, before = merkle.Tree(n.to_bytes(32) for n in range(1_000_000)), head(board)
    entry = board.commit_watermarks(account, secrets.token_bytes(32), tree.root, tree.size)
    block = board.node.web3.eth.get_block(entry.block)
    assert (head(board), len(block["transactions"])) == (before + 1, 1)
    assert block["gasUsed"] < 100_000
    assert merkle.includes(
        tree.root, entry.count, 765_432, merkle.leaf_hash((765_432).to_bytes(32)), tree.proof(765_432)
    )


def test_totals_add_up_and_only_the_judge_overturns_its_verdict(board, account):
    for count in (5, 7):
        board.commit_watermarks(account, MODEL, secrets.token_bytes(32), count)
    assert board.total(account.address, MODEL, head(board)) == 12
    board.record_verdict(account, MODEL)
    board.record_verdict(funded(board), b"x" * 32, MODEL)
    assert board.overturned_by(account.address, MODEL, head(board)) is None
    for later in (b"y" * 32, b"z" * 32):
        board.record_verdict(account, later, MODEL)
    assert board.overturned_by(account.address, MODEL, head(board)) == b"y" * 32


def test_two_processes_with_one_key_both_land(board, shared, account):
    script = (
        "import sys; from eth_account import Account; from ledger.board import *\n"
        "board, key = Board(Chain.parse(sys.argv[1], '')), Account.from_key(sys.argv[2])\n"
        "for n in range(10): board.commit_model(key, sys.argv[3].encode() * 31 + bytes([n]))"
    )
    senders = [
        subprocess.Popen([sys.executable, "-c", script, shared.chain.read_text(), account.key.hex(), tag])
        for tag in "ab"
    ]
    assert [sender.wait() for sender in senders] == [0, 0]
    assert all(
        board.model(account.address, tag * 31 + bytes([n]), head(board))
        for tag in (b"a", b"b")
        for n in range(10)
    )


def test_a_stuck_transaction_is_replaced_and_its_tip_stops_rising(board, account):
    board.node.patience, board.node.slowest_poll, first = 0.01, 0.01, board.node.bid()
    rpc(board, "evm_setAutomine", False)
    with mock.patch.object(board.node, "send", wraps=board.node.send) as sent, ThreadPoolExecutor() as pool:
        done = pool.submit(board.commit_model, account, MODEL)
        eventually(lambda: sent.call_count > 40)
        assert pending(board) == 1
        eventually(lambda: rpc(board, "evm_mine") and done.done())
    eth = board.node.web3.eth
    block = eth.get_block(done.result().block)
    paid = eth.get_transaction_receipt(block["transactions"][0])
    assert paid["type"] == 2 and eth.get_transaction_count(account.address) == 1
    assert first.tip < paid["effectiveGasPrice"] - block["baseFeePerGas"] <= max(4 * first.tip, first.most)


def test_no_transaction_pays_more_than_the_cap(board, account):
    frugal = Board(board.chain.model_copy(update={"max_fee": 5}))
    frugal.node.patience, frugal.node.deadline, moment = 0.1, 1.5, rpc(board, "evm_snapshot")
    rpc(board, "anvil_setNextBlockBaseFeePerGas", hex(900 * GWEI))
    rpc(board, "evm_mine")
    try:
        with pytest.raises(Unavailable, match="max-fee of 5 gwei"):
            frugal.commit_model(account, MODEL)
        assert board.node.web3.eth.get_transaction_count(account.address) == 0
    finally:
        rpc(board, "evm_revert", moment)
        rpc(board, "anvil_setNextBlockBaseFeePerGas", hex(GWEI))


def test_a_block_counts_only_once_the_node_calls_it_final(board, account, tmp_path):
    (operator := Party(tmp_path)).home.path.mkdir()
    operator.home.chain.write_bytes(board.chain.model_copy(update={"development": False}).to_bytes())
    assert not operator("chain", "deploy", "--rpc", board.chain.rpc, "--confirmations", 1)["finalized"]
    assert operator("chain", "deploy", "--rpc", board.chain.rpc)["finalized"]
    careful, entry = Board.of(operator.home), board.commit_model(account, MODEL)
    rpc(board, "anvil_mine", 12)
    assert careful.confirmed_block().number < entry.block
    rpc(board, "anvil_mine", 64)
    assert careful.model(account.address, MODEL, careful.confirmed_block().number) == entry


def test_a_node_that_lags_behind_its_neighbour_is_asked_again(board, account):
    entry, asked_before = board.commit_model(account, MODEL), set()

    def lagging(request, body):
        asked = json.loads(body)
        behind = {
            "eth_call": {"error": {"code": -32000, "message": "header not found"}},
            "eth_getBlockByNumber": {"result": None},
        }
        if asked["method"] in behind.keys() - asked_before:
            asked_before.add(asked["method"])
            return 200, {}, {"jsonrpc": "2.0", "id": asked["id"]} | behind[asked["method"]]
        return 200, {}, requests.post(board.chain.rpc, json=asked).content

    with scripted(lagging) as url:
        through = Board(board.chain.model_copy(update={"rpc": url}))
        assert through.model(account.address, MODEL, through.confirmed_block().number) == entry
    assert len(asked_before) == 2


def test_many_verdicts_take_one_transaction(board, account):
    digests = [secrets.token_bytes(32) for _ in range(20)]
    board.record_verdict(account, digests[3])
    board.record_verdicts(account, dict.fromkeys(digests) | {digests[-1]: digests[0]})
    assert board.node.web3.eth.get_transaction_count(account.address) == 2
    assert all(board.verdict(account.address, digest, head(board)) for digest in digests)
    assert board.overturned_by(account.address, digests[0], head(board)) == digests[-1]
    assert board.node.web3.eth.get_block("latest")["gasUsed"] < 20 * 30_000


def test_our_own_transactions_do_not_drive_the_price_up(board, account):
    before = board.node.web3.eth.gas_price
    for number in range(40):
        board.commit_model(account, bytes([number + 1]) * 32)
    assert board.node.web3.eth.gas_price < 2 * before


def test_a_commitment_waits_for_confirmations_and_survives_a_reorganisation(board, account):
    careful = Board(board.chain.model_copy(update={"confirmations": 3}))
    careful.node.patience = 1  # it may not look until its transaction is gone
    snapshot, entries = rpc(board, "evm_snapshot"), []
    sender = threading.Thread(
        target=lambda: entries.append(careful.commit_model(account, MODEL)), daemon=True
    )
    sender.start()
    eventually(lambda: board.model(account.address, MODEL, head(board)))
    lost = board.confirmed_block()
    assert not entries and careful.model(account.address, MODEL, careful.confirmed_block().number) is None
    rpc(board, "evm_revert", snapshot)
    eventually(lambda: rpc(board, "evm_mine") and entries)
    assert entries[0] == board.model(account.address, MODEL, head(board))
    assert head(board) >= entries[0].block + 2
    assert not board.still_holds(lost.model_copy(update={"hash": "0" * 64}))


def test_trouble_is_named_without_the_nodes_key(board):
    with pytest.raises(Unavailable, match="no Ethereum node answers") as error:
        Board(board.chain.model_copy(update={"rpc": f"http://127.0.0.1:{free_port()}/secret"})).check()
    assert "secret" not in str(error.value)
    for change, cause in [
        ({"chain_id": 1}, "serves chain"),
        ({"contract": "0x" + "1" * 40}, "no bulletin board"),
        ({"development": False}, "ether for gas"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            Board(board.chain.model_copy(update=change)).commit_model(Account.create(), MODEL)


def test_the_local_chain_keeps_its_state_and_runs_once(tmp_path):
    operator, account = Party(tmp_path), Account.create()
    with operator.start("chain", "up"):
        entry = Board.of(operator.home).commit_model(account, MODEL)
        with pytest.raises(Unavailable, match="already running"), operator.start("chain", "up"):
            pass
    with operator.start("chain", "up"):
        board = Board.of(operator.home)
        assert board.model(account.address, MODEL, head(board)) == entry


def test_the_first_released_board_still_takes_verdicts_and_no_other_code_is_a_board(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "formats/v1/court", (operator := Party(tmp_path)).home.path)
    operator.home.account.chmod(0o600)
    with operator.start("chain", "up"):
        board, account = Board.of(operator.home), Account.create()
        assert board.contract.functions.VERSION().call() == 1
        board.record_verdicts(account, {b"a" * 32: None, b"b" * 32: b"a" * 32})
        assert board.overturned_by(account.address, b"a" * 32, head(board)) == b"b" * 32
        monkeypatch.setattr(artifact, "RELEASED", set())
        with pytest.raises(InvalidInput, match="no bulletin board"):
            board.check()
