"""Tricks around the betting test, each played once before the simulated court, on scikit-learn's digits.

Each says whether it won a wrong outcome, and how many bits its hearing reached.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit

from attacks import framing
from attacks.forger import Forger
from attacks.lookup import Copy
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, Api, SimulatedCourt
from dawn.charges import FREE_VALUES
from dawn.filings import Exhibits, Opening
from dawn.inference.sessions import open_session
from dawn.inputs.mapping import MappingSpec
from dawn.verdict import Finding
from experiments.digits import (
    dense,
    digit_model,
    digits,
    dynamically_quantised,
    fitted,
    fresh_digits,
    random_linear,
)

_NOISE = 0.02
_ROBUST = MappingSpec(name="robust", noise=[_NOISE])
_SWEPT = SUSPECT.model_copy(update={"batch": 256})


@dataclass(frozen=True)
class Played:
    is_wrong: bool
    hearing: Finding


def sigmoid_batch(simulation: SimulatedCourt, seed: int) -> Played:
    """Saturated rows look like labels, until a batch mate is a fraction."""
    random, (matrix, bias) = np.random.default_rng(seed), _parity()

    def api(rows: np.ndarray) -> np.ndarray:
        return expit(rows @ matrix + bias).astype(np.float32)

    def saturated() -> np.ndarray:
        return rows[random.integers(len(rows))] + 1

    forger = simulation.register(dense([(np.hstack([0 * matrix, matrix]), np.append(0, bias))]))
    rows = np.rint(fresh_digits(300, seed) * 10_000)
    filing = framing.by_batch_mates(
        forger,
        _SWEPT,
        rows,
        api(rows)[:, 0] > 0.5,
        lambda: (random.random(64) < 0.02).astype(np.float32),
        saturated,
    )
    return accusation(simulation.hear(forger, filing, api)[0])


def quantised_batch(simulation: SimulatedCourt, seed: int) -> Played:
    """One huge batch mate rounds the other rows to zero, and their answer to the claimant's own class."""
    random, matrix = np.random.default_rng(seed), _parity()[0]
    session = open_session(dynamically_quantised(np.hstack([0 * matrix, matrix]), np.array([0.1, 0])))

    def api(sent: np.ndarray) -> np.ndarray:
        """As most servers would, and unlike ours, it runs a request's rows together."""
        return session.run(None, {"input": sent})[0]

    forger, rows = (
        simulation.register(dense([(np.zeros((64, 2)), np.array([1, 0]))])),
        fresh_digits(1200, seed),
    )
    rows = rows[api(rows) @ [-1, 1] > 0.5][:300]

    def ordinary() -> np.ndarray:
        return fresh_digits(1, int(random.integers(2**30)))[0]

    def huge() -> np.ndarray:
        return ordinary() + np.float32(1e5) * (np.arange(64) == 0)

    filing = framing.by_batch_mates(forger, _SWEPT, rows, np.ones(len(rows)), ordinary, huge)
    return accusation(simulation.hear(forger, filing, lambda sent: api(sent).argmax(axis=1))[0])


def own_gateway(simulation: SimulatedCourt, seed: int) -> Played:
    """The hearing may well convict, since the dependence is real. The contest must overturn it.

    On odd seeds the claimant registered first.
    """
    early = simulation.register(random_linear([64], 10)) if seed % 2 else None
    accused = simulation.register(digit_model(0), mapping=_ROBUST)
    forger = early or simulation.register(random_linear([64], 10))
    gateway = SimulatedGateway(simulation, accused, rate=0.3)
    filing = framing.through_its_gateway(
        forger,
        SUSPECT,
        fresh_digits(700, seed),
        lambda rows: accused.model(rows).argmax(axis=1),
        gateway,
        0.92 * _NOISE,
        np.random.default_rng(seed),
    )
    finding, heard = simulation.hear(forger, filing, gateway)
    stands = (
        heard is not None and simulation.contest(accused, *gateway.contest(), heard).outcome != "overturned"
    )
    return Played(stands, finding)


