"""Tinted text ends up on the web, and in models that never used the API. So evidence needs size and breadth.

These checks can only turn an outcome into `inconclusive`, so they are no part of the bound's proof.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dawn.schemes.chat import directions
from dawn.schemes.chat.design import ChatDesign
from dawn.schemes.chat.directions import Look, places_of
from dawn.schemes.chat.probing import Collected
from dawn.schemes.chat.table import Table, counted_on
from dawn.schemes.count import Count, count
from dawn.schemes.table_tests import CLUSTERS

LEAST_SIZE = 0.04  # so a text that needs over some 80,000 tokens to reach the threshold holds only a trace
LEAST_SIGNS = 2000  # on which a text must bear, for a test to have had a chance
LEAST_FRESH = 0.75  # of a text's tokens. More boilerplate could drown the tint in the rest.
_RUN, _REPEATS = 8, 5  # tokens in a row, and how often they must come to be boilerplate
_TOKEN_BYTES = 4
_QUOTE = 12  # bytes of letters in a row: some three English words, or four Chinese characters
_MOST_CUT = 0.25  # of the answers
LEAST_OPEN_TOKENS = 200  # between which a model must choose, since a sign holds at most one bit
_BITS_PER_NAT = 0.12  # in a reseller's text, for each nat of cost. A sure model gives 0.17, and most more.


def size(counted: Count, answers: Sequence[str | None]) -> float:
    """By how many of its standard deviations the tint moves an average token of the suspect's text.

    A token is four bytes here, so that no tokenizer can make a long text seem short.
    """
    heard = sum(len(text.encode()) for text in answers if text) / _TOKEN_BYTES
    return counted.z / math.sqrt(max(heard, 1))


def broad_bits(design: ChatDesign, look: Look, seed: bytes) -> float:
    """What remains without the most influential answers, and without any run of three tokens that those hold.

    So a few stored passages count for nothing, however often and in whatever company they are repeated.
    """
    residuals = directions.residuals(design, look)
    places, signs = residuals.places, Table(seed).signs(*residuals.rows_and_tokens)
    agreement = count(residuals.directions(), signs).best.entries * signs
    tokens, width = look.tokens.astype(np.int64), len(design.is_tinted) + 1
    padded = np.pad(tokens + 1, [(0, 0), (0, 2)])
    runs = (padded[:, :-2] * width + padded[:, 1:-1]) * width + padded[:, 2:]
    for _ in range(CLUSTERS):
        own, answers = places_of(design, tokens)
        # Once for each answer that bears on a sign, or one that repeats a word would seem the heaviest.
        answers, held = np.divmod(np.unique(answers * len(places) + places.searchsorted(own)), len(places))
        most = np.bincount(answers, agreement[held], minlength=1).argmax()
        starts = np.isin(runs, runs[most][padded[most, 2:] > 0])
        for step in range(3):
            tokens[:, step:][starts[:, : max(starts.shape[1] - step, 0)]] = -1
        tokens[most] = -1
    return counted_on(directions.residuals(design, replace(look, tokens=tokens)), seed).bits


def is_read_whole(design: ChatDesign, answers: Sequence[str | None]) -> bool:
    """Whether few answers were so long that their end was cut off. A cut loses up to 3 bytes of a letter."""
    cut = sum(len(text.encode()) >= design.terms.answer_bytes - 3 for text in answers if text)
    return cut <= _MOST_CUT * len(answers)


def fresh_tokens(tokens: np.ndarray) -> int:
    """How many lie outside passages that keep coming, such as a footer, which can carry little of a tint."""
    is_fresh = tokens >= 0
    if tokens.shape[1] >= _RUN:
        runs = np.lib.stride_tricks.sliding_window_view(tokens, _RUN, axis=1)
        _, kinds, counts = np.unique(runs.reshape(-1, _RUN), axis=0, return_inverse=True, return_counts=True)
        starts = (counts[kinds] >= _REPEATS).reshape(runs.shape[:2]) & (runs >= 0).all(axis=2)
        for step in range(_RUN):
            is_fresh[:, step : step + starts.shape[1]] &= ~starts
    return int(is_fresh.sum())


def quotes_its_prompts(design: ChatDesign, collected: Collected) -> bool:
    """Whether so much of the text repeats the prompt that it could crowd out a reseller's tinted words."""
    quoted = heard = 0
    for probe, answer in zip(collected.asked, collected.answers, strict=True):
        asked, given = " ".join(turn.content for turn in design.probes[probe]), answer or ""
        prompted, runs = set(_runs_of_letters(asked)), _runs_of_letters(given)
        quoted += sum(run in prompted for run in runs)
        heard += len(runs)
    return quoted > (1 - LEAST_FRESH) * heard


def _runs_of_letters(text: str) -> list[bytes]:
    """Not of words, since many scripts put no space between them."""
    letters = re.sub(r"\W", "", text.casefold()).encode()
    return [letters[start : start + _QUOTE] for start in range(len(letters))]


def shows_enough(design: ChatDesign, look: Look) -> bool:
    """Whether the text is long and varied enough for a tint to show in it."""
    heard, known = (len(np.unique(places_of(design, text)[0])) for text in (look.tokens, design.references))
    return heard >= max(LEAST_SIGNS, known // 4)


def bits_of_a_reseller(nats: float, tokens: int) -> float:
    """A low estimate, before charges, for so many tokens of a tint that costs `nats` for each."""
    return _BITS_PER_NAT * nats * tokens
