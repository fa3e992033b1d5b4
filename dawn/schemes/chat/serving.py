"""The secret file from which any server tints a chat model, and the shift that it adds to the logits.

    shift of token v after token c = strength · (W[0, v] + W[1 + c mod buckets, v]) / √2 - offset

Special tokens and digits are not shifted. The offset gives the others, in the mean, the probability that they
had, so that answers grow no longer and numbers no rarer.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

from dawn import bundles, keyed
from dawn.errors import InvalidInput
from dawn.inference.chat_model import digest_of_spellings
from dawn.messages import Hex32, Message
from dawn.schemes import roots
from dawn.schemes.chat.design import ChatTerms
from dawn.schemes.chat.table import Table

Array = Any  # NumPy's, or a PyTorch tensor


class Secret(Message):
    version: Literal[1] = 1
    terms: ChatTerms
    vocabulary: Hex32  # the digest of the tinted tokens' spellings
    root: Hex32 = Field(repr=False)
    clients_key: Hex32 = Field(repr=False)  # with which a client's name chooses its table


def client_number(clients_key: bytes, name_digest: bytes) -> bytes:
    return roots.pseudonym(keyed.derive(clients_key, "table", name_digest))


@dataclass(frozen=True)
class ServedTint:
    secret: Secret
    is_tinted: np.ndarray

    def pack(self) -> bytes:
        return bundles.pack(self.secret, is_tinted=self.is_tinted)

    @classmethod
    def read(cls, path: str | Path) -> "ServedTint":
        secret, arrays = bundles.unpack(Path(path).read_bytes(), Secret, f"the tint in {path}")
        return cls(secret, arrays["is_tinted"])

    def fits(self, spelling: Callable[[int], str | None], size: int) -> bool:
        """Whether a vocabulary of this size spells each tinted token as the design's does."""
        tinted = np.flatnonzero(self.is_tinted).tolist()
        spelt = (spelling(token) or "" for token in tinted)
        return max(tinted, default=0) < size and digest_of_spellings(spelt) == self.secret.vocabulary

    def require_vocabulary(self, spelling: Callable[[int], str | None], size: int) -> None:
        """Under another the signs would fall on other tokens, and no hearing could find them."""
        if not self.fits(spelling, size):
            raise InvalidInput("this tint was made for a model with another tokenizer")

    def table(self, client: str | None = None) -> Table:
        key = bytes.fromhex(self.secret.clients_key)
        number = None if client is None else client_number(key, keyed.name_digest(client))
        return Table(roots.seed(bytes.fromhex(self.secret.root), number))


class Shifter:
    """Shifts logits that NumPy holds. A subclass does the same for another library's arrays."""

    def __init__(self, tint: ServedTint, width: int) -> None:
        """`width` is that of the model's logits, which may be padded beyond its vocabulary."""
        if tint.is_tinted[width:].any():
            raise InvalidInput("this tint was made for a model with more tokens")
        self._tint, self._width, self._terms = tint, width, tint.secret.terms
        mask = np.zeros(width, np.float32)
        mask[np.flatnonzero(tint.is_tinted)] = 1
        self._shared = self.placed(tint.table().packed(np.arange(1 + self._terms.buckets), width))
        self._mask, self._step = self.placed(mask), self._terms.strength / math.sqrt(2)
        self._scale = self._mask * self._step
        self._after_any = self._scale * self.signs(self._shared[:1])[0, :width] - self._mask * _offset(
            self._step
        )

    def placed(self, array: np.ndarray) -> Array:
        """Where the logits are."""
        return array

    def signs(self, packed: Array) -> Array:
        """Rows of bits, as new rows of +1 and -1."""
        return np.unpackbits(packed, axis=1).astype(np.float32) * 2 - 1

    def __call__(self, logits: Array, previous: Array, client: str | None = None) -> Array:
        """A row of logits for each of the `previous` tokens. A token that is ruled out stays so."""
        rows = 1 + previous % self._terms.buckets
        shifted = self.signs(self._shared[rows])[:, : self._width]
        shifted *= self._scale
        shifted += self._after_any
        if client is not None and self._terms.client_strength:
            step, packed = self._terms.client_strength / math.sqrt(2), self._tint.table(client).packed
            own = self.signs(self.placed(packed(np.array([0, *rows.tolist()]), self._width)))[
                :, : self._width
            ]
            shifted += self._mask * (step * (own[:1] + own[1:]) - _offset(step))
        shifted += logits
        return shifted


def _offset(step: float) -> float:
    """The logarithm of the mean factor by which two signs of this size multiply a probability."""
    return 2 * math.log(math.cosh(step))
