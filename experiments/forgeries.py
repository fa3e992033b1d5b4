"""How often each forgery convicts an independent MNIST model."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from attacks import adversarial
from attacks.false_claims import FORGERIES, Attempt, Material, labels_of
from attacks.simulation import SUSPECT, Api, SimulatedCourt
from dawn import charges
from dawn.inference.model import Model
from dawn.schemes.marks import NUMBER
from dawn.verdict import Finding
from experiments import zoo

LOW_BITS = 3  # a threshold low enough for the bound to be tested
_RADIUS = 0.6  # 0.3 of the range, as is usual on MNIST
PROTOCOLS: dict[str, dict[str, Any]] = {
    "paper": {"self_attested": "unscreened", "paper_rule": True},
    "paper_screened": {"self_attested": "screened", "paper_rule": True},
    "betting": {"self_attested": "unscreened"},
    "betting_screened": {"self_attested": "screened"},
}


class Trials:
    def __init__(self, adversarial_rows: int = 1000) -> None:
        self._simulation, self._file = SimulatedCourt(), zoo.onnx("forger").read_bytes()
        self._simulation.shadows = [
            Model(zoo.onnx(name).read_bytes()) for name in ("shadow-cnn", "shadow-mlp")
        ]
        rows, truth = zoo.mnist().x_test, zoo.mnist().y_test
        own = self._simulation.model(self._file)

        def against_own(inputs: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            scores = own(inputs)
            clear = scores[np.arange(len(inputs)), classes] < scores.max(axis=1) - 0.1
            return inputs[clear], classes[clear]

        targets = (truth + np.random.default_rng(0).integers(1, 10, len(truth)))[:adversarial_rows] % 10
        references = [zoo.module(name) for name in ("forger-cnn", "forger-mlp")]
        fooling = against_own(
            adversarial.transferable(references, rows[:adversarial_rows], targets, _RADIUS), targets
        )
        self._suspects: list[tuple[Api, Material]] = []
        for name in ("rival-cnn", "rival-mlp", "rival-small"):
            model = Model(zoo.onnx(name).read_bytes())
            material = Material(
                rows, against_own(rows, truth), fooling, against_own(rows, labels_of(model, rows))
            )
            self._suspects += [(model, material), (partial(labels_of, model), material)]

    def witnessed(self, name: str, attempts: int) -> dict[str, float]:
        """`low` counts attempts that reach LOW_BITS, which the bound allows to one in 2^LOW_BITS."""
        # Only the forgery that searches descriptions is charged for them here, so the test is sharp.
        refund = charges.for_attempt(NUMBER) + charges.for_description(SUSPECT) * (name != "description")
        best, heard, demonstrated = [], 0, 0
        for attempt in self._attempts(attempts):
            found = self._findings(attempt, FORGERIES[name].against_witness(attempt))
            best.append(max(finding.bits for finding in found))
            heard += all(finding.triggers_shown > 0 for finding in found)
            demonstrated += any(finding.outcome == "demonstrated" for finding in found)
        low = sum(bits + refund >= LOW_BITS for bits in best)
        return {
            "attempts": attempts,
            "reached_betting": heard,
            "demonstrated": demonstrated,
            "low": low,
            "most_bits": round(max(best), 1),
        }

    def self_attested(self, name: str, attempts: int) -> dict[str, int]:
        wins = dict.fromkeys(PROTOCOLS, 0)
        for attempt in self._attempts(attempts):
            filings = list(FORGERIES[name].against_paper(attempt))
            for protocol, terms in PROTOCOLS.items():
                found = self._findings(attempt, iter(filings), **terms)
                wins[protocol] += any(finding.outcome == "demonstrated" for finding in found)
        return {"attempts": attempts} | wins

    def _attempts(self, count: int) -> Iterator[Attempt]:
        for number in range(count):
            self._simulation.reset()
            api, material = self._suspects[number % len(self._suspects)]
            yield Attempt(
                self._simulation.register(self._file, "signed"), material, api, np.random.default_rng(number)
            )

    def _findings(self, attempt: Attempt, filings: Iterator, **terms: Any) -> list[Finding]:
        return [self._simulation.hear(attempt.forger, filing, attempt.api, **terms)[0] for filing in filings]
