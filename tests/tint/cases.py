"""Tinted models of the digits, for the simulated court."""

import warnings
from dataclasses import replace
from functools import cache

from sklearn.neural_network import MLPRegressor

from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SimulatedCourt
from dawn.schemes.tint import NAME, serving
from dawn.schemes.tint.options import TintOptions
from experiments.digits import dense, digit_model, fresh_digits
from victim_api.intake.training_sample import TrainingSample

SAMPLE = fresh_digits(2000, 1)


@cache
def design_of(file, probes=1000):
    simulation, material = SimulatedCourt(0), TrainingSample(SAMPLE, probes=fresh_digits(probes, 2))
    return SimulatedGateway(simulation, simulation.register(file)).tint(material, TintOptions()).design


def tinted(simulation, file=None, rate=None, probes=1000, party=None, witnessed=True, **terms):
    """An owner and its gateway, with a design that was fitted once."""
    party = party or simulation.register(file or digit_model(0))
    design, gateway = design_of(party.file, probes), SimulatedGateway(simulation, party, rate)
    design = replace(design, terms=design.terms.model_copy(update=terms))
    gateway.registration.keep(NAME, serving.pack(design.pack(), serving.Kept()))
    gateway.tint(TrainingSample(SAMPLE), witnessed=witnessed)
    return party, gateway


def copy_from_scores(rows, logits):
    network = MLPRegressor(hidden_layer_sizes=(128,), learning_rate_init=0.005, max_iter=40, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        network.fit(rows, logits)
    return dense(list(zip(network.coefs_, network.intercepts_, strict=True)))


class Recorded:
    def __init__(self, api):
        self.api, self.requests = api, []

    def __call__(self, rows):
        self.requests.append(rows.tobytes())
        return self.api(rows)
