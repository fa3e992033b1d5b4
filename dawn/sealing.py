"""Secrets for the judge alone, or for the party that gave it a key.

HPKE wraps a fresh key, and that key encrypts the content. So the judge can hand a worker the key
of one case without the key that opens all of them.
"""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from dawn.errors import InvalidInput

FILING, TRANSCRIPT = "evidence", "transcript"  # the purposes, as version 1 spells them
ANSWERS = "answers"
_MAGIC = b"DAWNSEAL\x01"
_HEADER = len(_MAGIC) + 32 + 32 + 16  # encapsulated key, wrapped key, tag
_NONCE = bytes(12)  # each key encrypts one message
_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.AES_256_GCM)


def context(purpose: str, case: str, party: str) -> bytes:
    """Binds sealed content to one case and sender, so that nobody else can submit it."""
    return f"dawn/v1/{purpose}/{case}/{party.lower()}".encode()


def seal(content: bytes, public_key: str, info: bytes) -> bytes:
    key = AESGCM.generate_key(256)
    wrapped = _SUITE.encrypt(key, X25519PublicKey.from_public_bytes(bytes.fromhex(public_key)), info)
    return _MAGIC + wrapped + AESGCM(key).encrypt(_NONCE, content, None)


def require_public_key(public_key: str) -> None:
    """A few strings of the right length are no key. Nothing can be sealed to them."""
    try:
        seal(b"", public_key, b"")
    except ValueError:
        raise InvalidInput("the filing's public key is not a valid X25519 key") from None


def unwrap(sealed: bytes, private_key: X25519PrivateKey, info: bytes) -> bytes:
    """The key that opens this one sealed content."""
    if not sealed.startswith(_MAGIC):
        raise InvalidInput("the filing is not in the sealed format, version 1")
    try:
        return _SUITE.decrypt(sealed[len(_MAGIC) : _HEADER], private_key, info)
    except (InvalidTag, ValueError):
        raise InvalidInput("the filing was not sealed to this judge for this case") from None


def unseal(sealed: bytes | memoryview, key: bytes) -> bytes:
    try:
        return AESGCM(key).decrypt(_NONCE, memoryview(sealed)[_HEADER:], None)
    except InvalidTag:
        raise InvalidInput("the sealed filing is damaged") from None
