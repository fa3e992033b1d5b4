"""Claims for the moot court."""

from dataclasses import dataclass

import numpy as np

from attacks.forger import Forger
from attacks.moot import SUSPECT
from tests.support import digit_model, fresh_digits


class Copy:
    """An API that repeats the answers that it was given, and otherwise follows a model."""

    def __init__(self, model, rows, classes, scored=True):
        self.model, self.rows, self.classes, self.scored = model, rows.reshape(len(rows), -1), classes, scored
        self.asked = []

    def __call__(self, rows):
        self.asked.extend(rows)
        scores = self.model(rows)
        for own, row in zip(scores, rows, strict=True):
            distance = np.abs(self.rows - row.ravel()).max(axis=1)
            if distance.min() < 0.05:
                swapped = [own.argmax(), self.classes[distance.argmin()]]
                own[swapped] = own[swapped[::-1]]
        return scores if self.scored else scores.argmax(axis=1)


@dataclass
class Theft:
    owner: Forger
    rows: np.ndarray
    records: np.ndarray
    drawn: np.ndarray
    api: Copy

    def claim(self, suspect=SUSPECT, **options):
        return self.owner.witnessed(suspect, self.records, self.rows, **options)


def theft(moot, count=60, witnessed=True, owner=None, client=bytes(16), seed=0):
    owner, rows = owner or moot.register(digit_model(0)), fresh_digits(count, seed)
    records = owner.records(rows, client)
    drawn = owner.draw(records) if witnessed else owner.key_draws(rows)
    return Theft(owner, rows, records, drawn, Copy(moot.model(digit_model(1)), rows, drawn))


def failed(finding):
    return [step.name for step in finding.steps if step.result == "failed"]
