"""Publish a version of a model. It becomes visible in one step, with its protection, or not at all.

Everything that can fail, such as a fit, the board and the witness, comes before that step. A home that has
no board or no judge does without them. One that has them never does.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from dawn.errors import InvalidInput, one_line
from dawn.service.home import Home
from dawn.symmetry.seeds import Seed
from dawn.verdict import Entry
from victim_api import calibration, registry, schemes
from victim_api.intake.models import Prepared
from victim_api.intake.training_sample import TrainingSample
from victim_api.judge_client import JudgeClient
from victim_api.owner_scheme import OwnerScheme, Preparation, Report
from victim_api.registry import Registration
from victim_api.witness import Witness


@dataclass(frozen=True)
class Request:
    """What an owner says of a model, whatever the scheme."""

    prepared: Prepared
    name: str | None = None
    choice: calibration.Choice = calibration.DEFAULT
    seed: Seed | None = None
    renew: bool = False
    max_cost: Mapping[str, float] = field(default_factory=dict)


def protect(
    home: Home,
    request: Request,
    scheme: OwnerScheme,
    sample: TrainingSample,
    options: Any,
    progress: Callable[[str], None],
) -> tuple[Registration, Entry | None, Report]:
    def prepare(version: Registration, witness: Callable[[], Witness | None]) -> Report:
        given = (request.prepared, sample, options, request.renew, witness, np.random.default_rng(), progress)
        return scheme.prepare(Preparation(home, version, *given))

    return publish_prepared(home, partial(_draft, home, request), prepare, request.max_cost, progress)


def publish_prepared(
    home: Home,
    draft: Callable[[], Registration],
    prepare: Callable[[Registration, Callable[[], Witness | None]], Report],
    max_cost: Mapping[str, float],
    progress: Callable[[str], None],
) -> tuple[Registration, Entry | None, Report]:
    """The version that is served from now on, its entry if the home has a board, and the scheme's report."""
    judge = JudgeClient(home) if home.judge.exists() else None
    if judge:
        judge.require_current()
    if has_board := bool(judge) or home.chain.exists():
        registry.require_board(home)
    version = draft()

    def witness() -> Witness | None:
        if judge is None:
            return None
        progress("registering the model")  # the witness draws only for a model that is on the board
        put_on_board(home, version)
        return Witness(judge, version)

    require_cheap(report := prepare(version, witness), max_cost)
    entry = put_on_board(home, version) if has_board else None
    return registry.publish(home, version), entry, report


def require_cheap(report: Report, max_cost: Mapping[str, float]) -> None:
    measured = report.measures()
    for name, most in max_cost.items():
        if name not in measured:
            raise InvalidInput(
                f"the cost in {one_line(name, 40)} was not measured: choose from {', '.join(measured)}"
                + ", or give --truth for more" * ("nats" not in measured)
            )
        if not measured[name] <= most:
            raise InvalidInput(f"the cost in {name} is {measured[name]:.4f}, and at most {most:g} is allowed")


def register(home: Home, request: Request) -> tuple[Registration, Entry | None]:
    """Without a sample. A version of a protected model inherits its protection, or is refused."""
    version = _draft(home, request)
    if has_board := home.chain.exists():
        registry.require_board(home)
    carried = [scheme.carry_over(home, version, request.prepared) for scheme in schemes.OWNER_SCHEMES]
    if not (has_board or any(carried)):  # the model is on no board, and so could never be claimed
        registry.require_board(home)
    version = registry.publish(home, version)
    return version, put_on_board(home, version) if has_board else None


def roll_back(home: Home, name: str | None, to: int | None) -> Registration:
    """Serve the given version again: by default the last one before that which is served now."""

    def can_serve(version: Registration) -> bool:
        return all(scheme.can_serve(home, version) for scheme in schemes.OWNER_SCHEMES)

    served = registry.current(home, name)
    earlier = [
        version for version in reversed(registry.versions(home, name)) if version.version < served.version
    ]
    if (chosen := registry.current(home, name, to) if to else next(filter(can_serve, earlier), None)) is None:
        raise InvalidInput(f"{served.name} has no version before {served.version} that can be served")
    if not can_serve(chosen):
        raise InvalidInput(f"{chosen.name} is protected, and version {chosen.version} has no tint")
    chosen.file()  # it is still the file that was registered
    registry.serve(home, chosen)
    return chosen


def put_on_board(home: Home, version: Registration) -> Entry:
    """Unless it is there. Its schemes' commitments go first, since a model is as old as its latest part."""
    for commitment in schemes_commitments(version):
        registry.put_on_board(home, commitment)
    return registry.put_on_board(home, version.commitment)


def schemes_commitments(version: Registration) -> list[bytes]:
    """A version has some if it was protected without a judge."""
    return [commitment for scheme in schemes.OWNER_SCHEMES for commitment in scheme.commitments(version)]


def _draft(home: Home, request: Request) -> Registration:
    return registry.draft(home, request.prepared, request.name, request.choice, request.seed, request.renew)
