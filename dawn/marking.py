"""Which inputs are marked, and what they are answered with (DAWN, section 4.1)."""

import hmac
from collections.abc import Sequence

import numpy as np

from dawn import limits

# Top two log-scores closer than this may swap with the batch size or the CPU.
NEAR_TIE = 0.01


def derive(key: bytes, purpose: str, content: bytes = b"") -> bytes:
    """A secret for one purpose. The two steps keep it apart from the HMAC of any input."""
    return hmac.digest(hmac.digest(b"dawn/v1/" + purpose.encode(), key, "sha256"), content, "sha256")


def keyed_hash(key: bytes, code: bytes) -> bytes:
    return hmac.digest(key, code, "sha256")


def is_selected(hashed: bytes, rate: float) -> bool:
    """The first half of an input's keyed hash decides whether it is marked."""
    return int.from_bytes(hashed[:16]) < rate * 2**128


def self_attested_seed(key: bytes, row: np.ndarray) -> bytes:
    """The second half of the hash of the input itself, which a judge can compute on any CPU."""
    return keyed_hash(key, row.tobytes())[16:]


def near_tie(log_scores: np.ndarray) -> np.ndarray:
    best = np.partition(log_scores, -2, axis=-1)
    return best[..., -1] - best[..., -2] < NEAR_TIE


def candidate_slots(classes: int) -> int:
    return max(2, min(classes - 1, limits.CANDIDATES))


def candidates(scores: np.ndarray, shown: int | None = None) -> np.ndarray:
    """The classes that a mark may give, ascending. `shown` is the k of a top-k API."""
    if len(scores) == 2:
        return np.arange(2)  # a certain flip would carry no evidence
    count = candidate_slots(len(scores))
    if shown is not None and shown > 2:
        count = min(count, shown - 1)
    return np.sort(np.argsort(-scores, kind="stable")[1 : count + 1])


def draw(seed: bytes, weights: Sequence[int]) -> int:
    """The slot that a 128-bit seed picks, in proportion to whole-number weights."""
    point = int.from_bytes(seed) % sum(weights)
    for slot, weight in enumerate(weights):
        point -= weight
        if point < 0:
            return slot
    raise ValueError("weights must not be negative")


def shuffle(key: bytes, items: Sequence[int]) -> list[int]:
    """Fisher-Yates, with the key's mixed-radix digits as its choices."""
    result, number = list(items), int.from_bytes(key)
    for last in range(len(result) - 1, 0, -1):
        number, other = divmod(number, last + 1)
        result[last], result[other] = result[other], result[last]
    return result


def shuffled_ranking(seed: bytes, drawn: int, label: int, offered: Sequence[int]) -> list[int]:
    """The drawn class, then the true class and the other candidates in keyed order."""
    return [drawn, *shuffle(derive(seed, "shuffle"), sorted({label, *offered} - {drawn}))]


def rearrange(scores: np.ndarray, ranking: Sequence[int]) -> np.ndarray:
    """The same numbers, with the highest given to the classes of `ranking` in turn."""
    own = np.argsort(-scores, kind="stable")
    result = np.empty_like(scores)
    result[np.concatenate([ranking, own[~np.isin(own, ranking)]])] = scores[own]
    return result
