"""Values that only the holder of a key can compute."""

import hmac
from hashlib import sha256


def derive(key: bytes, purpose: str, content: bytes = b"") -> bytes:
    """A secret for one purpose. The two steps keep it apart from the HMAC of any input."""
    return hmac.digest(hmac.digest(b"dawn/v1/" + purpose.encode(), key, "sha256"), content, "sha256")


def keyed_hash(key: bytes, code: bytes) -> bytes:
    return hmac.digest(key, code, "sha256")


def name_digest(name: str) -> bytes:
    """Of a client. It is all that is kept of an erased one, and so what chooses a client's own table."""
    return sha256(b"dawn/v1/erased-client\0" + name.encode()).digest()
