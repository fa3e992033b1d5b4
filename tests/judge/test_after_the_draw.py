"""Whatever a claimant opens, withholds or orders, a trigger has the same bytes and the same reading."""

import numpy as np
import pytest
from scipy.special import expit

from attacks.simulation import SUSPECT
from dawn.errors import Unavailable
from dawn.schemes.marks import betting
from dawn.schemes.marks.questioning import Questioning
from experiments.digits import random_linear

TRIGGERS, CLIENTS = 36, 3


def fickle(model, kind):
    """An API whose every answer would show its batch, and whose answers change in form from row to row."""

    def api(rows):
        scores = model(rows) + rows.mean()
        if kind == "sigmoid":
            chance = expit(scores[:, 1:] - scores[:, :1])
            return np.where(rows.reshape(len(rows), -1)[:, :1] > 0, chance, chance.round())
        if rows.flat[1] > 1:
            raise Unavailable("refused")
        return scores if rows.flat[0] > 0 else scores.argmax(axis=1)

    return api


@pytest.mark.parametrize(
    ("shape", "classes", "kind"), [((12,), 2, "sigmoid"), ((12,), 5, "mixed"), ((1, 8, 8), 40, "mixed")]
)
def test_nothing_decided_after_the_draws_reaches_a_triggers_bytes_or_reading(
    simulation, monkeypatch, shape, classes, kind
):
    random, simulation.secret = np.random.default_rng(classes), 1
    owner, rows = (
        simulation.register(random_linear(shape, classes)),
        np.float32(random.normal(size=(TRIGGERS, *shape))),
    )
    records = owner.records(rows)
    records["client"] = [(n % CLIENTS).to_bytes(16) for n in range(TRIGGERS)]
    for n in range(TRIGGERS):
        owner.draw(records[n : n + 1])
    api, flat = fickle(simulation.model(random_linear(shape, classes, 1)), kind), rows.reshape(TRIGGERS, -1)
    sent, read, opened = [set() for _ in rows], [set() for _ in rows], np.arange(0)

    def listening(batch):
        distances = np.abs(flat - batch[0].ravel()).max(axis=1)
        if distances.min() < 0.1:
            sent[distances.argmin()].add(batch.tobytes())
        return api(batch)

    def paying(self, members, payoffs=Questioning.payoffs):
        paid = payoffs(self, members)
        for member, each in zip(members.ravel(), paid.reshape(-1, betting.BETS), strict=True):
            if member >= 0:
                read[opened[member]].add(each.tobytes())
        return paid

    monkeypatch.setattr(Questioning, "payoffs", paying)
    simulation.reference = -np.abs(np.float32(random.normal(size=(20, *shape))))
    for _ in range(25):
        opened = random.permutation(TRIGGERS)[: random.integers(1, TRIGGERS + 1)]
        suspect = SUSPECT.model_copy(update={"batch": int(random.integers(1, 257))})
        claim, exhibits = owner.witnessed(suspect, records[opened], rows[opened])
        choices = {
            "clients": random.permutation(claim.clients)[: random.integers(1, CLIENTS + 1)].tolist(),
            "pooled": bool(random.integers(2)),
            "sweep": bool(random.integers(2)),
            "shared": random.integers(len(opened), size=5).tolist(),
        }
        assert simulation.hear(owner, (claim.model_copy(update=choices), exhibits), listening)[
            0
        ].triggers_shown
    # A label after scores is missing. It then pays 0, the least that it could, as if it were not opened.
    payoffs = [each - {np.zeros(betting.BETS).tobytes()} or each for each in read]
    assert [len(each) for each in sent] == [len(each) for each in payoffs] == [1] * TRIGGERS
