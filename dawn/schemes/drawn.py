"""Find the tables that were drawn for a design. Only the witness's record says how they were drawn."""

from dataclasses import dataclass, field, replace
from hashlib import sha3_256
from typing import Literal

import numpy as np

from dawn import charges
from dawn.commitments import commit_table
from dawn.schemes import roots
from dawn.schemes.court import ROOT_LOG, are_tables
from dawn.verdict import Grade

TableGrade = Literal["witnessed", "self-drawn"]


@dataclass(frozen=True)
class Drawn:
    """One table."""

    client: str | None  # as a verdict names its client; None for the shared table
    seed: bytes = field(repr=False)
    log: bytes  # under which its hearings are counted
    place: int | None  # of its draw in the witness's log; None if it is self-drawn
    charge: float = 0.0  # for its place among the tables of its root

    @property
    def grade(self) -> TableGrade:
        return "self-drawn" if self.place is None else "witnessed"

    def charge_at(self, scheme_number: int, log_number: int, hearing: int) -> float:
        """For every other scheme, root, table and hearing that the claimant could have tried."""
        for_root = charge_for_root(self.grade, scheme_number, log_number)
        return for_root + self.charge + charges.for_attempt(hearing)


@dataclass(frozen=True)
class Root:
    value: bytes = field(repr=False)
    shared: Drawn

    def of_client(self, pseudonym: bytes) -> Drawn:
        named, seed = roots.pseudonym(pseudonym).hex(), roots.seed(self.value, pseudonym)
        return replace(self.shared, client=named, seed=seed, charge=roots.CLIENT_CHARGE)


def charge_for_root(grade: Grade, scheme_number: int, log_number: int) -> float:
    """A witnessed log can be heard under one scheme alone, so its number pays for that choice too."""
    if grade == "self-drawn":
        return roots.SELF_DRAWN_CHARGE + charges.for_attempt(scheme_number)
    return charges.for_attempt(log_number)


def digest(packed: bytes) -> bytes:
    """Of a design, or of a hearing's answers."""
    return sha3_256(packed).digest()


def witnessed(design: bytes, party: str, model: bytes, salt: bytes, logged: np.ndarray) -> dict[bytes, int]:
    """The place in `logged` of each log's draw for the design with this digest.

    Only the first draw of a log counts, or a party could draw again until it liked the table.
    """
    first = {logged["client"][at].tobytes(): at for at in np.flatnonzero(are_tables(logged)).tolist()[::-1]}
    return {
        log: at
        for log, at in first.items()
        if logged["commitment"][at].tobytes() == commit_table(party, salt, model, design, log)
    }


def open_root(design: bytes, party: str, model: bytes, salt: bytes, logged: np.ndarray) -> Root:
    """Of the design with this digest, and this model's commitment. `logged` is the witness's log of it."""
    place = witnessed(design, party, model, salt, logged).get(ROOT_LOG)
    value = roots.root(model, design, salt, None if place is None else logged["draw"][place].tobytes())
    log = b"self-drawn" + design if place is None else ROOT_LOG
    return Root(value, Drawn(None, roots.seed(value), log, place, roots.SHARED_CHARGE))
