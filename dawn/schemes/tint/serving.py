"""A tint in a gateway, and the secret file that it is served from."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Literal

import numpy as np
from pydantic import Field

from dawn import bundles
from dawn.commitments import ModelCard
from dawn.errors import DawnError, InvalidInput, Unavailable
from dawn.inputs.kind import Tokenize
from dawn.messages import Hex16, Hex32, Message
from dawn.schemes import roots
from dawn.schemes.drawn import digest
from dawn.schemes.scheme import Holder
from dawn.schemes.tint.design import Adjustments, Design, log_of, table
from dawn.schemes.tint.tinter import Tinter

_CACHED_CLIENTS = 1024
_RETRY_SECONDS = 10


class Kept(Message):
    """What an owner keeps beside a design."""

    version: Literal[1, 2] = 1
    draw: Hex16 | None = Field(default=None, repr=False)  # the witness's
    zip_maps: dict[str, list[int] | list[str]] = {}  # the keys of outputs that the owner's file gave as maps
    # Since version 2:
    root: Hex32 | None = Field(default=None, repr=False)  # None: the draw is the shared table's seed
    probes: Literal["synthetic", "given"] | None = None  # None: they may be rows of the sample
    label_budget: float | None = None
    accuracy_budget: float | None = None
    monotone: list[int] = []  # the columns that are left unread so that their order is kept
    monotone_named: list[int] | None = None  # if the owner chose among them
    first_version: int | None = None  # the one for which the table was drawn, if this one inherited it
    adjustments: Adjustments | None = None

    @property
    def is_drawn(self) -> bool:
        return bool(self.root or self.draw)

    @property
    def grade(self) -> Literal["witnessed", "self-drawn"]:
        return "witnessed" if self.draw else "self-drawn"

    def shared_table(self, design: Design, classes: int) -> np.ndarray:
        if not self.is_drawn:
            raise Unavailable("this version's tint has no table yet: run `dawn protect` again")
        seed = roots.seed(bytes.fromhex(self.root)) if self.root else bytes.fromhex(self.draw or "")
        return table(seed, design.dimensions, classes)


def pack(design: bytes, document: Kept) -> bytes:
    return bundles.pack(document, design=design)


def unpack(kept: bytes) -> tuple[bytes, Kept]:
    """The packed design, and the rest."""
    document, arrays = bundles.unpack(kept, Kept, "the tint's file")
    return arrays["design"].tobytes(), document


def shared(
    kept: bytes, card: ModelCard, like: np.ndarray | None = None, tokenize: Tokenize | None = None
) -> tuple[Tinter, np.ndarray]:
    """The tinter, for scores in the model's form or `like` these, and the table that every client gets."""
    packed, document = unpack(kept)
    design, classes = Design.unpack(packed, card).adjusted(document.adjustments, card), card.width
    if like is not None:
        design = replace(
            design, terms=design.terms.model_copy(update={"form": card.output_kind.form_of(like)})
        )
    return Tinter(design, card.input_kind.using(tokenize), classes), document.shared_table(design, classes)


class Tinting:
    def __init__(self, site: Holder, kept: bytes) -> None:
        packed, document = unpack(kept)
        self._site, self._content, self._root = site, digest(packed), document.root
        self._tint, self._table = shared(kept, site.card, site.foreign_answers(), site.tokenize)
        self._shared, self._retry_at = self._tint.weights(self._table), 0.0
        self._own = lru_cache(_CACHED_CLIENTS)(self._weights_of)

    def apply(self, client: str, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        weights = self._shared
        if self._tint.design.terms.client_strength:
            with suppress(DawnError):  # only a tint without a root needs the witness for this
                weights = self._own(client)
        if not np.isfinite(served := self._tint(rows, values, weights)).all():
            raise InvalidInput("the model's scores for this input are too large, or not of its usual kind")
        return served

    def _weights_of(self, client: str) -> np.ndarray:
        if self._root:
            seed = roots.seed(bytes.fromhex(self._root), self._site.client_number(client))
        else:
            seed = self._witnessed_seed(client)
        return self._tint.weights(self._table, table(seed, len(self._table), self._site.card.width))

    def _witnessed_seed(self, client: str) -> bytes:
        """The same commitment always gets the same draw, so replicas agree with no store."""
        if time.monotonic() < self._retry_at:
            raise Unavailable
        try:
            return self._site.draw(log_of(self._site.pseudonym(client)), self._content)
        except DawnError:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            raise
