"""A judge that has lost its memory, and suspects and nodes that are away for a while."""

import shutil
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pytest
import requests
from eth_account import Account

from attacks import forger
from attacks.lookup import Copy
from dawn import filings, protocol
from dawn.errors import Unavailable
from dawn.inference.formats.common import read_json
from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from experiments.digits import digit_model, fresh_digits
from ledger.board import Board
from ledger.node import Node
from tests.peer_servers import free_port
from tests.support import scripted
from victim_api import cases
from victim_api.judge_client import JudgeClient


def robbed(owner):
    """A function that claims against a URL, and a thief's server that speaks MLflow."""
    owner.register(digit_model(0))
    claimant, rows = forger.at_home(owner.home), fresh_digits(60, 0)
    copy = Copy(Model(digit_model(1)), rows, claimant.draw(records := claimant.records(rows)))

    def claim(url):
        filing = claimant.witnessed(Suspect(url=url, format="mlflow"), records, rows)
        case = JudgeClient(owner.home).file(filings.pack(*filing), claimant.commitment)
        return cases.await_verdict(owner.home, case).verdict

    def answer(_, body):
        sent = copy.model.input_kind.rows(read_json(body)["inputs"])
        return 200, {}, {"predictions": copy(sent).tolist()}

    return claim, answer, copy


def test_a_judge_restored_from_an_old_backup_refuses_to_draw(party, own_judge, tmp_path):
    port, wanted = free_port(), protocol.DrawRequest(client="0" * 32, commitments=["1" * 64])
    with own_judge.start("judge", "up", port=port):
        owner = party(own_judge.home.judge)
        claim = robbed(owner)[0]
        judge, model = JudgeClient(owner.home), forger.at_home(owner.home).commitment
        judge.enrol(model, "token")
    shutil.copytree(own_judge.home.court, tmp_path / "backup")
    with own_judge.start("judge", "up", port=port):
        judge.draw("token", wanted)
        assert claim("http://127.0.0.1").timeline[-1].count == 61  # a hearing puts a checkpoint on the board
    shutil.rmtree(own_judge.home.court)
    shutil.copytree(tmp_path / "backup", own_judge.home.court)
    with own_judge.start("judge", "up", port=port):
        with pytest.raises(Unavailable, match="does not extend its checkpoint"):
            judge.draw("token", wanted)
        assert "does not extend its checkpoint" in claim("http://127.0.0.1").reason
        owner.register(digit_model(1), name="anew")
        assert forger.at_home(owner.home, "anew").ask_witness(bytes(16), [bytes(32)])


@pytest.mark.parametrize("status", [503, 429], ids=["cold-start", "bare-429"])
def test_a_cold_start_or_a_bare_429_does_not_end_a_hearing(party, status):
    claim, answer, copy = robbed(party())
    away = []

    def busy(request, body):
        if status == 503 or len(copy.asked) > 10:
            away.append(time.monotonic())
        return (status, {}, b"") if away and away[-1] < away[0] + 5.8 else answer(request, body)

    with scripted(busy) as url:
        found = claim(url)
    assert (found.outcome, found.answers_missing) == ("demonstrated", 0)


def test_a_node_that_refuses_for_a_while_costs_no_finished_hearing(party, own_judge, chain):
    heard, refused = threading.Event(), Counter()

    def node(_, body):
        if heard.is_set() and refused.total() < 12:  # more than one call's own retries
            refused[read_json(body)["method"]] += 1
            return 429, {"Retry-After": "1"}, b""
        return 200, {}, requests.post(chain.rpc, body, headers={"Content-Type": "application/json"}).content

    with scripted(node) as rpc:
        own_judge.home.chain.write_text(own_judge.home.chain.read_text().replace(chain.rpc, rpc))
        with own_judge.start("judge", "up", "--allow", "127.0.0.1"):
            (owner := party(None))("join", own_judge.home.judge, "--rpc", chain.rpc)
            claim, answer, copy = robbed(owner)
            with scripted(lambda *request: heard.set() or answer(*request)) as url:
                found = claim(url)
    assert refused.total() == 12
    assert (found.outcome, found.queries) == ("demonstrated", len(copy.asked))


def test_waiting_for_finality_backs_off_and_outlasts_the_deadline(chain, monkeypatch):
    """On a clock of its own, with a block every 12 s."""
    board, clock, polls = Board.of(chain.operator.home), [0.0], []
    start = board.node.web3.eth.block_number

    def sleep(seconds):
        polls.append(seconds)
        for _ in range(int((clock[0] + seconds) // 12 - clock[0] // 12)):
            board.node.web3.manager.request_blocking("evm_mine", [])
        clock[0] += seconds

    monkeypatch.setattr("ledger.node.time", SimpleNamespace(sleep=sleep, monotonic=lambda: clock[0]))
    monkeypatch.setattr(Node, "deadline", 120)
    board.node.ensure(Account.create(), {}, lambda block: block >= start, lambda head: head - 29)
    assert clock[0] > 300 and len(polls) < clock[0] / 4
