"""Ether that a party sends to a judge, for the gas and the disk that its cases and draws take."""

from dataclasses import dataclass

from eth_account.signers.local import LocalAccount
from web3.exceptions import TransactionNotFound

from dawn.errors import InvalidInput, Throttled
from ledger.board import Board, fund

_RETRY_SECONDS = 5


@dataclass(frozen=True)
class Payment:
    payer: str
    gas: int  # that its ether buys at today's price


def send(board: Board, account: LocalAccount, judge: str, gas: int) -> tuple[str, int]:
    """Pay for so much gas, with room for its price to rise. Returns the transaction's hash, and the wei."""
    board.check()
    if board.chain.development:
        fund(board.node, account.address)
    with board.node.calls() as eth:
        if (price := eth.gas_price) > board.node.fee_cap:
            raise InvalidInput(f"gas costs more than your --max-fee of {board.chain.max_fee:g} gwei")
        call, nonce = (
            {"to": judge, "value": gas * price * 5 // 4},
            eth.get_transaction_count(account.address, "pending"),
        )
        return bytes(board.node.send(account, call, nonce, board.node.bid())).hex(), call["value"]


def confirmed(board: Board, transaction: str, judge: str) -> Payment:
    """Raises Throttled while the transaction is not yet in a confirmed block."""
    waiting, deepest = Throttled("the payment is not confirmed yet", _RETRY_SECONDS), board.confirmed_block()
    with board.node.calls() as eth:
        try:
            receipt, sent = eth.get_transaction_receipt(transaction), eth.get_transaction(transaction)
        except TransactionNotFound:
            raise waiting from None
        if not (receipt["status"] and sent["to"] == judge and sent["value"]) or sent["from"] == judge:
            raise InvalidInput("that transaction paid nothing to this judge")
        if receipt["blockNumber"] > deepest.number:
            raise waiting
        return Payment(sent["from"], sent["value"] // max(eth.gas_price, 1))
