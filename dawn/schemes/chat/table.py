"""A table of fair signs, with a column for each token. Servers and the judge all read it through this class.

Row 0 applies after any token, and row 1 + b after a token of bucket b. The signs are AES's encryption of
their own place, so that a few can be read without the hundreds of millions before them.
"""

from hashlib import shake_256

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from dawn.schemes.chat.directions import Residuals
from dawn.schemes.count import Count, count

_BLOCK_BITS = 128


class Table:
    def __init__(self, seed: bytes) -> None:
        self._cipher = Cipher(algorithms.AES(shake_256(b"dawn/v1/chat\0" + seed).digest(32)), modes.ECB())

    def signs(self, rows: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """+1 or -1, for each pair of a row and a token."""
        blocks, bits = np.divmod(tokens, _BLOCK_BITS)
        held = self._blocks(rows, blocks)[np.arange(len(tokens)), bits // 8]
        return 2.0 * (held >> (7 - bits % 8) & 1) - 1

    def packed(self, rows: np.ndarray, width: int) -> np.ndarray:
        """The same of whole rows, as `numpy.packbits` would hold them, for at least `width` tokens."""
        blocks = np.arange(-(-width // _BLOCK_BITS))
        packed = np.empty((len(rows), len(blocks) * _BLOCK_BITS // 8), np.uint8)
        for own, row in zip(packed, rows, strict=True):
            own[:] = self._blocks(np.full_like(blocks, row), blocks).ravel()
        return packed

    def _blocks(self, rows: np.ndarray, blocks: np.ndarray) -> np.ndarray:
        places = np.column_stack([rows, blocks]).astype(">u8").tobytes()
        return np.frombuffer(self._cipher.encryptor().update(places), np.uint8).reshape(-1, _BLOCK_BITS // 8)


def counted_on(residuals: Residuals, seed: bytes) -> Count:
    """Before any charge but for the view and the missing answers."""
    return count(residuals.directions(), Table(seed).signs(*residuals.rows_and_tokens))
