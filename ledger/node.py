"""A JSON-RPC node, and transactions that are seen through to their goal."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import requests
from eth_account.signers.local import LocalAccount
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from web3 import HTTPProvider, Web3
from web3.exceptions import BlockNotFound, ContractLogicError, Web3Exception, Web3RPCError
from web3.middleware import ExtraDataToPOAMiddleware
from web3.providers.rpc.utils import ExceptionRetryConfiguration

from dawn import limits
from dawn.errors import InvalidInput, Unavailable, one_line
from ledger.fees import GWEI, Bid

# Every call is safe to repeat: a signed transaction that is sent twice is still one transaction.
_RETRY = Retry(
    total=6,
    connect=0,  # urllib3 would log the URL, which may hold an API key, so web3 retries these
    read=0,
    other=0,
    backoff_factor=0.25,
    retry_after_max=30,
    allowed_methods=None,
    status_forcelist=(408, 429, 500, 502, 503, 504),
)
_RECONNECT = ExceptionRetryConfiguration(errors=[requests.ConnectionError], retries=2, backoff_factor=0.1)
_RATE_LIMITED = (-32005, 429)  # the codes with which providers say so inside a reply of status 200
# Behind one URL are several nodes, and one may lack a block that another has just named.
_LAGGING = re.compile("header not found|unknown block|block not found", re.IGNORECASE)


class _Provider(HTTPProvider):
    def __init__(self, url: str, hurried: bool) -> None:
        session, self._pauses = requests.Session(), (0,) if hurried else (0.25, 0.5, 1, 2, 4)
        for scheme in () if hurried else ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=_RETRY))
        super().__init__(url, {"timeout": 3 if hurried else 20}, session, None if hurried else _RECONNECT)
        self.global_ccip_read_enabled = False  # a contract could otherwise make us fetch any URL

    def make_request(self, method: Any, params: Any) -> Any:
        for pause in self._pauses:
            reply = super().make_request(method, params)
            if not (isinstance(reply, dict) and _may_pass(method, params, reply)):
                break
            time.sleep(pause)
        return reply


def _may_pass(method: str, params: Any, reply: Any) -> bool:
    """Whether the same call may succeed in a moment."""
    if isinstance(error := reply.get("error"), dict):
        return error.get("code") in _RATE_LIMITED or bool(_LAGGING.search(str(error.get("message"))))
    return method == "eth_getBlockByNumber" and params[0].startswith("0x") and reply.get("result") is None


class Node:
    patience = 45.0  # seconds before a transaction counts as stuck
    deadline = 1800.0  # for a transaction to be mined, and then for each further block
    slowest_poll = 6.0

    def __init__(self, url: str, hurried: bool = False, max_fee: float = limits.FEE_GWEI) -> None:
        """A `hurried` node is asked once, and not waited for. No gas costs more than `max_fee` gwei."""
        self.fee_cap = int(max_fee * GWEI)
        try:
            parts = urlsplit(url)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise InvalidInput("the node's URL must start with http:// or https://")
        self.origin = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"  # the rest may be an API key
        self.web3 = Web3(_Provider(url, hurried), middleware=[ExtraDataToPOAMiddleware])

    @contextmanager
    def calls(self) -> Iterator[Any]:
        """web3's `eth`, with its failures as ours."""
        try:
            yield self.web3.eth
        except (requests.RequestException, ValueError):
            raise Unavailable(f"no Ethereum node answers at {self.origin}") from None
        except Web3Exception as error:
            raise Unavailable(f"the Ethereum node at {self.origin} failed: {one_line(error, 160)}") from None

    def has_finality(self) -> bool:
        """Whether the node says which blocks are final."""
        with self.calls() as eth:
            try:
                return eth.get_block("finalized") is not None
            except (Web3RPCError, BlockNotFound):
                return False

    def bid(self) -> Bid:
        """Use it inside `calls`."""
        return Bid.first(self.web3.eth, self.fee_cap)

    def send(self, account: LocalAccount, call: dict[str, Any], nonce: int, bid: Bid) -> Any:
        """Sign locally and send. Use it inside `calls`."""
        eth: Any = self.web3.eth
        gas = eth.estimate_gas(call | {"from": account.address}) * 3 // 2
        if eth.get_balance(account.address) < (needed := gas * bid.most + call.get("value", 0)):
            raise InvalidInput(f"the account {account.address} needs {needed / 1e18:.2g} ether for gas")
        fields = {"gas": gas, "nonce": nonce, "chainId": eth.chain_id} | bid.fields
        return eth.send_raw_transaction(account.sign_transaction(call | fields).raw_transaction)

    def ensure(
        self,
        account: LocalAccount,
        call: dict[str, Any],
        done: Callable[[int], bool],
        confirmed: Callable[[int], int],
    ) -> None:
        """Send `call` as often as it takes until `done` holds at the block that is `confirmed` at the head.

        Watching the goal, not a receipt, covers a reorganisation, a node that lost its newest blocks,
        and another process that took the nonce or reached the goal first.
        """
        started = sent = time.monotonic()
        nonce, pause, refusal, newest = None, 0.0, "", -1
        bid: Bid | None = None
        with self.calls() as eth:
            while time.monotonic() - started < self.deadline:
                # The nonce first: if it has moved on, a goal that we reached shows at this head.
                mined, head = eth.get_transaction_count(account.address), eth.block_number
                if done(head):
                    if (deep := confirmed(head)) == head or done(deep):
                        return
                    # Finality may take longer than any deadline, so wait for as long as the chain grows.
                    started = time.monotonic() if head > newest else started
                    nonce, newest = None, head
                elif (stuck := time.monotonic() - sent > self.patience) or nonce is None or mined > nonce:
                    # Replace the transaction that holds up the queue; its sender will send it again.
                    nonce = mined if stuck else eth.get_transaction_count(account.address, "pending")
                    bid = bid.raised(eth, self.fee_cap) if bid and stuck else bid or self.bid()
                    sent = time.monotonic() if stuck or not refusal else sent
                    try:
                        self.send(account, call, nonce, bid)
                        refusal = ""
                    except (Web3RPCError, ContractLogicError) as error:
                        # One that was to replace another leaves that in the queue, so no second is added.
                        nonce, refusal = nonce if stuck else None, f": {one_line(error, 160)}"
                time.sleep(pause)
                pause = min(max(2 * pause, 0.25), self.slowest_poll)  # a development chain mines at once
            if eth.gas_price > self.fee_cap:
                refusal = f": gas costs more than your --max-fee of {self.fee_cap / GWEI:g} gwei"
        raise Unavailable(f"the transaction was not confirmed within {self.deadline:g} s{refusal}")
