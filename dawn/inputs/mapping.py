"""Mappings: which inputs count as the same one (DAWN, section 4.1.3).

A mapping gives each input a sketch of FEATURES small whole numbers, and one more for each shift and
flip that it sees through. Inputs whose sketches lie within RADIUS are copies of each other. The unit
is a quarter of what the tolerated noise does to one feature, so an index of sketches needs no scale.
"""

from collections.abc import Callable
from hashlib import shake_256
from typing import Literal

import numpy as np

from dawn import keyed
from dawn.messages import Message

FEATURES = 35
SIGMA = 4  # the deviation of one feature under the tolerated noise
RADIUS = 11 * SIGMA
STEPS = 16  # inputs are rounded to this fraction of the noise
ANY_KEY = bytes(32)  # for whoever needs a mapping's reach, and lacks its owner's key

MappingName = Literal["robust", "identity", "median"]


class MappingSpec(Message):
    """A mapping's settings. Each list has one value, or one for each feature."""

    name: MappingName
    noise: list[float] = []  # robust: the half-width of the uniform noise to see through
    centre: list[float] = []  # robust on tables: typical values; median: the medians
    layer: str | None = None  # median: the hidden tensor


class Mapping:
    """The identity: only equal inputs are copies."""

    def __init__(self, to_bytes: Callable[[np.ndarray], bytes] = np.ndarray.tobytes) -> None:
        self._to_bytes = to_bytes

    def codes(self, rows: np.ndarray) -> list[bytes]:
        """M(x), whose keyed hash selects the input."""
        return list(map(self._to_bytes, rows))

    def sketches(self, rows: np.ndarray, hashes: list[bytes]) -> np.ndarray:
        """(n, views, FEATURES) numbers, the input as it is first. `hashes` are those of the codes."""
        stretched = b"".join(shake_256(hashed).digest(2 * FEATURES) for hashed in hashes)
        return np.frombuffer(stretched, "<i2").reshape(len(rows), 1, FEATURES)

    def hashes(self, key: bytes, rows: np.ndarray) -> list[bytes]:
        return [keyed.keyed_hash(key, code) for code in self.codes(rows)]

    def describe(self, key: bytes, rows: np.ndarray) -> tuple[list[bytes], np.ndarray]:
        hashes = self.hashes(key, rows)
        return hashes, self.sketches(rows, hashes)

    def confirms(self, row: np.ndarray, trigger: np.ndarray) -> bool:
        """The exact check behind a match of sketches."""
        return True

    def are_copies(self, row: np.ndarray, trigger: np.ndarray) -> bool:
        """Whether a gateway would give this row the trigger's mark, under some key."""
        hashes, sketches = self.describe(ANY_KEY, np.stack([row, trigger]))
        gaps = np.linalg.norm(sketches[0] - sketches[1, 0].astype(float), axis=1)
        return hashes[0] == hashes[1] or bool(gaps.min() <= RADIUS and self.confirms(row, trigger))


class Median(Mapping):
    """The paper's mapping: a hidden layer, binarised at its medians."""

    def __init__(self, hidden: Callable[[np.ndarray], np.ndarray], medians: np.ndarray) -> None:
        self._hidden, self._medians = hidden, medians

    def codes(self, rows: np.ndarray) -> list[bytes]:
        # One row at a time: a value at its median could fall either way with the batch size.
        return [np.packbits(self._hidden(row[None]) > self._medians).tobytes() for row in rows]


class NoisyRows(Mapping):
    """Sees through noise on each feature of a table."""

    def __init__(
        self,
        key: bytes,
        size: int,
        spec: MappingSpec,
        numbers: Callable[[np.ndarray], np.ndarray] = np.asarray,
    ) -> None:
        super().__init__()
        self._numbers = numbers
        self._noise, self._centre = np.array(spec.noise), np.array(spec.centre or 0.0)
        self._filters = keyed_filters(key, "rows", (size, FEATURES))
        self._unit = SIGMA / (STEPS / np.sqrt(3) * np.linalg.norm(self._filters, axis=0))

    def sketches(self, rows: np.ndarray, hashes: list[bytes]) -> np.ndarray:
        return packed(self._steps(rows) @ self._filters * self._unit)[:, None]

    def confirms(self, row: np.ndarray, trigger: np.ndarray) -> bool:
        return within_noise(self._steps(row[None]) - self._steps(trigger[None]))

    def _steps(self, rows: np.ndarray) -> np.ndarray:
        return in_steps(self._numbers(rows).reshape(len(rows), -1) - self._centre, self._noise)


def in_steps(values: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """Whole numbers, so that every later sum is exact, whatever the batch size and the CPU."""
    # fmax also turns a missing value into the lowest one.
    with np.errstate(over="ignore"):
        steps = np.multiply(values, STEPS / noise, dtype=np.float32)
    return np.rint(np.fmin(np.fmax(steps, -65536, out=steps), 65536, out=steps), out=steps)


def packed(features: np.ndarray) -> np.ndarray:
    return np.rint(features.clip(-32000, 32000)).astype(np.int16)


def within_noise(difference: np.ndarray) -> bool:
    """True also of two noisy copies of one input."""
    squares = np.square(difference)
    return bool(squares.mean() <= STEPS**2 and np.mean(squares > (2.25 * STEPS) ** 2) <= 0.005)


def keyed_filters(key: bytes, purpose: str, shape: tuple[int, int]) -> np.ndarray:
    stream = shake_256(keyed.derive(key, "mapping", purpose.encode())).digest(shape[0] * shape[1])
    return np.frombuffer(stream, np.uint8).reshape(shape) * 2.0 - 255
