"""What parties pin: the judge's public keys, its board, and the measurement of what decides its verdicts."""

from dawn import measurement
from dawn.protocol import Identity, Manifest
from judge.keys import Keys
from judge.operator_data import OperatorData
from judge.settings import Settings
from ledger.board import Chain

_DECIDING = (
    "threshold",
    "self_attested",
    "paper_rule",
    "isolation",
    "contest_days",
    "worker_bytes",
    "worker_seconds",
    "suspect_patience",
)


def manifest(settings: Settings, data: OperatorData) -> Manifest:
    values = {name: getattr(settings, name) for name in _DECIDING}
    shown = {
        name: f"{value:.15g}" if isinstance(value, float) else str(value) for name, value in values.items()
    }
    return measurement.manifest(shown | data.digests)


def of(keys: Keys, url: str, chain: Chain, measured: Manifest) -> Identity:
    public = {
        "url": url.rstrip("/"),
        "signing_key": keys.signing.public_key().public_bytes_raw().hex(),
        "sealing_key": keys.sealing.public_key().public_bytes_raw().hex(),
        "address": keys.account.address,
        "measurement": measured.measurement,
        "chain_id": chain.chain_id,
        "contract": chain.contract,
        "confirmations": chain.confirmations,
        "finalized": chain.finalized,
        "threshold": float(measured.settings["threshold"]),
        "development_rpc": chain.rpc if chain.development else None,
    }
    return Identity.parse(public, "the judge's public URL")
