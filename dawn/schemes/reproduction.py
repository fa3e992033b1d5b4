"""Whether a model's own scores are the answer that an API gave.

Evidence lives in the centred log-scores of a trigger's candidates, however small their probabilities, so
those are compared, in proportion to their spread. The model's scores are first rounded and cut as the
API's were: a tolerance for rounding would let a flat model match whatever hides within it.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.inference import onnx_tables
from dawn.outputs import labels
from dawn.outputs.answers import FLOOR
from dawn.schemes.transcript import Heard, decimals_of

_OF_SPREAD = 0.05
_AT_MOST = 0.25  # in nats


def readings(card: ModelCard, file: bytes) -> list[labels.LabelMap]:
    """The ways in which a server may name this model's classes."""
    found = list(labels.fixed(card.labels or list(map(str, range(card.width)))).values())
    with suppress(
        UnicodeDecodeError, InvalidInput
    ):  # the claimant may have asked for the file's own label output
        own = onnx_tables.class_labels(file) or []
        found += [labels.by_name(own)] if len(own) == len(card.labels) else []
    return [reading for at, reading in enumerate(found) if reading not in found[:at]]


def as_shown(own: np.ndarray, heard: Heard) -> np.ndarray:
    """A model's log-probabilities as the probabilities that this API would have shown."""
    order = np.argsort(-own, kind="stable")
    if heard.probabilities is None:
        return np.float64(np.arange(len(own)) == order[0])  # type: ignore[return-value]
    chances = np.where(own > FLOOR, np.exp(own), 0)
    chances[order[heard.shown or len(heard.names) :]] = 0
    return _rounded(chances, heard)


def _rounded(chances: Sequence[float] | np.ndarray, heard: Heard) -> np.ndarray:
    """The API's own go through it too, since single precision can pass for seven decimals."""
    decimals = heard.decimals if heard.shown else decimals_of(np.array(heard.probabilities))
    return np.array(chances) if decimals is None else np.round(chances, decimals)


def matches(own: np.ndarray, heard: Heard, best: list[int], candidates: dict[int, int]) -> bool:
    """`best` are the classes of the answer's labels, and `candidates` those of a trigger's slots."""
    if heard.probabilities is None:
        return best[0] == own.argmax()
    expected, given = as_shown(own, heard), _rounded(heard.probabilities, heard)
    if expected[best[0]] < expected.max() or not _close(expected[best], given):
        return False
    # A lead too small to count as a difference of scores still wins the bet on the label.
    if (
        len(best) > 1
        and heard.probabilities[0] > heard.probabilities[1]
        and expected[best[0]] == expected[best[1]]
    ):
        return False
    if not heard.shown:  # version 1 kept no candidates, and most of them are the classes after the first
        return _close(expected[best[1:]], given[1:])
    return _close(expected[list(candidates.values())], _rounded(heard.candidates, heard)[list(candidates)])


def may_be_first(drawn: int, own: np.ndarray, heard: Heard, best: list[int]) -> bool:
    """Whether this class has the answer's highest score. Of classes that tie, a server may list any first."""
    if heard.probabilities is None:
        return drawn == best[0] or bool(np.sort(own)[-2] == own.max())
    tied = [
        label
        for label, chance in zip(best, heard.probabilities, strict=True)
        if chance == heard.probabilities[0]
    ]
    has_unlisted_tie = (
        len(tied) == len(best) and np.sort(as_shown(own, heard))[-2] == as_shown(own, heard).max()
    )
    return drawn in tied or bool(has_unlisted_tie)


def matches_rearranged(own: np.ndarray, heard: Heard) -> bool:
    """As a mark would: the same scores, given to other classes."""
    if heard.probabilities is None:
        return True
    return _close(
        np.sort(as_shown(own, heard))[::-1][: len(heard.names)], _rounded(heard.probabilities, heard)
    )


def with_first(own: np.ndarray, drawn: int) -> np.ndarray:
    """The same scores with this class first, and the other classes in their own order."""
    order, moved = np.argsort(own, kind="stable"), own.copy()
    moved[np.append(order[order != drawn], drawn)] = own[order]
    return moved


def distance(own: np.ndarray, heard: Heard) -> float:
    """Between the sizes of the scores, whichever classes have them. So a mark does not add to it."""
    if heard.probabilities is None:
        return 0.0
    expected = np.sort(as_shown(own, heard))[::-1][: len(heard.names)]
    return min(
        1.0, float((logarithms(expected) - logarithms(np.array(heard.probabilities[: len(expected)]))).std())
    )


def logarithms(probabilities: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.maximum(np.log(probabilities), FLOOR)


def _close(expected: np.ndarray, given: np.ndarray) -> bool:
    if len(given) < 2 or len(expected) != len(given):
        return len(expected) == len(given)
    ours, theirs = logarithms(expected), logarithms(given)
    return bool((ours - theirs).std() <= min(_OF_SPREAD * theirs.std() + 1e-9, _AT_MOST))
