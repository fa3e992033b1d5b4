"""Draw a model's tables. They all come from one root, which is a slow hash of all that a hearing reads.

Changing one byte of the model or the design so draws other tables, and no design can be fitted to a table,
even by someone who foresees the witness's draw. Every input has a fixed width, and none is free.
"""

import math
from functools import lru_cache

from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

from dawn.errors import InvalidInput
from dawn.inference import onnx_file

SELF_DRAWN_CHARGE = 20.0  # bits, for the designs that an owner without a witness could have tried
SHARED_CHARGE = math.log2(16 / 15)
CLIENT_BYTES = 4  # of a client's number
CLIENT_CHARGE = 8.0 * CLIENT_BYTES + 4  # clients' tables share the weight that the shared one leaves
_MEMORY_KIB, _PASSES = 256 * 1024, 2  # about a second


@lru_cache(64)
def root(model: bytes, design: bytes, salt: bytes, draw: bytes | None) -> bytes:
    """From the model's commitment, the design's digest, the owner's salt and any draw of the witness's."""
    if (len(model), len(design), len(salt)) != (32, 32, 32) or (draw is not None and len(draw) != 16):
        raise ValueError("each part of a root has a fixed width")
    hashed = Argon2id(salt=b"dawn/v1/root", length=32, iterations=_PASSES, lanes=1, memory_cost=_MEMORY_KIB)
    return hashed.derive(model + design + salt + (draw or b""))


def seed(root: bytes, client: bytes | None = None) -> bytes:
    """What `design.table` expands into table 1, which is the shared one, or into a client's own."""
    number = 1 if client is None else 2 + int.from_bytes(client[:CLIENT_BYTES])
    return root + number.to_bytes(8)


def pseudonym(client: bytes) -> bytes:
    """As a verdict names a client: by the bytes that choose its table, since nothing commits any others."""
    return client[:CLIENT_BYTES].ljust(16, b"\0")


def require_no_loop(model: bytes) -> None:
    """Without a witness, a model that could run the slow hash on itself would know its own table."""
    if onnx_file.operators(model) & {"Loop", "Scan", "SequenceMap"}:
        raise InvalidInput(
            "a model with a loop needs a witnessed table: run `dawn join` before you protect it"
        )
