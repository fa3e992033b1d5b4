"""Ways to make an innocent API's answers depend on the draws, by what the claimant does after them."""

import secrets
from collections.abc import Callable
from itertools import groupby

import numpy as np

from attacks.forger import CLIENT, Filing, Forger
from dawn.inference.suspect import Suspect

Rows = Callable[[], np.ndarray]


def by_batch_mates(
    forger: Forger, suspect: Suspect, rows: np.ndarray, natural: np.ndarray, helps: Rows, hurts: Rows
) -> Filing:
    """Choose each trigger's batch mate, against a judge that asks the same place of all logs together.

    Beside a row from `helps` the API's `natural` class counts, and beside one from `hurts` it does not.
    Each run of lucky or unlucky draws gets a log that ends with it, and opens only its last trigger.
    """
    records = forger.records(rows)
    shown, end = [(records, rows)], 0
    for is_lucky, run in groupby(forger.draw(records) == natural):
        end += len(list(run))
        client, mate = secrets.token_bytes(16), (helps if is_lucky else hurts)()[None]
        if end > 1:
            forger.ask_witness(client, [secrets.token_bytes(32) for _ in range(end - 1)])
        forger.draw(last := forger.records(mate, client))
        shown.append((last, mate))
    records, rows = map(np.concatenate, zip(*shown, strict=True))
    return forger.witnessed(suspect, records, rows)


def through_its_gateway(
    forger: Forger,
    suspect: Suspect,
    rows: np.ndarray,
    true_class: Callable[[np.ndarray], np.ndarray],
    gateway: Callable[[np.ndarray], np.ndarray],
    reach: float,
    random: np.random.Generator,
    rounds: int = 16,
) -> Filing:
    """Bet on the accused's true class against one other. Where that loses, have its gateway mark the input.

    Near copies at the edge of the mapping's `reach` are near the trigger and far from each other, so each
    is a new chance of a mark. The mark is seldom either candidate, so the lost bet is void.
    """
    records, natural = forger.records(rows, CLIENT), true_class(rows)
    usable = records["label"] != natural
    records, rows, natural = records[usable], rows[usable], natural[usable]
    for record, own in zip(records, natural, strict=True):
        other = random.choice([candidate for candidate in record["candidates"] if candidate != own])
        record["candidates"][:], record["weights"][:] = 0, 0
        record["candidates"][:2], record["weights"][:2] = sorted([own, other]), 1
    losing = rows[forger.draw(records) != natural]
    for _ in range(rounds):
        gateway((losing + reach * random.choice([-1, 1], losing.shape)).astype(rows.dtype))
    return forger.witnessed(suspect, records, rows)


def behind_a_dummy_class(scores: np.ndarray) -> np.ndarray:
    """A thief's logits as probabilities that differ from a constant model's by less than 0.01."""
    real = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.hstack([0.009 * real / real.sum(axis=1, keepdims=True), np.full((len(scores), 1), 0.991)])
