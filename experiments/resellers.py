"""Resellers who rework an owner's answers in ways that are drawn at random. None may be cleared."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx

from attacks import house_rules, reselling
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, Api, SimulatedCourt
from dawn.inference import notes
from dawn.inference.model import Model
from dawn.schemes.tint.options import TintOptions
from dawn.verdict import Finding
from experiments.digits import dense, digits, fitted, fresh_digits, parity_model
from experiments.tint_parties import as_embedding, digit_sample
from experiments.tinted import answering

_PROBES, _TRIGGERS = 1000, 300


@dataclass(frozen=True)
class Owner:
    file: Callable[[], bytes]
    steps: Mapping[str, reselling.Step]  # that suit its answers
    rules: Mapping[str, house_rules.Making]
    options: TintOptions | None  # without them it serves marks


def classifier(sureness: float = 1) -> bytes:
    *hidden, (matrix, bias) = fitted(*digits(), seed=0, width=32 * (sureness == 1))
    return dense([*hidden, (sureness * matrix, sureness * bias)], softmax=True)


def _mixing(width: int) -> bytes:
    """Random mixtures of a trained network's hidden layer."""
    matrix = np.random.default_rng(0).normal(size=(64, width)) / 8
    return dense([fitted(*digits(), seed=0, width=64)[0], (matrix, np.zeros(width))])


def _regression(width: int) -> bytes:
    notes.add(proto := onnx.load_model_from_string(_mixing(width)), notes.Notes(kind="numbers"))
    return proto.SerializeToString()


_OF_NUMBERS = TintOptions(strength=0.05, monotone=[])
_CLASSES = reselling.FOR_CLASSES, house_rules.FOR_CLASSES
_NUMBERS = reselling.FOR_NUMBERS, house_rules.FOR_NUMBERS
_EMBEDDINGS = reselling.FOR_EMBEDDINGS, house_rules.FOR_EMBEDDINGS
OWNERS = {
    "resellers-of-ten-classes": Owner(classifier, *_CLASSES, TintOptions()),
    "resellers-of-a-sure-model": Owner(partial(classifier, 5), *_CLASSES, TintOptions()),
    "resellers-of-two-classes": Owner(parity_model, *_CLASSES, TintOptions()),
    "resellers-of-one-number": Owner(partial(_regression, 1), *_NUMBERS, _OF_NUMBERS),
    "resellers-of-five-numbers": Owner(partial(_regression, 5), *_NUMBERS, _OF_NUMBERS),
    "resellers-of-embeddings": Owner(lambda: as_embedding(_mixing(48)), *_EMBEDDINGS, TintOptions()),
    "resellers-of-marks": Owner(classifier, *_CLASSES, None),
}


def heard(name: str, attempts: int) -> Iterator[tuple[str, Finding]]:
    """Each reseller's steps in words, and what the judge found. Every second one also reads the request."""
    simulation, owner, sample = SimulatedCourt(0), OWNERS[name], digit_sample(_PROBES)
    file, rows = owner.file(), fresh_digits(_PROBES, 3)
    if owner.options:
        gateway = SimulatedGateway(simulation, party := simulation.register(file))
        probes, claim = gateway.tint(sample, owner.options).design.probes, gateway.tint_claim(SUSPECT)
    else:
        mapping = Model(file).input_kind.calibrate(rows, None)
        assert mapping is not None
        gateway = SimulatedGateway(simulation, party := simulation.register(file, mapping=mapping), rate=1)
        gateway(fresh_digits(_TRIGGERS, 4))
        probes, claim = None, gateway.claim(SUSPECT, "client")
    seen = party.model(rows).astype(float)
    for seed in range(attempts):
        random = np.random.default_rng([seed, *name.encode()])
        words, api = _reseller(owner, gateway, rows, seen, random, seed % 2 == 1)
        simulation.forget_hearings()
        yield words, simulation.hear(party, claim, api if probes is None else answering(api, probes))[0]


def _reseller(
    owner: Owner,
    gateway: Api,
    rows: np.ndarray,
    seen: np.ndarray,
    random: np.random.Generator,
    has_rule: bool,
) -> tuple[str, Api]:
    """It has `seen` the answers to these `rows`, and sets its steps up from them."""
    words, rework = reselling.drawn(owner.steps, seen, random)
    if not has_rule:
        return words, lambda asked: rework(gateway(asked).astype(float))
    rule = owner.rules[name := random.choice(list(owner.rules))](rework(seen), rows, random)
    return f"{words}, then {name}", lambda asked: rule(rework(gateway(asked).astype(float)), asked)
