"""The directions of a chat suspect's text. Nothing here sees a table.

A direction has one entry for each sign that the text bears on: how much more often that token, or that pair
of tokens, came than the untinted model's answers lead one to expect. Any such entries are valid.
"""

import math
from dataclasses import dataclass

import numpy as np

from dawn import charges
from dawn.schemes.chat.design import ChatDesign
from dawn.schemes.count import Direction

VIEWS = ("tokens", "pairs of tokens", "tokens and their pairs")
_PRIORS = (4, 32)  # counts that are added to both sides of a ratio, so that rare tokens weigh less


@dataclass(frozen=True)
class Look:
    """The answers to a prefix of the judge's secret order of the probes."""

    asked: np.ndarray  # the probes' numbers
    is_answered: np.ndarray
    tokens: np.ndarray  # a row for each answer that came, with -1 where it has no token


@dataclass(frozen=True)
class Residuals:
    """Of one look. A sign's place is its row of the table times the vocabulary's size, plus its token."""

    places: np.ndarray  # ascending, and none twice
    width: int
    seen: np.ndarray
    expected: np.ndarray
    charge: float  # for the set of missing answers

    @property
    def rows_and_tokens(self) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(self.places, self.width)

    def directions(self) -> list[Direction]:
        """One for each view and prior, of length 1."""
        is_token, found = self.places < self.width, []
        charge = self.charge + math.log2(len(VIEWS) * len(_PRIORS))
        for prior in _PRIORS:
            ratios = np.log((self.seen + prior) / (self.expected + prior))
            tokens, pairs = _unit(ratios * is_token), _unit(ratios * ~is_token)
            for view, entries in zip(VIEWS, (tokens, pairs, _unit(tokens + pairs)), strict=True):
                found.append(Direction(view, entries, charge))
        return found


def places_of(design: ChatDesign, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The place of each sign that shifted a token of these answers, and the number of that answer."""
    tokens, width = tokens.astype(np.int64), len(design.is_tinted)
    is_shifted = (tokens >= 0) & design.is_tinted[tokens]
    is_pair = is_shifted[:, 1:] & (tokens[:, :-1] >= 0)
    pairs = (1 + tokens[:, :-1] % design.terms.buckets) * width + tokens[:, 1:]
    places = np.concatenate([tokens[is_shifted], pairs[is_pair]])
    return places, np.concatenate([is_shifted.nonzero()[0], is_pair.nonzero()[0]])


def residuals(design: ChatDesign, look: Look) -> Residuals:
    """Each row of the table expects its tokens in the shares that they have in the references."""
    width = len(design.is_tinted)
    heard, known = (places_of(design, tokens)[0] for tokens in (look.tokens, design.references))
    places, numbers = np.unique(np.concatenate([heard, known]), return_inverse=True)
    seen, reference = (np.bincount(part, minlength=len(places)) for part in np.split(numbers, [len(heard)]))
    rows = places // width
    expected = reference * (np.bincount(rows, seen) / (np.bincount(rows, reference) + 1))[rows]
    charge = charges.for_missing(len(look.asked), int((~look.is_answered).sum()))
    return Residuals(places, width, seen, expected, charge)


def _unit(values: np.ndarray) -> np.ndarray:
    return values / (np.linalg.norm(values) + 1e-30)
