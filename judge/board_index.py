"""A copy of the board's entries, so that its page can be searched and never waits for the node."""

import re
from dataclasses import asdict
from datetime import UTC, datetime

import sqlalchemy as sa

from dawn.errors import InvalidInput
from dawn.service.database import Database
from dawn.verdict import Block
from judge.schema import board_entries as entries
from ledger.board import Board

PAGE = 25


class BoardIndex:
    def __init__(self, database: Database, board: Board) -> None:
        self._database, self._board = database, board
        self._seen: Block | None = None

    def follow_board(self) -> None:
        """Entries are numbered, so the copy knows what it lacks, and reads back until it has that."""
        if (block := self._board.confirmed_block()) == self._seen:
            return
        while (last := self._newest(sa.true())) and not self._holds(last, block):
            with self._database.write() as db:
                db.execute(entries.delete().where(entries.c.block >= last.block))
        self._fill(block.number, self._board.size(block.number))
        with self._database.read() as db:
            count = db.execute(sa.select(sa.func.count()).select_from(entries)).scalar_one()
        before = entries.alias()
        gap = (entries.c.number > 1) & ~sa.exists().where(before.c.number == entries.c.number - 1)
        while last and count < last.number and (after := self._newest(gap)):  # an earlier pass was cut short
            self._fill(after.block - 1, after.number - 1)
        self._seen = block

    def _fill(self, block: int, number: int) -> None:
        """From the entry with this number, which is the last up to this block, back to a known one."""
        known = self._newest(entries.c.number <= number)
        wanted = known.number if known else 0
        for events in self._board.events(block) if number > wanted else ():
            rows = [
                asdict(event)
                | {"number": number - at, "sender": event.sender.lower(), "count": f"{event.count:,}"}
                for at, event in enumerate(events)
            ]
            if rows:
                with self._database.write(durable=False) as db:
                    db.execute(self._database.insert_new(entries), rows)
            if (number := number - len(rows)) <= wanted:
                return
        if number > wanted:
            raise InvalidInput("the node does not give the board's older events")

    def _holds(self, entry: sa.Row, confirmed: Block) -> bool:
        return self._board.still_holds(
            confirmed.model_copy(update={"number": entry.block, "hash": entry.block_hash})
        )

    def _newest(self, wanted: sa.ColumnElement[bool]) -> sa.Row | None:
        with self._database.read() as db:
            return db.execute(
                sa.select(entries).where(wanted).order_by(entries.c.number.desc()).limit(1)
            ).first()


def search(database: Database, text: str, before: int, block: int) -> list[sa.Row]:
    """One more than a page of the entries below a number, and up to a block."""
    query = sa.select(entries).where(entries.c.number < before, entries.c.block <= block, _matching(text))
    with database.read() as db:
        return list(db.execute(query.order_by(entries.c.number.desc()).limit(PAGE + 1)))


def overturnings(database: Database, shown: list[sa.Row]) -> dict[tuple[str, str], str]:
    """For the sender and digest of each that has been overturned: the digest of the verdict that did it."""
    query = sa.select(entries).where(entries.c.overturned.in_([entry.commitment for entry in shown]))
    senders = entries.c.sender.in_([entry.sender for entry in shown])  # only its own judge can overturn one
    with database.read() as db:
        found = db.execute(query.where(senders).order_by(entries.c.number.desc()))
        return {(entry.sender, entry.overturned): entry.commitment for entry in found}


def _matching(text: str) -> sa.ColumnElement[bool]:
    if not (text := text.strip().lower()):
        return sa.true()
    if re.fullmatch("[0-9]{1,12}", text):
        return entries.c.block == int(text)
    if re.fullmatch("(0x)?[0-9a-f]{6,64}", text):
        start = text.removeprefix("0x")
        return entries.c.sender.between(f"0x{start}", f"0x{start}g") | entries.c.commitment.between(
            start, f"{start}g"
        )
    try:
        day = int(datetime.strptime(text, "%Y-%m-%d").replace(tzinfo=UTC).timestamp())
    except ValueError:
        raise InvalidInput(
            "search for an address, a hash, a block's number, or a date such as 2027-01-31"
        ) from None
    return entries.c.timestamp.between(day, day + 86_399)
