"""Signed documents: DSSE envelopes with Ed25519."""

import base64
import json
from contextlib import suppress
from hashlib import sha256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field

from dawn.errors import InvalidInput
from dawn.messages import Tolerant


class Signature(Tolerant):
    keyid: str = ""
    sig: str


class Envelope(Tolerant):
    payloadType: str
    payload: str
    signatures: list[Signature] = Field(max_length=8)


def encode(kind: str, payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding, which is what a signature covers."""
    return b"DSSEv1 %d %b %d %b" % (len(kind.encode()), kind.encode(), len(payload), payload)


def key_id(key: str) -> str:
    return sha256(bytes.fromhex(key)).hexdigest()


def is_signed(key: str, kind: str, payload: bytes, signature: bytes) -> bool:
    with suppress(InvalidSignature):
        Ed25519PublicKey.from_public_bytes(bytes.fromhex(key)).verify(signature, encode(kind, payload))
        return True
    return False


def sign(key: Ed25519PrivateKey, kind: str, payload: bytes) -> Envelope:
    signature = Signature(
        keyid=key_id(key.public_key().public_bytes_raw().hex()),
        sig=base64.b64encode(key.sign(encode(kind, payload))).decode(),
    )
    return Envelope(payloadType=kind, payload=base64.b64encode(payload).decode(), signatures=[signature])


def verify(envelope: Envelope, key: str, kind: str) -> bytes:
    """The payload, if the holder of the hex public `key` signed it as a document of this kind."""
    if envelope.payloadType != kind:
        raise InvalidInput(f"the envelope does not hold a document of type {kind}")
    try:
        payload = base64.b64decode(envelope.payload, b"-_")
        signatures = [base64.b64decode(signature.sig, b"-_") for signature in envelope.signatures]
    except ValueError:
        raise InvalidInput("the envelope's payload or signature is not base64") from None
    if not any(is_signed(key, kind, payload, signature) for signature in signatures):
        raise InvalidInput("the signature is not this judge's, or the document was changed")
    return payload


def is_bare(text: str, envelope: Envelope, key: str, payload: bytes) -> bool:
    """Whether a verified envelope's JSON is only what `sign` wrote. A signature covers nothing else in it."""
    signature = base64.b64decode(envelope.signatures[0].sig, b"-_")
    written = {
        "payload": base64.b64encode(payload).decode(),
        "payloadType": envelope.payloadType,
        "signatures": [[("keyid", key_id(key)), ("sig", base64.b64encode(signature).decode())]],
    }
    return json.loads(text, object_pairs_hook=lambda pairs: sorted(pairs, key=lambda p: p[0])) == list(
        written.items()
    )
