import base64

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from dawn import envelopes, sealing
from dawn.errors import InvalidInput


def public(key):
    return key.public_key().public_bytes_raw().hex()


def test_the_signature_is_plain_ed25519_over_dsses_encoding():
    key = Ed25519PrivateKey.generate()
    envelope = envelopes.sign(key, "kind", b"content")
    key.public_key().verify(base64.b64decode(envelope.signatures[0].sig), b"DSSEv1 4 kind 7 content")
    assert envelopes.verify(envelope, public(key), "kind") == b"content"


@pytest.mark.parametrize(
    "change", [{"payload": "b3RoZXI="}, {"payload": "é"}, {"payloadType": "other"}, {"signatures": []}]
)
def test_a_changed_envelope_is_refused(change):
    key = Ed25519PrivateKey.generate()
    changed = envelopes.sign(key, "kind", b"content").model_copy(update=change)
    with pytest.raises(InvalidInput):
        envelopes.verify(changed, public(key), changed.payloadType)


def test_sealed_evidence_opens_for_one_judge_case_and_party_only():
    judge, context = X25519PrivateKey.generate(), sealing.context("evidence", "case", "0xAB")
    sealed = sealing.seal(b"triggers", public(judge), context)
    key = sealing.unwrap(sealed, judge, context)
    assert b"triggers" not in sealed and sealing.unseal(sealed, key) == b"triggers"
    others = [sealing.context("evidence", "other", "0xAB"), sealing.context("evidence", "case", "0xAC")]
    for holder, info in [(X25519PrivateKey.generate(), context), *((judge, other) for other in others)]:
        with pytest.raises(InvalidInput):
            sealing.unwrap(sealed, holder, info)
    for other in (sealed[:-1], sealing.seal(b"another case", public(judge), context)):
        with pytest.raises(InvalidInput):
            sealing.unseal(other, key)
