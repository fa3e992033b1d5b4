"""The bulletin board's client."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import requests
from eth_account.signers.local import LocalAccount
from pydantic import Field
from web3 import Web3
from web3.exceptions import BadFunctionCallOutput, Web3RPCError

from dawn import limits
from dawn.errors import InvalidInput, Unavailable
from dawn.messages import Address, Message
from dawn.service import files
from dawn.service.home import Home
from dawn.verdict import Block, Entry
from ledger import artifact
from ledger.node import Node

_NONE = bytes(32)
_NO_ENTRY = (0, 0, 0, 0)
_EMPTY = {
    "modelOf": _NO_ENTRY,
    "watermarksOf": (_NO_ENTRY, _NONE),
    "totalOf": 0,
    "verdictOf": (_NO_ENTRY, _NONE),
}
_DEVELOPMENT_FUNDS = 10**20
_SEARCHED_BLOCKS = 2000  # at once, unless the node allows fewer
_EVENTS = {
    "ModelCommitted": ("model", "model"),
    "WatermarksCommitted": ("watermarks", "root"),
    "VerdictRecorded": ("verdict", "digest"),
}


class Chain(Message):
    """`chain.json`: where the board is."""

    version: Literal[1] = 1
    rpc: str = Field(repr=False)
    chain_id: int
    contract: Address
    confirmations: int = Field(default=1, ge=1)
    finalized: bool = False  # a block counts only once the node also calls it final
    max_fee: float = Field(default=limits.FEE_GWEI, gt=0, lt=1e9)  # in gwei, for a unit of gas
    development: bool = False  # a local anvil, which funds any account


@dataclass(frozen=True)
class Event:
    """An entry as the chain's logs show it. They serve for listing; a verdict rests on storage alone."""

    kind: str
    block: int
    block_hash: str
    timestamp: int
    sender: str
    commitment: str
    count: int
    overturned: str | None  # the digest of the verdict that this one overturns


def fund(node: Node, address: str) -> None:
    with node.calls():
        node.web3.manager.request_blocking("anvil_setBalance", [address, hex(_DEVELOPMENT_FUNDS)])  # type: ignore[arg-type]


def deploy(
    rpc: str, account: LocalAccount, development: bool = False, max_fee: float = limits.FEE_GWEI
) -> Chain:
    node = Node(rpc, max_fee=max_fee)
    if development:
        fund(node, account.address)
    with node.calls() as eth:
        nonce = eth.get_transaction_count(account.address, "pending")
        sent = node.send(account, {"data": "0x" + artifact.load()["bytecode"]}, nonce, node.bid())
        receipt = eth.wait_for_transaction_receipt(sent, node.deadline, poll_latency=0.5)
        if not receipt["status"]:
            raise Unavailable("the transaction that deploys the board failed")
        return Chain(
            rpc=rpc,
            chain_id=eth.chain_id,
            contract=receipt["contractAddress"],
            max_fee=max_fee,
            development=development,
        )


