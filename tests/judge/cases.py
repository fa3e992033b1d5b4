"""Claims for the simulated court."""

from dataclasses import dataclass

import numpy as np

from attacks.forger import Forger
from attacks.lookup import Copy
from attacks.simulation import SUSPECT
from experiments.digits import digit_model, fresh_digits


@dataclass
class Theft:
    owner: Forger
    rows: np.ndarray
    records: np.ndarray
    drawn: np.ndarray
    api: Copy

    def claim(self, suspect=SUSPECT, **options):
        return self.owner.witnessed(suspect, self.records, self.rows, **options)


def theft(simulation, count=60, witnessed=True, owner=None, client=bytes(16), seed=0):
    owner, rows = owner or simulation.register(digit_model(0)), fresh_digits(count, seed)
    records = owner.records(rows, client)
    drawn = owner.draw(records) if witnessed else owner.key_draws(rows)
    return Theft(owner, rows, records, drawn, Copy(simulation.model(digit_model(1)), rows, drawn))


def failed(finding):
    return [step.name for step in finding.steps if step.result == "failed"]
