"""The judge's keys, and the measurement of its code."""

import secrets
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from eth_account.signers.local import LocalAccount
from pydantic import Field

import dawn
import judge
import ledger
from dawn import marking
from dawn.messages import Hex32, Message
from dawn.protocol import Identity
from dawn.service import files
from dawn.service.home import Home
from ledger import accounts
from ledger.board import Chain


class _KeyFile(Message):
    version: Literal[1] = 1
    signing: Hex32 = Field(repr=False)
    sealing: Hex32 = Field(repr=False)


@dataclass(frozen=True)
class Keys:
    signing: Ed25519PrivateKey
    sealing: X25519PrivateKey
    account: LocalAccount

    @classmethod
    def of(cls, home: Home) -> "Keys":
        path = home.court / "keys.json"
        if not path.exists():
            fresh = _KeyFile(signing=secrets.token_hex(32), sealing=secrets.token_hex(32))
            files.write(path, fresh.to_bytes(), replace=False)
        stored = files.read_secret(path, _KeyFile)
        return cls(
            Ed25519PrivateKey.from_private_bytes(bytes.fromhex(stored.signing)),
            X25519PrivateKey.from_private_bytes(bytes.fromhex(stored.sealing)),
            accounts.load_or_create(home.court / "account.json"),
        )

    def page_key(self, case: str) -> str:
        """The secret part of the link to a case's page."""
        return marking.derive(self.sealing.private_bytes_raw(), "page", case.encode())[:16].hex()

    def identity(self, url: str, chain: Chain) -> Identity:
        public = {
            "url": url.rstrip("/"),
            "signing_key": self.signing.public_key().public_bytes_raw().hex(),
            "sealing_key": self.sealing.public_key().public_bytes_raw().hex(),
            "address": self.account.address,
            "measurement": measurement(),
            "chain_id": chain.chain_id,
            "contract": chain.contract,
            "confirmations": chain.confirmations,
            "development_rpc": chain.rpc if chain.development else None,
        }
        return Identity.parse(public, "the judge's public URL")


@cache
def measurement() -> str:
    """SHA-256 over the names and contents of the source files that the judge runs."""
    digest = sha256()
    for package in (dawn, judge, ledger):
        folder = Path(package.__path__[0])
        for path in sorted(
            path for kind in ("py", "json", "html", "css") for path in folder.rglob(f"*.{kind}")
        ):
            name = path.relative_to(folder.parent).as_posix()
            digest.update(name.encode() + b"\0" + sha256(path.read_bytes()).digest())
    return digest.hexdigest()
