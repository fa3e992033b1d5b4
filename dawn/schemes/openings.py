"""Check that the model which a party shows is the one that it committed, and run it within bounds."""

from collections.abc import Iterator
from hashlib import sha3_256

import numpy as np

from dawn import commitments, limits
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput, TooLarge
from dawn.filings import Opening
from dawn.outputs.answers import log_probabilities
from dawn.schemes.court import Classifier, Terms


def open_model(opening: Opening, file: bytes, terms: Terms) -> ModelCard:
    committed = commitments.commit_model(terms.party, bytes.fromhex(opening.salt), opening.card.encode())
    if committed.hex() != terms.model:
        raise InvalidInput("the model's card and salt do not open the commitment that the case names")
    card = ModelCard.parse(opening.card, "the model's card")
    if sha3_256(file).hexdigest() != card.file:
        raise InvalidInput("the model's file is not the one that was registered")
    seed, salt = opening.seed, bytes.fromhex(opening.salt)
    if seed and (seed.owner.lower(), seed.commitment(salt).hex()) != (terms.party.lower(), card.seed):
        raise InvalidInput("the seed is not the one that this party registered")
    return card


def open_key(opening: Opening, card: ModelCard, terms: Terms) -> bytes:
    key = bytes.fromhex(opening.key or "")
    if commitments.commit_key(terms.party, bytes.fromhex(opening.salt), key).hex() != card.key:
        raise InvalidInput("the marking key is not the one that was registered")
    return key


def raw(model: Classifier, rows: np.ndarray, classes: int) -> Iterator[tuple[slice, np.ndarray]]:
    """The model's scores as it gives them, in pieces of bounded size."""
    size = max(1, limits.INPUT_VALUES // max(rows[:1].size, classes))
    for start in range(0, len(rows), size):
        part = slice(start, start + size)
        scores = model(rows[part])
        if scores.shape != (len(rows[part]), classes) or not np.isfinite(scores).all():
            raise InvalidInput(f"the model does not give {classes} finite numbers, as its card says")
        yield part, scores


def scored(model: Classifier, rows: np.ndarray, classes: int) -> Iterator[tuple[slice, np.ndarray]]:
    """The same, as log-probabilities."""
    return ((part, log_probabilities(scores)) for part, scores in raw(model, rows, classes))


def raw_alone(model: Classifier, row: np.ndarray, classes: int) -> np.ndarray | None:
    """For one row with no batch mates. None if the model fails on it, within the judge's limits."""
    try:
        return next(raw(model, row[None], classes))[1]
    except TooLarge:
        raise
    except InvalidInput:
        return None


def scored_alone(model: Classifier, row: np.ndarray, classes: int) -> np.ndarray | None:
    scores = raw_alone(model, row, classes)
    return None if scores is None else log_probabilities(scores)[0]
