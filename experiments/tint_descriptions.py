"""A claimant who knows its table searches the descriptions of an innocent API for one that follows it.

Each API here leaves it much to choose. The tricks are played before the simulated court.
"""

import json
from base64 import b64decode, b64encode
from collections.abc import Callable
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from attacks.simulation import JsonApi, SimulatedCourt
from attacks.tint_forgeries import Plot
from dawn.commitments import ModelCard
from dawn.inference.suspect import Suspect
from dawn.schemes.tint import fitting
from dawn.schemes.tint.design import Design
from dawn.schemes.tint.fitting import ScoredRows
from dawn.schemes.tint.looks import FIRST_LOOK
from dawn.schemes.tint.options import TintOptions
from experiments.digits import random_linear
from experiments.wrong_verdicts import Played

_COLUMNS, _CLASSES, _DIMENSIONS = 40, 10, 40
_NAMES = [f"field{at}" for at in range(_COLUMNS)]
_FILE = random_linear([_COLUMNS], _CLASSES, seed=1)


@cache
def _design() -> Design:
    forger, random = SimulatedCourt(0).register(_FILE), np.random.default_rng(0)
    rows = (random.standard_normal((size, _COLUMNS), np.float32) for size in (2000, FIRST_LOOK))
    sample, probes = (ScoredRows(own, forger.model(own)) for own in rows)
    card = ModelCard.parse(forger.card, "the card")
    return fitting.fit(card, sample, probes, TintOptions(strength=1, dimensions=_DIMENSIONS), random)


def _plot(simulation: SimulatedCourt, seed: int) -> tuple[Plot, Callable[[np.ndarray], float]]:
    """And how well some answers to the probes follow its table, which it can try on a clone of the API."""
    forger = simulation.register(_FILE)
    plot = Plot(forger, _design(), forger.model, np.random.default_rng(seed))
    table = plot.draw()
    # The log-scores' own direction, without the regression: a quick stand-in for the count.
    pattern = plot.baseline.features @ table
    pattern -= pattern.mean(axis=1, keepdims=True)
    return plot, lambda logits: float((logits * pattern).sum() / logits.std())


def _heard(simulation: SimulatedCourt, plot: Plot, respond: Callable[[Any], Any], **fields: Any) -> Played:
    claim, exhibits = plot.filing()
    described = {"url": "https://innocent.example/score", "format": "json", "answer": "/logits"}
    suspect = Suspect.parse(described | fields, "the suspect")
    found = simulation.hear(
        plot.forger, (claim.model_copy(update={"suspect": suspect}), exhibits), JsonApi(respond)
    )[0]
    assert found.curve, found.reason
    return Played(found.outcome == "demonstrated", found)


def searched_renaming(simulation: SimulatedCourt, seed: int) -> Played:
    """It swaps pairs of the API's column names for as long as that helps."""
    plot, following = _plot(simulation, seed)
    weights, probes, order = (
        plot.random.normal(size=(_COLUMNS, _CLASSES)),
        plot.design.probes,
        np.arange(_COLUMNS),
    )
    best, is_better = following(probes @ weights), True
    while is_better:
        is_better = False
        for pair in map(list, combinations(range(_COLUMNS), 2)):
            tried = order.copy()
            tried[pair] = order[pair[::-1]]
            if (value := following(probes @ weights[tried])) > best:
                best, order, is_better = value, tried, True

    def respond(request: dict[str, float]) -> Any:
        return {"logits": (np.array([request[name] for name in _NAMES]) @ weights).tolist()}

    renamed = {str(at): _NAMES[place] for at, place in enumerate(order)}
    return _heard(simulation, plot, respond, request='"$columns"', columns=renamed)


def searched_constants(simulation: SimulatedCourt, seed: int) -> Played:
    """The API has a switch for each weight's sign. A constant sets them all, six to a character."""
    plot, _ = _plot(simulation, seed)
    table, probes = plot.draw(), plot.design.probes
    wanted = np.linalg.lstsq(probes, plot.baseline.features @ table)[0] > 0
    switches = np.packbits(wanted.ravel()).tobytes()

    def respond(request: dict[str, Any]) -> Any:
        signs = np.unpackbits(np.frombuffer(b64decode(request["variant"]), np.uint8)).reshape(wanted.shape)
        return {"logits": (np.array(request["features"]) @ (signs - 0.5)).tolist()}

    template = {"features": "$values", "variant": b64encode(switches).decode()}
    return _heard(simulation, plot, respond, request=json.dumps(template))


def searched_pointer(simulation: SimulatedCourt, seed: int) -> Played:
    """The API answers for 300 models at once, and it points to the one that follows the table best."""
    plot, following = _plot(simulation, seed)
    models = plot.random.normal(size=(300, _COLUMNS, _CLASSES))
    chosen = int(np.argmax([following(plot.design.probes @ weights) for weights in models]))

    def respond(request: list[float]) -> Any:
        return {"logits": (np.array(request) @ models).tolist()}

    return _heard(simulation, plot, respond, request='"$values"', answer=f"/logits/{chosen}")
