"""Check a verdict against the board."""

from dataclasses import dataclass
from typing import Literal

from dawn.errors import InvalidInput
from dawn.protocol import Identity
from dawn.verdict import Verdict
from ledger.board import Board, Chain


@dataclass(frozen=True)
class Found:
    state: Literal["recorded", "absent", "contradicted"]  # the last: it lacks what the verdict rests on
    block: int | None = None
    overturned: bool = False  # the claim that the verdict decides, or follows from


def board_of(judge: Identity, rpc: str) -> Board:
    where = Chain(
        rpc=rpc,
        chain_id=judge.chain_id,
        contract=judge.contract,
        confirmations=judge.confirmations,
        finalized=judge.finalized,
    )
    return Board(where)


def find(verdict: Verdict, digest: bytes, judge: Identity, board: Board) -> Found:
    if (verdict.board.chain_id, verdict.board.contract) != (judge.chain_id, judge.contract):
        raise InvalidInput("the verdict names another board than the judge's")
    board.check()
    block = board.confirmed_block().number
    claim = bytes.fromhex(verdict.contests.digest) if verdict.contests else digest
    overturned = board.overturned_by(judge.address, claim, block) is not None
    if (recorded := board.verdict(judge.address, digest, block)) is None:
        return Found("absent", None, overturned)
    holds = all(board.holds(entry, block) for entry in verdict.timeline)
    return Found("recorded" if holds else "contradicted", recorded.block, overturned)
