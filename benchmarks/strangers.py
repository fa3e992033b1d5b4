"""What 1,000 hostile addresses can cost a judge with default settings, while an honest case finishes.

Each registers a model, asks for draws under invented names, and files junk until it is refused.
"""

import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import requests
from eth_account import Account

from benchmarks import report
from dawn import limits, protocol, verdict
from dawn.errors import Unavailable, Unpaid
from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.service import files, processes
from dawn.service.home import Home
from dawn_judge.owner import Owner
from experiments import services
from experiments.digits import digit_model, fresh_digits
from judge import schema
from judge.docket import Docket
from ledger import accounts, anvil, board, payments
from ledger.board import Board
from tests.peer_servers import free_port
from victim_api.judge_client import JudgeClient

_JUNK = secrets.token_bytes(limits.MIB)
_NAMES, _DRAWS = 2, 20  # that each address invents, and asks for under each


def _attack(chain: Board, judge: protocol.Identity, statuses: Counter[str]) -> None:
    account, model, token = Account.create(), secrets.token_bytes(32), secrets.token_hex(16)
    board.fund(chain.node, account.address)
    call = {"to": chain.contract.address, "data": chain.contract.encode_abi("commitModel", [model])}
    chain.node.web3.eth.wait_for_transaction_receipt(
        chain.node.send(account, call, 0, chain.node.bid()), 60, 0.01
    )

    def put(path: str, body: bytes, *parameters: str) -> int:
        proof = accounts.prove(
            account, judge, protocol.action("PUT", path, *parameters), sha256(body).digest()
        )
        headers = {"Authorization": f"Bearer {proof}", protocol.RULES_HEADER: str(verdict.RULES)}
        query = {"model": model.hex()} if parameters else None
        return requests.put(judge.url + path, body, params=query, headers=headers).status_code

    put(
        f"/v1/models/{model.hex()}",
        protocol.Enrolment(token_digest=sha256(token.encode()).hexdigest()).to_bytes(),
    )
    for _ in range(_NAMES):
        wanted = {
            "client": secrets.token_hex(16),
            "commitments": [secrets.token_hex(32) for _ in range(_DRAWS)],
        }
        reply = requests.post(
            f"{judge.url}/v1/draws", json=wanted, headers={"Authorization": f"Bearer {token}"}
        )
        statuses[f"draws {reply.status_code}"] += 1
    status = 202
    while status == 202:
        status = put(f"/v1/cases/{secrets.token_hex(16)}", _JUNK, model.hex(), "")
        statuses[f"filing {status}"] += 1


def _honest_case(stack: ExitStack, folder: Path, court: Home, chain: Board) -> dict[str, Any]:
    home, paid = Home(folder / "owner"), 0
    (owner := Owner(home.path)).join(court.judge, rpc=chain.chain.rpc)
    board.fund(chain.node, (judge := JudgeClient(home)).account.address)
    files.write(model := folder / "model.onnx", digit_model(0))
    subprocess.run(
        [*services.DAWN, "model", "register", model, "--noise", "0.02", "--home", home.path], check=True
    )
    url = stack.enter_context(services.started(home.path, "gateway", "up", "--rate", 1, "--workers", 1)).url
    api = Suspect(url=url, model="model", format="oip-binary", auth=f"Bearer {owner.add_client('thief')}")
    Remote(api)(fresh_digits(80, 0))
    started = time.monotonic()
    try:
        decision = owner.claim(api)
    except Unpaid:
        transaction, paid = payments.send(Board.of(home), judge.account, judge.identity.address, 200_000)
        time.sleep(1)
        judge.show_payment(transaction)
        decision = owner.claim(api)
    seconds = round(time.monotonic() - started, 1)
    return {
        "outcome": decision.outcome,
        "anchored": decision.anchored,
        "paid_ether": paid / 1e18,
        "seconds": seconds,
    }


def _gas(chain: Board, judge: str, first_block: int) -> Counter[str]:
    eth, spent = chain.node.web3.eth, Counter[str]()
    for number in range(first_block, eth.block_number + 1):
        for receipt in eth.get_block_receipts(number):
            spent["judge" if receipt["from"] == judge else "others"] += receipt["gasUsed"]
            spent["judge's transactions"] += receipt["from"] == judge
    return spent


def run(stack: ExitStack, folder: Path, addresses: int) -> dict[str, Any]:
    port, court = free_port(), Home(folder / "court")
    stack.enter_context(processes.child([anvil.binary(), "--port", str(port), "--silent"]))
    where = None
    while where is None:
        with suppress(Unavailable):
            where = board.deploy(f"http://127.0.0.1:{port}", Account.create(), development=True)
    chain = Board(where.model_copy(update={"development": False}))  # so gas is counted, as on a real chain
    files.write(court.chain, chain.chain.to_bytes())
    stack.enter_context(services.started(court.path, "judge", "up", "--allow", "127.0.0.1"))
    judge, first_block = files.read(court.judge, protocol.Identity), chain.node.web3.eth.block_number + 1
    board.fund(chain.node, judge.address)
    statuses, started, sizes = Counter[str](), time.monotonic(), []

    def attack_from_all() -> None:
        for _ in range(addresses):
            _attack(chain, judge, statuses)
            sizes.append(sum(path.stat().st_size for path in court.court.glob("judge.db*")))

    with ThreadPoolExecutor(1) as pool:
        attack = pool.submit(attack_from_all)
        while len(sizes) < addresses // 2 and not attack.done():
            time.sleep(1)
        honest = _honest_case(stack, folder, court, chain)
        attack.result()
    with closing(schema.connect(court.court / "judge.db")) as database:
        while not all(case.anchored for case in Docket(database, 1).listed(10**6)):
            time.sleep(1)
    return {
        "addresses": addresses,
        "seconds": round(time.monotonic() - started),
        "statuses": statuses,
        "gas": _gas(chain, judge.address, first_block),
        "daily_gas": limits.DAILY_GAS,
        "largest_database_mib": round(np.max(sizes) / limits.MIB, 1),
        "honest_case": honest,
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        report.save("strangers", run(stack, Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000))
