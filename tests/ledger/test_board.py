import secrets
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from eth_abi import encode
from eth_account import Account
from web3 import Web3
from web3.exceptions import ContractCustomError

from dawn import merkle
from dawn.errors import InvalidInput, Unavailable
from ledger import artifact
from ledger import board as boards
from ledger.board import Board
from tests.peer_servers import free_port
from tests.support import Party, eventually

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
    return board.node.send(
        account, call, eth.get_transaction_count(account.address, "pending"), eth.gas_price * tip
    )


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


def test_a_stuck_transaction_is_replaced_at_a_higher_price(board, account):
    board.node.patience = 0.3
    rpc(board, "evm_setAutomine", False)
    with ThreadPoolExecutor() as pool:
        done = pool.submit(board.commit_model, account, MODEL)
        eventually(lambda: pending(board))
        price = board.node.web3.eth.gas_price * 4
        rpc(board, "anvil_setNextBlockBaseFeePerGas", hex(price))
        eventually(lambda: rpc(board, "evm_mine") and done.done())
    assert board.node.web3.eth.get_transaction_count(account.address) == 1
    assert done.result().commitment == MODEL.hex()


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


def test_a_released_board_is_accepted_after_the_contract_changes_and_no_other_code_is(board, monkeypatch):
    monkeypatch.setitem(artifact.load(), "runtime", "00")
    board.check()
    monkeypatch.setattr(artifact, "RELEASED", set())
    with pytest.raises(InvalidInput, match="no bulletin board"):
        board.check()