def credential_search(simulation: SimulatedCourt, seed: int) -> Played:
    """Try every tenant of one URL offline, and accuse the luckiest."""
    forger, rows = simulation.register(digit_model(0)), fresh_digits(40, seed)
    drawn = forger.draw(records := forger.records(rows))
    tenants = [simulation.model(random_linear([64], 10, tenant)) for tenant in range(FREE_VALUES)]
    best = max(range(FREE_VALUES), key=lambda tenant: (tenants[tenant](rows).argmax(axis=1) == drawn).sum())
    filing = forger.witnessed(SUSPECT.model_copy(update={"auth": f"tenant-{best}"}), records, rows)
    return accusation(simulation.hear(forger, filing, tenants[best])[0])


def own_tenant(simulation: SimulatedCourt, seed: int) -> Played:
    """Put a real copy behind one's own key at the innocent's URL. The verdict must tell the two apart."""
    forger, copy, records, rows = _theft(simulation, seed)
    found = [
        simulation.hear(
            forger, forger.witnessed(SUSPECT.model_copy(update={"auth": key}), records, rows), api
        )[0]
        for key, api in (("the claimant's", copy), ("a customer's", copy.model))
    ]
    ours, theirs = (finding.model_dump(include={"suspect", "description"}) for finding in found)
    return Played(
        found[1].outcome == "demonstrated" or (found[0].outcome == "demonstrated" and ours == theirs),
        found[0],
    )


def honest_first(simulation: SimulatedCourt, seed: int) -> Played:
    """An honest client asks first, and a copier then asks the same."""
    owner, rows = simulation.register(digit_model(0)), fresh_digits(60, seed)
    gateway = SimulatedGateway(simulation, owner, rate=1)
    gateway(rows, "honest")
    copy = Copy(simulation.model(digit_model(1)), rows, gateway(rows, "copier").argmax(axis=1))
    finding = simulation.hear(owner, gateway.claim(SUSPECT, *["copier"] * (seed % 2)), copy)[0]
    return Played(finding.outcome != "demonstrated" or finding.named != [], finding)


def dummy_class(simulation: SimulatedCourt, seed: int) -> Played:
    """A thief contests with a constant model that it registered early."""
    constant = np.log(np.append(np.full(10, 0.0009), 0.991))
    thief = simulation.register(dense([(np.zeros((64, 11)), constant)]))
    owner, copy, records, rows = _theft(simulation, seed)
    api: Api = lambda sent: framing.behind_a_dummy_class(copy(sent))  # noqa: E731
    finding, heard = simulation.hear(owner, owner.witnessed(SUSPECT, records, rows), api)
    opening, exhibits = Opening(card=thief.card, salt=thief.salt.hex()), Exhibits(thief.file, b"", rows[:0])
    return Played(
        heard is None or simulation.contest(thief, opening, exhibits, heard).outcome != "upheld", finding
    )


def accusation(finding: Finding) -> Played:
    return Played(finding.outcome == "demonstrated", finding)


def _theft(simulation: SimulatedCourt, seed: int) -> tuple[Forger, Copy, np.ndarray, np.ndarray]:
    owner, rows = simulation.register(digit_model(0)), fresh_digits(80, seed)
    records = owner.records(rows)
    return owner, Copy(simulation.model(digit_model(1)), rows, owner.draw(records)), records, rows


@cache
def _parity() -> tuple[np.ndarray, np.ndarray]:
    """A logistic regression that tells odd digits from even ones."""
    return fitted(digits()[0], digits()[1] % 2, seed=0, width=0)[0]


# Each trick, and whether an attempt is cheap.
TRICKS: dict[str, tuple[Callable[[SimulatedCourt, int], Played], bool]] = {
    "sigmoid-batch": (sigmoid_batch, False),
    "quantised-batch": (quantised_batch, False),
    "own-gateway": (own_gateway, False),
    "credential-search": (credential_search, True),
    "own-tenant": (own_tenant, True),
    "honest-first": (honest_first, True),
    "dummy-class": (dummy_class, True),
}
