"""A study's marked API: the gateway's own marker, and hearings before the judge's own rules."""

from functools import cache, partial
from typing import Any

import numpy as np

from attacks.extraction import Predict
from attacks.simulated_gateway import SimulatedGateway
from attacks.simulation import SUSPECT, SimulatedCourt
from dawn.errors import NotFound
from dawn.inference.model import Model
from dawn.inputs.mapping import MappingSpec
from dawn.inputs.spec import InputSpec
from dawn.schemes.marks import paper, planning
from victim_api.marks.marker import Marker

ROBUST = MappingSpec(name="robust", noise=[0.1])  # what registering images in [-1, 1] gives
_ROWS = 250  # in one request
OUT_OF_REACH = 1e9  # a threshold at which a hearing does not stop early, and so shows all the bits


class MarkedApi:
    show, marker = "scores", Marker

    def __init__(
        self,
        victim: Predict | bytes,
        shape: tuple[int, ...],
        classes: int,
        rate: float | None,
        seed: int,
        mapping: MappingSpec = ROBUST,
    ) -> None:
        """`victim` is a function, a loaded model or an ONNX file."""
        self.simulation, self.queries = SimulatedCourt(seed), 0
        if isinstance(victim, bytes):
            self.owner = self.simulation.register(victim, mapping=mapping)
        elif isinstance(victim, Model):
            own = victim.input, classes, mapping
            self.owner = self.simulation.register_function(victim, *own, answers=victim.answers)
        else:
            spec = InputSpec(name="input", datatype="float32", shape=shape)
            self.owner = self.simulation.register_function(victim, spec, classes, mapping)
        self.gateway = SimulatedGateway(self.simulation, self.owner, rate, self.show, self.marker)
        self.input_kind = self.gateway.registration.card.input_kind

    def client(self, number: int) -> Predict:
        return partial(self.__call__, client=number)

    def __call__(self, rows: np.ndarray, client: int = 0) -> np.ndarray:
        self.queries, rows = self.queries + len(rows), self.input_kind.rows(rows)
        parts = (rows[at : at + _ROWS] for at in range(0, len(rows), _ROWS))
        return np.concatenate([self.gateway(part, str(client)) for part in parts])

    def triggers(self) -> np.ndarray:
        return np.stack([self.input_kind.from_bytes(trigger.input) for trigger in self.gateway.triggers()])

    def hear(
        self, suspect: Predict, client: int | None = 0, clients: int = 1, labels_too: bool = True
    ) -> dict[str, Any]:
        """One client's log, or with None the pooled one. Bits are the highest reached, less the charges."""
        try:
            names = [] if client is None else [str(client)]
            filing = self.gateway.claim(SUSPECT, *names, pooled=client is None)
        except NotFound:
            charge = planning.charged(clients)
            nothing = {"triggers": 0, "charge": charge, "watermark_accuracy": 0.0, "paper": False}
            return nothing | {"label_bits": -charge, "score_bits": -charge}

        # Both hearings send the same inputs.
        answer = cache(lambda sent: suspect(self.input_kind.from_bytes(sent)[None].copy()))
        found = []
        for shown in (np.asarray, partial(np.argmax, axis=1))[: 1 + labels_too]:
            self.simulation.forget_hearings()
            api = partial(_asked, answer, shown)
            found.append(self.simulation.hear(self.owner, filing, api, threshold=OUT_OF_REACH)[0])
        scores, *labels = found
        assert scores.paper is not None, scores.reason
        return {
            "triggers": scores.paper.triggers,
            "charge": scores.logs[0].charge,
            "watermark_accuracy": 100 * (1 - scores.paper.error_rate),
            "paper": paper.convicts(scores.paper, clients),
            "score_bits": scores.bits,
        } | ({"label_bits": labels[0].bits} if labels else {})


def _asked(answer: Any, shown: Any, rows: np.ndarray) -> np.ndarray:
    return shown(answer(rows.tobytes()))
