"""What the judge's operator decides."""

import ipaddress
from dataclasses import dataclass, field
from pathlib import Path

from dawn import charges, limits
from dawn.errors import InvalidInput
from dawn.inference import http
from dawn.schemes.court import SelfAttested
from dawn.service.home import Home
from judge.isolation import sandbox


@dataclass(frozen=True)
class Settings:
    home: Home
    database: str | None = field(default=None, repr=False)
    threshold: float = charges.THRESHOLD
    allow: tuple[str, ...] = ()  # networks that suspects may be in, beside the public ones
    shadows: Path | None = None
    reference: Path | None = None
    unsafe_unscreened: bool = False
    paper_rule: bool = False
    unsafe_no_sandbox: bool = False
    contest_days: float = limits.CONTEST_DAYS
    daily_draws: int = limits.DRAWS_PER_CLIENT_DAY
    hourly_cases: int = limits.CASES_PER_HOUR
    daily_gas: int = limits.DAILY_GAS
    daily_bytes: int = limits.DAILY_BYTES
    sponsored: tuple[str, ...] = ()  # addresses that the operator pays for, without a limit
    worker_bytes: int = limits.WORKER_BYTES
    worker_seconds: int = limits.WORKER_SECONDS
    suspect_patience: float = limits.OUTAGE_SECONDS
    checkpoint_seconds: float = limits.CHECKPOINT_SECONDS
    hearings: int = limits.HEARINGS
    contact: str | None = None  # how the accused reaches the operator
    source: str | None = None  # from where pip installs this release

    @property
    def isolation(self) -> str:
        return sandbox.NO_ISOLATION if self.unsafe_no_sandbox else sandbox.ISOLATION

    @property
    def self_attested(self) -> SelfAttested:
        return "screened" if self.shadows else "unscreened" if self.unsafe_unscreened else "refused"

    @property
    def policy(self) -> http.Policy:
        try:
            return http.public_only(
                tuple(ipaddress.ip_network(network, strict=False) for network in self.allow)
            )
        except ValueError as error:
            raise InvalidInput(f"--allow takes an address or a network: {error}") from None
