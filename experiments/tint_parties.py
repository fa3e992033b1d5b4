"""The parties of the tricks around the tint's rules, with models of scikit-learn's digits."""

from functools import cache

import numpy as np
import onnx

from attacks.forger import Forger
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SimulatedCourt
from dawn.inference import notes
from dawn.schemes.tint import NAME, serving
from dawn.schemes.tint.design import Design
from experiments.digits import dense, fresh_digits
from victim_api.intake.training_sample import TrainingSample


@cache
def digit_sample(probes: int) -> TrainingSample:
    return TrainingSample(fresh_digits(2000, 1), probes=fresh_digits(probes, 2))


@cache
def fitted_design(file: bytes, probes: int) -> Design:
    return (
        SimulatedGateway(simulation := SimulatedCourt(0), simulation.register(file))
        .tint(digit_sample(probes))
        .design
    )


def serving_with(
    simulation: SimulatedCourt,
    party: Forger,
    design: Design,
    witnessed: bool = True,
    rate: float | None = None,
) -> SimulatedGateway:
    gateway = SimulatedGateway(simulation, party, rate)
    gateway.registration.keep(NAME, serving.pack(design.pack(), serving.Kept()))
    gateway.tint(digit_sample(250), witnessed=witnessed)
    return gateway


def tinted_owner(
    simulation: SimulatedCourt, file: bytes, probes: int = 1000
) -> tuple[Forger, SimulatedGateway]:
    return (party := simulation.register(file)), serving_with(simulation, party, fitted_design(file, probes))


def constant_model(classes: int) -> bytes:
    return dense([(np.zeros((64, classes)), np.zeros(classes))])


def as_embedding(file: bytes) -> bytes:
    notes.add(proto := onnx.load_model_from_string(file), notes.Notes(embedding=True))
    return proto.SerializeToString()
