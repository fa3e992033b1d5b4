"""A party's Ethereum account, and the EIP-712 signatures with which it proves its address."""

import re
import secrets
import time
from pathlib import Path
from typing import Literal

from eth_account import Account
from eth_account.messages import SignableMessage, encode_typed_data
from eth_account.signers.local import LocalAccount
from eth_keys.exceptions import BadSignature, ValidationError
from pydantic import Field

from dawn import limits
from dawn.errors import Unauthorized
from dawn.messages import Hex32, Message
from dawn.protocol import Identity
from dawn.service import files

_PROOF = re.compile(r"(0x[0-9a-fA-F]{40})\.([0-9]{1,12})\.([0-9a-f]{64})\.([0-9a-f]{130})")
_FIELDS = {"judge": "bytes32", "action": "string", "digest": "bytes32", "expires": "uint64"}
_TYPES = {"Request": [{"name": name, "type": kind} for name, kind in _FIELDS.items()]}


class _KeyFile(Message):
    version: Literal[1] = 1
    key: Hex32 = Field(repr=False)


def load_or_create(path: Path) -> LocalAccount:
    if not path.exists():
        files.write(path, _KeyFile(key=secrets.token_hex(32)).to_bytes(), replace=False)
    return Account.from_key(files.read_secret(path, _KeyFile).key)


def _request(judge: Identity, action: str, digest: bytes, expires: int) -> SignableMessage:
    domain = {
        "name": "dawn-judge",
        "version": "1",
        "chainId": judge.chain_id,
        "verifyingContract": judge.contract,
    }
    values = {
        "judge": bytes.fromhex(judge.signing_key),
        "action": action,
        "digest": digest,
        "expires": expires,
    }
    return encode_typed_data(domain, _TYPES, values)


def prove(account: LocalAccount, judge: Identity, action: str, digest: bytes) -> str:
    """A bearer token for one request. `action` is its method and target, `digest` its body's SHA-256."""
    expires = int(time.time()) + limits.SIGNATURE_SECONDS // 2  # leaves room for a clock that is off
    signature = account.sign_message(_request(judge, action, digest, expires)).signature
    return f"{account.address}.{expires}.{digest.hex()}.{bytes(signature).hex()}"


def check(proof: str, judge: Identity, action: str) -> tuple[str, bytes]:
    """The signer's address, and the digest of the body that it signed."""
    parts = _PROOF.fullmatch(proof)
    if not parts:
        raise Unauthorized("the request needs `Authorization: Bearer ADDRESS.EXPIRES.DIGEST.SIGNATURE`")
    expires, digest = int(parts[2]), bytes.fromhex(parts[3])
    if not 0 <= expires - time.time() <= limits.SIGNATURE_SECONDS:
        raise Unauthorized("the request's signature has expired, or lasts too long: check the clock")
    try:
        signer = Account.recover_message(_request(judge, action, digest, expires), signature=parts[4])
    except (BadSignature, ValidationError, ValueError):
        signer = ""
    if signer.lower() != parts[1].lower():
        raise Unauthorized("the signature is not this address's for this request, judge, board and chain")
    return signer, digest
