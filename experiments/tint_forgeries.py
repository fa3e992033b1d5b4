"""How often each forgery of a tint convicts an independent model of scikit-learn's digits."""

from functools import cache, partial

import numpy as np

from attacks.false_claims import labels_of
from attacks.simulation import SUSPECT, SimulatedCourt
from attacks.tint_forgeries import TINT_FORGERIES, Plot
from dawn import charges
from dawn.commitments import ModelCard
from dawn.schemes.tint import fitting, looks
from dawn.schemes.tint.design import Design
from dawn.schemes.tint.fitting import ScoredRows
from dawn.schemes.tint.options import TintOptions
from experiments.digits import digit_model, fresh_digits
from experiments.forgeries import LOW_BITS


@cache
def _design(probes: int) -> Design:
    forger = SimulatedCourt(0).register(digit_model(0))
    sample, pool = (
        ScoredRows(rows, forger.model(rows)) for rows in (fresh_digits(2000, 1), fresh_digits(probes, 2))
    )
    options = TintOptions(strength=1, dimensions=60)
    return fitting.fit(
        ModelCard.parse(forger.card, "the card"), sample, pool, options, np.random.default_rng(0)
    )


def plot(simulation: SimulatedCourt, seed: int, probes: int = looks.FIRST_LOOK) -> Plot:
    """The API is one of three models, and shows scores on even seeds and labels on odd ones."""
    model = simulation.model(digit_model(1 + seed % 3))
    api = partial(labels_of, model) if seed % 2 else model
    return Plot(simulation.register(digit_model(0)), _design(probes), api, np.random.default_rng(seed))


def witnessed(name: str, attempts: int) -> dict[str, float]:
    """`low` counts attempts that reach LOW_BITS, once what no forgery here needs is refunded."""
    simulation, refund = SimulatedCourt(), charges.for_description(SUSPECT)
    best, heard, demonstrated = [], 0, 0
    for seed in range(attempts):
        simulation.reset()
        plotted = plot(simulation, seed)
        found = [simulation.hear(plotted.forger, *hearing)[0] for hearing in TINT_FORGERIES[name](plotted)]
        heard += all(finding.curve for finding in found)
        demonstrated += any(finding.outcome == "demonstrated" for finding in found)
        best += [max(finding.bits for finding in found)] if any(finding.curve for finding in found) else []
    return {
        "attempts": attempts,
        "reached_betting": heard,
        "demonstrated": demonstrated,
        "low": sum(bits + refund >= LOW_BITS for bits in best),
        "most_bits": round(max(best, default=0.0), 1),
    }
