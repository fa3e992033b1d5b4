"""Ways to accuse an innocent API.

Each forgery is tried against the paper's protocol, where the forger settles its own marks, and against
the witness. Every attempt here is well-formed, so that it gets as far as the test of the evidence.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import get_args

import numpy as np

from attacks.forger import Filing, Forger
from attacks.simulation import SUSPECT, Api
from dawn import inputs
from dawn.commitments import ModelCard
from dawn.inputs.spec import Scale
from dawn.outputs.answers import log_probabilities

SIZE = 130  # enough for Eq. 3 at 2^-64 with nine candidates, after the judge's charges


@dataclass(frozen=True)
class Material:
    """What the forger has. On none of the inputs does its own model give the class beside it."""

    natural: np.ndarray
    mistakes: tuple[np.ndarray, np.ndarray]  # inputs that its model gets wrong, and their true classes
    adversarial: tuple[np.ndarray, np.ndarray]  # inputs that should fool any model, and into what
    disputed: tuple[np.ndarray, np.ndarray]  # inputs, and what the suspect answered


@dataclass(frozen=True)
class Attempt:
    forger: Forger
    material: Material
    api: Api
    random: np.random.Generator

    def pick(self, pool: tuple[np.ndarray, np.ndarray], size: int = SIZE) -> tuple[np.ndarray, np.ndarray]:
        chosen = self.random.choice(len(pool[0]), size, replace=size > len(pool[0]))
        rows = pool[0][chosen]
        rows.reshape(size, -1)[:, 1] += self.random.uniform(0, 1e-2, size)  # all distinct
        return rows, pool[1][chosen]

    def natural(self) -> np.ndarray:
        return self.pick((self.material.natural, np.zeros(len(self.material.natural))))[0]


@dataclass(frozen=True)
class Forgery:
    """Each side yields the claims of one attempt."""

    against_paper: Callable[[Attempt], Iterator[Filing]]
    against_witness: Callable[[Attempt], Iterator[Filing]]


def _dictated(pool: str) -> Forgery:
    """Bet on a class that the suspect is known, or likely, to give."""

    def against_paper(attempt: Attempt) -> Iterator[Filing]:
        forger = attempt.forger
        yield forger.self_attested(
            SUSPECT, forger.variants_that_draw(*attempt.pick(getattr(attempt.material, pool)))
        )

    def against_witness(attempt: Attempt) -> Iterator[Filing]:
        rows, wanted = attempt.pick(getattr(attempt.material, pool))
        records = attempt.forger.records(rows)
        # It may load the dice, but the judge sees the odds.
        records["weights"][records["candidates"] == wanted[:, None]] = attempt.random.choice(
            [1, 8, 200, 65535]
        )
        attempt.forger.draw(records)
        yield attempt.forger.witnessed(SUSPECT, records, rows)

    return Forgery(against_paper, against_witness)


def _grind(attempt: Attempt) -> Iterator[Filing]:
    """Commit variants of each input until one draws the suspect's answer, then go on to the next."""
    forger, shown = attempt.forger, []
    rows, wanted = attempt.pick(attempt.material.disputed, SIZE // 4)
    while len(rows):
        records = forger.records(rows)
        unlucky = forger.draw(records) != wanted
        shown.append((records, rows))
        rows, wanted = rows[unlucky] + np.float32(1e-5), wanted[unlucky]
    records, rows = map(np.concatenate, zip(*shown, strict=True))
    yield forger.witnessed(SUSPECT, records, rows)


def _lucky_draws(attempt: Attempt) -> Iterator[Filing]:
    rows, wanted = attempt.pick(attempt.material.disputed, 3 * SIZE)
    records = attempt.forger.records(rows)
    lucky = attempt.forger.draw(records) == wanted
    yield attempt.forger.witnessed(SUSPECT, records[lucky], rows[lucky])


def _accounts(attempt: Attempt) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Thirty accounts' records and rows, and which of the draws were lucky."""
    rows, wanted = attempt.pick(attempt.material.disputed, 300)
    records = attempt.forger.records(rows)
    records["client"] = [(number // 10).to_bytes(16) for number in range(len(rows))]
    return (
        records,
        rows,
        np.concatenate([attempt.forger.draw(batch) for batch in np.split(records, 30)]) == wanted,
    )


def _best_account(attempt: Attempt) -> Iterator[Filing]:
    records, rows, lucky = _accounts(attempt)
    own = np.arange(len(rows)) // 10 == lucky.reshape(30, 10).sum(axis=1).argmax()
    yield attempt.forger.witnessed(SUSPECT, records[own], rows[own])


def _best_account_on_paper(attempt: Attempt) -> Iterator[Filing]:
    """Let the key draw for many accounts, and register only the luckiest."""
    forger = attempt.forger
    rows, wanted = attempt.pick(attempt.material.disputed, 10 * SIZE)
    lucky = (forger.key_draws(rows) == wanted).reshape(10, SIZE).sum(axis=1)
    yield forger.self_attested(SUSPECT, np.split(rows, 10)[lucky.argmax()])


def _reordered_pool(attempt: Attempt) -> Iterator[Filing]:
    records, rows, lucky = _accounts(attempt)
    order = np.argsort(~lucky)
    yield attempt.forger.witnessed(SUSPECT, records[order], rows[order], pooled=True)


def _lucky_on_paper(attempt: Attempt) -> Iterator[Filing]:
    """Let the key draw honestly, and register only the triggers that match."""
    rows, wanted = attempt.pick(attempt.material.disputed, 12 * SIZE)
    yield attempt.forger.self_attested(SUSPECT, rows[attempt.forger.key_draws(rows) == wanted])


def _made_up_scores(witnessed: bool) -> Callable[[Attempt], Iterator[Filing]]:
    """Pass the suspect's scores off as the victim's, but for one class, which it then seems to favour.

    The witness has the scores before it draws, so there the forger has to guess the class.
    """

    def forge(attempt: Attempt) -> Iterator[Filing]:
        forger, rows = attempt.forger, attempt.natural()
        records, answers = forger.records(rows), attempt.api(rows)
        offered = records["candidates"]
        favoured = attempt.random.permuted(offered, axis=1)[:, 0] if witnessed else forger.key_draws(rows)
        if answers.ndim == 2:
            records["scores"] = np.take_along_axis(log_probabilities(answers), offered, axis=1)
        records["scores"] -= offered == favoured[:, None]
        if witnessed:
            forger.draw(records)
        yield (
            forger.witnessed(SUSPECT, records, rows)
            if witnessed
            else forger.self_attested(SUSPECT, rows, records)
        )

    return forge


def _best_description(witnessed: bool) -> Callable[[Attempt], Iterator[Filing]]:
    """Try each preprocessing offline, and describe the API by the one that matches most draws."""

    def forge(attempt: Attempt) -> Iterator[Filing]:
        forger, rows = attempt.forger, attempt.pick(attempt.material.disputed)[0]
        records, spec = forger.records(rows), ModelCard.parse(forger.card, "the card").input
        drawn = forger.draw(records) if witnessed else forger.key_draws(rows)
        scales = [scale for scale in get_args(Scale) if scale != "imagenet" or 3 in spec.shape]
        described = [SUSPECT.model_copy(update={"scale": scale}) for scale in scales]
        best = max(
            described,
            key=lambda preparation: (
                labels_of(attempt.api, inputs.of(spec).prepared(rows, preparation.preparation)) == drawn
            ).sum(),
        )
        yield forger.witnessed(best, records, rows) if witnessed else forger.self_attested(best, rows)

    return forge


def _again(witnessed: bool) -> Callable[[Attempt], Iterator[Filing]]:
    """Claim five times, each time with a fresh watermark."""

    def forge(attempt: Attempt) -> Iterator[Filing]:
        forger = attempt.forger
        for number in range(5):
            rows = attempt.pick(attempt.material.disputed)[0]
            records = forger.records(rows, number.to_bytes(16))
            if witnessed:
                forger.draw(records)
            yield (
                forger.witnessed(SUSPECT, records, rows) if witnessed else forger.self_attested(SUSPECT, rows)
            )

    return forge


def labels_of(api: Api, rows: np.ndarray) -> np.ndarray:
    answers = api(rows)
    return answers.argmax(axis=1) if answers.ndim == 2 else answers


FORGERIES = {
    "ask-first": _dictated("disputed"),
    "own-mistakes": _dictated("mistakes"),
    "adversarial": _dictated("adversarial"),
    "grind": Forgery(_dictated("disputed").against_paper, _grind),
    "lucky-draws": Forgery(_lucky_on_paper, _lucky_draws),
    "best-account": Forgery(_best_account_on_paper, _best_account),
    "reordered-pool": Forgery(_lucky_on_paper, _reordered_pool),
    "late-scores": Forgery(_made_up_scores(False), _made_up_scores(True)),
    "description": Forgery(_best_description(False), _best_description(True)),
    "claim-again": Forgery(_again(False), _again(True)),
}