class Board:
    """Reads take a block number, so that several can see one state. Writes are safe to repeat."""

    def __init__(self, chain: Chain, hurried: bool = False) -> None:
        self.chain, self.node = chain, Node(chain.rpc, hurried, chain.max_fee)
        self._address = Web3.to_checksum_address(chain.contract)
        self.contract = self.node.web3.eth.contract(self._address, abi=artifact.load()["abi"])

    @classmethod
    def of(cls, home: Home) -> "Board":
        return cls(files.read(home.chain, Chain, "run `dawn chain up`, or `dawn join` with the judge's file"))

    def check(self) -> None:
        """Refuse a node on another chain, and a contract that is not the board."""
        with self.node.calls() as eth:
            chain_id, code = eth.chain_id, bytes(eth.get_code(self._address))
        if chain_id != self.chain.chain_id:
            raise InvalidInput(f"{self.node.origin} serves chain {chain_id}, not {self.chain.chain_id}")
        if not artifact.is_board(code):
            raise InvalidInput(f"{self.node.origin} has no bulletin board at {self._address}")

    def unconfirmed(self) -> "Board":
        """The same board, where a block counts as soon as it is mined."""
        return Board(self.chain.model_copy(update={"confirmations": 1, "finalized": False}))

    def confirmed_block(self) -> Block:
        with self.node.calls() as eth:
            number = self._confirmed_at(eth.block_number)
            digest = bytes(eth.get_block(number)["hash"]).hex()
        return Block(chain_id=self.chain.chain_id, contract=self._address, number=number, hash=digest)

    def _confirmed_at(self, head: int) -> int:
        deep = max(head - self.chain.confirmations + 1, 0)
        return (
            min(deep, self.node.web3.eth.get_block("finalized")["number"]) if self.chain.finalized else deep
        )

    def still_holds(self, block: Block) -> bool:
        with self.node.calls() as eth:
            return (
                eth.block_number >= block.number and eth.get_block(block.number)["hash"].hex() == block.hash
            )

    def model(self, sender: str, commitment: bytes, block: int) -> Entry | None:
        return _entry("model", sender, commitment, self._read("modelOf", sender, commitment, block))

    def watermarks(self, sender: str, root: bytes, block: int) -> Entry | None:
        fields, model = self._read("watermarksOf", sender, root, block)
        return _entry("watermarks", sender, root, fields, model)

    def holds(self, entry: Entry, block: int) -> bool:
        """Of a model's or watermarks' entry."""
        read = self.model if entry.kind == "model" else self.watermarks
        return read(entry.sender, bytes.fromhex(entry.commitment), block) == entry

    def total(self, sender: str, model: bytes, block: int) -> int:
        return self._read("totalOf", sender, model, block)

    def verdict(self, sender: str, digest: bytes, block: int) -> Entry | None:
        return _entry("verdict", sender, digest, self._read("verdictOf", sender, digest, block)[0])

    def overturned_by(self, sender: str, digest: bytes, block: int) -> bytes | None:
        later = self._read("verdictOf", sender, digest, block)[1]
        return None if later == _NONE else later

    def size(self, block: int) -> int:
        """How many entries there are. The contract's first slot holds the next one's number."""
        with self.node.calls() as eth:
            return max(0, int.from_bytes(eth.get_storage_at(self._address, 0, block)) - 1)

    def events(self, newest: int) -> Iterator[list[Event]]:
        """From this block back, newest first, in lists of whole blocks."""
        for logs in self._logs(newest, []):
            with self.node.calls() as eth:
                times = {n: eth.get_block(n)["timestamp"] for n in {log["blockNumber"] for log in logs}}
            yield [self._event(log, times[log["blockNumber"]]) for log in logs]

    def _event(self, log: Any, timestamp: int) -> Event:
        event = self.contract.get_event_by_topic(log["topics"][0].to_0x_hex()).process_log(log)
        (kind, field), given = _EVENTS[event["event"]], event["args"]
        overturned = given["overturns"].hex() if any(given.get("overturns", b"")) else None
        facts = given["sender"], given[field].hex(), given.get("count", 1), overturned
        return Event(kind, log["blockNumber"], log["blockHash"].hex(), timestamp, *facts)

    def newest_root(self, sender: str, model: bytes, block: int) -> Entry | None:
        """The sender's last watermarks for this model. The logs only find it: the entry is from storage."""
        event = self.contract.events.WatermarksCommitted()
        for logs in self._logs(block, [event.topic, "0x" + sender[2:].lower().zfill(64)]):
            for given in (event.process_log(log)["args"] for log in logs):
                if given["model"] == model:
                    return self.watermarks(sender, given["root"], block)
        return None

    def _logs(self, newest: int, topics: list[str]) -> Iterator[list[Any]]:
        span = _SEARCHED_BLOCKS
        while newest >= 0:
            blocks = {"fromBlock": max(0, newest - span + 1), "toBlock": newest}
            with self.node.calls() as eth:
                try:
                    logs = eth.get_logs({"address": self._address, "topics": topics} | blocks)
                except (Web3RPCError, requests.HTTPError):  # providers cap the range, each in its own words
                    if not (span := span // 4):
                        raise
                    continue
            yield logs[::-1]
            newest -= span

    def commit_model(self, account: LocalAccount, commitment: bytes) -> Entry:
        return self._ensure(account, self.model, commitment, "commitModel", [commitment])

    def commit_watermarks(self, account: LocalAccount, model: bytes, root: bytes, count: int) -> Entry:
        return self._ensure(account, self.watermarks, root, "commitWatermarks", [model, root, count])

    def record_verdict(self, account: LocalAccount, digest: bytes, overturns: bytes | None = None) -> Entry:
        return self._ensure(account, self.verdict, digest, "recordVerdict", [digest, overturns or _NONE])

    def record_verdicts(self, account: LocalAccount, verdicts: Mapping[bytes, bytes | None]) -> None:
        """Each digest, with the one that it overturns. They share a transaction, if the board allows."""
        with self.node.calls() as eth:
            takes_many = self.contract.functions.VERSION().call() >= 2
            block = eth.block_number
        absent = [digest for digest in verdicts if self.verdict(account.address, digest, block) is None]
        if takes_many and len(absent) > 1:
            pairs = [(digest, verdicts[digest] or _NONE) for digest in absent]
            self._ensure(account, self.verdict, absent[-1], "recordVerdicts", [pairs])
        for digest, overturns in verdicts.items():  # this sends nothing for one that is there
            self.record_verdict(account, digest, overturns)

    def _read(self, function: str, sender: str, key: bytes, block: int) -> Any:
        with self.node.calls():
            call = self.contract.functions[function](Web3.to_checksum_address(sender), key)
            try:
                return call.call(block_identifier=block)
            except BadFunctionCallOutput:
                self.check()  # the board is there, so this block is older than it
                return _EMPTY[function]

    def _ensure(self, account: LocalAccount, read: Any, key: bytes, function: str, arguments: list) -> Entry:
        self.check()
        if self.chain.development:
            fund(self.node, account.address)
        found: list[Any] = []

        def done(block: int) -> bool:
            try:
                found[:] = [read(account.address, key, block)]
            except Unavailable:
                with self.node.calls() as eth:
                    if eth.block_number >= block:
                        raise
                return False  # a reorganisation has just taken that block away
            return found[0] is not None

        call = {"to": self._address, "data": self.contract.encode_abi(function, arguments)}
        self.node.ensure(account, call, done, self._confirmed_at)
        return found[0]


def _entry(
    kind: Any, sender: str, commitment: bytes, fields: Any, model: bytes | None = None
) -> Entry | None:
    order, block, timestamp, count = fields
    if not order:
        return None
    return Entry(
        kind=kind,
        sender=sender,
        commitment=commitment.hex(),
        order=order,
        block=block,
        timestamp=timestamp,
        count=count,
        model=model.hex() if model else None,
    )
