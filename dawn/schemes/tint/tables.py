"""Open a party's design, and find its tables. Only the witness's record says how they were drawn."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import Field

from dawn.commitments import ModelCard, commit_table
from dawn.errors import InvalidInput
from dawn.messages import Hex32, Message
from dawn.schemes import roots
from dawn.schemes.court import FIRST_TABLE_LOG, ROOT_LOG
from dawn.schemes.drawn import Drawn, Root, digest, open_root, witnessed
from dawn.schemes.scheme import Case
from dawn.schemes.tint import NAME
from dawn.schemes.tint.design import Adjustments, Design, log_of, pseudonym_of, table

# The names of two exhibits that only a contest reads.
INHERITED = f"{NAME}.inherited"
CLIENTS = f"{NAME}.clients"  # the numbers of the accused's clients, one of whom the judge may have been


class Inheritance(Message):
    """Opens a table that was drawn for another version of the same party's."""

    version: Literal[1] = 1
    model: Hex32  # that version's commitment
    salt: Hex32 = Field(repr=False)
    adjustments: Adjustments | None = None


@dataclass(frozen=True)
class Tables:
    design: Design
    digest: bytes  # of the design
    commitment: bytes  # to the design, as the witness or the board is shown it
    classes: int
    shared: Drawn
    root: Root | None  # None: the witness drew each table, as before format 4
    witnessed: dict[bytes, Drawn]  # clients' tables of that kind, by the name of their log

    def of_client(self, pseudonym: bytes) -> Drawn:
        if self.root is not None:
            return self.root.of_client(pseudonym)
        if log_of(pseudonym) not in self.witnessed:
            raise InvalidInput("the claim names a client for whom the witness has drawn no table")
        return self.witnessed[log_of(pseudonym)]

    def signs(self, drawn: Drawn) -> np.ndarray:
        return table(drawn.seed, self.design.dimensions, self.classes)


def packed_design(exhibits: dict[str, np.ndarray]) -> bytes:
    return exhibits.get(NAME, np.zeros(0, np.uint8)).tobytes()


def open_tables(
    packed: bytes, card: ModelCard, party: str, model: bytes, salt: bytes, logged: np.ndarray
) -> Tables:
    """Those of this design and model commitment. `logged` is the witness's log of that model."""
    design, content = Design.unpack(packed, card), digest(packed)
    places, commitment = (
        witnessed(content, party, model, salt, logged),
        commit_table(party, salt, model, content, ROOT_LOG),
    )
    if ROOT_LOG in places or FIRST_TABLE_LOG not in places:
        root = open_root(content, party, model, salt, logged)
        return Tables(design, content, commitment, card.width, root.shared, root, {})
    direct = {
        log: Drawn(pseudonym_of(log).hex(), logged["draw"][at].tobytes(), log, at)
        for log, at in places.items()
    }
    shared = replace(direct.pop(FIRST_TABLE_LOG), client=None)
    return Tables(design, content, commitment, card.width, shared, None, direct)


@dataclass(frozen=True)
class Served:
    """The tables that an accused's model may have served."""

    tables: Tables
    of_clients: list[Drawn]
    times: np.ndarray  # of each draw in the witness's log
    is_adjusted: bool  # by choices that nothing dates

    def fixed_at(self, drawn: Drawn) -> float:
        """When the witness made the last draw that this table needs. Infinite if no draw settles it."""
        is_chosen = self.is_adjusted or (drawn.client is not None and self.tables.root is not None)
        shared = self.tables.shared
        if is_chosen or shared.place is None or drawn.place is None:
            return math.inf
        return float(max(self.times[shared.place], self.times[drawn.place]))


def open_served_tables(case: Case) -> Served:
    """The model's own, or those that it inherited."""
    more, shown = case.exhibits.more, Inheritance(model=case.terms.model, salt=case.opening.salt)
    if INHERITED in more:
        shown = Inheritance.parse(more[INHERITED].tobytes(), "the inherited tint")
    model, salt = bytes.fromhex(shown.model), bytes.fromhex(shown.salt)
    logged, times = case.court.draws_of(model)
    tables = open_tables(packed_design(more), case.card, case.terms.party, model, salt, logged)
    of_clients = list(tables.witnessed.values())
    if tables.root is not None and CLIENTS in more:
        numbers, size = more[CLIENTS].tobytes(), roots.CLIENT_BYTES
        of_clients = [tables.of_client(numbers[at : at + size]) for at in range(0, len(numbers), size)]
    adjusted = replace(tables, design=tables.design.adjusted(shown.adjustments, case.card))
    return Served(adjusted, of_clients, times, bool(shown.adjustments))
