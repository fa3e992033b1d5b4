"""Mappings: which inputs count as the same one (DAWN, section 4.1.3).

A mapping gives each input a sketch of FEATURES small whole numbers, and one more for each shift and
flip that it sees through. Inputs whose sketches lie within RADIUS are copies of each other. The unit
is a quarter of what the tolerated noise does to one feature, so `dawn.nearby` needs no scale.
"""

from collections.abc import Callable
from hashlib import shake_256
from typing import Literal

import numpy as np

from dawn import marking
from dawn.errors import InvalidInput
from dawn.inference import images
from dawn.messages import Message

FEATURES = 35
SIGMA = 4  # the deviation of one feature under the tolerated noise
RADIUS = 11 * SIGMA
SHIFT = 2

MappingName = Literal["robust", "identity", "median"]


class MappingSpec(Message):
    """A mapping's settings. Each list has one value, or one for each feature."""

    name: MappingName
    noise: list[float] = []  # robust: the half-width of the uniform noise to see through
    centre: list[float] = []  # robust on tables: typical values; median: the medians
    layer: str | None = None  # median: the hidden tensor


class Mapping:
    """The identity: only equal inputs are copies."""

    def codes(self, rows: np.ndarray) -> list[bytes]:
        """M(x), whose keyed hash selects the input."""
        return [row.tobytes() for row in rows]

    def sketches(self, rows: np.ndarray, hashes: list[bytes]) -> np.ndarray:
        """(n, views, FEATURES) numbers, the input as it is first. `hashes` are those of the codes."""
        stretched = b"".join(shake_256(hashed).digest(2 * FEATURES) for hashed in hashes)
        return np.frombuffer(stretched, "<i2").reshape(len(rows), 1, FEATURES)

    def hashes(self, key: bytes, rows: np.ndarray) -> list[bytes]:
        return [marking.keyed_hash(key, code) for code in self.codes(rows)]

    def describe(self, key: bytes, rows: np.ndarray) -> tuple[list[bytes], np.ndarray]:
        hashes = self.hashes(key, rows)
        return hashes, self.sketches(rows, hashes)

    def confirms(self, row: np.ndarray, trigger: np.ndarray) -> bool:
        """The exact check behind a match of sketches."""
        return True


class Median(Mapping):
    """The paper's mapping: a hidden layer, binarised at its medians."""

    def __init__(self, hidden: Callable[[np.ndarray], np.ndarray], medians: np.ndarray) -> None:
        self._hidden, self._medians = hidden, medians

    def codes(self, rows: np.ndarray) -> list[bytes]:
        # One row at a time: a value at its median could fall either way with the batch size.
        return [np.packbits(self._hidden(row[None]) > self._medians).tobytes() for row in rows]


class NoisyRows(Mapping):
    """Sees through noise on each feature of a table."""

    def __init__(self, key: bytes, size: int, noise: np.ndarray, centre: np.ndarray | float = 0.0) -> None:
        self._noise, self._centre = noise, centre
        self._filters = _keyed(key, "rows", (size, FEATURES))
        self._unit = SIGMA / (_STEPS / np.sqrt(3) * np.linalg.norm(self._filters, axis=0))

    def sketches(self, rows: np.ndarray, hashes: list[bytes]) -> np.ndarray:
        return _pack(self._steps(rows) @ self._filters * self._unit)[:, None]

    def confirms(self, row: np.ndarray, trigger: np.ndarray) -> bool:
        return _within_noise(self._steps(row[None]) - self._steps(trigger[None]))

    def _steps(self, rows: np.ndarray) -> np.ndarray:
        return _steps(rows.reshape(len(rows), -1) - self._centre, self._noise)


class NoisyImages(Mapping):
    """Sees through noise, shifts of up to SHIFT pixels and left-right flips.

    Features are products of a row filter and a column filter over the image less its border: four
    low frequencies, which noise hardly moves, and two keyed patterns, so that nobody without the
    key can make different images with one sketch. Two small matrix products give all 50 views.
    """

    def __init__(self, key: bytes, shape: tuple[int, ...], noise: float) -> None:
        _, height, width, channels = images.channels_last(np.empty((0, *shape))).shape
        self._noise = noise
        # Unequal weights, so that a change of colour alone shows too.
        self._colours = [3.0, 4.0, 2.0][:channels]
        down, across = _filters(key, "down", height), _filters(key, "across", width)
        self._down = _placed(down, height)
        placed = _placed(across, width)
        self._across = np.ascontiguousarray(np.vstack([placed, placed[:, ::-1]]).T)
        norms = np.outer(np.linalg.norm(down, axis=1), np.linalg.norm(across, axis=1)).ravel()[_ORDER]
        # A large image's low frequencies barely feel noise; tolerate what a 32-pixel one would.
        slack = np.where(np.arange(FEATURES) < 15, max(1.0, np.sqrt(height * width) / 32), 1.0)
        self._unit = SIGMA / (_STEPS / np.sqrt(3) * np.linalg.norm(self._colours) * norms * slack)
        # Where each view's features lie in the flattened product.
        grid = np.arange(len(self._down) * self._across.shape[1]).reshape(len(_OFFSETS), 6, -1, 6)
        self._views = grid.transpose(0, 2, 1, 3).reshape(-1, 36)[:, _ORDER]

    def sketches(self, rows: np.ndarray, hashes: list[bytes]) -> np.ndarray:
        planes = np.moveaxis(_steps(images.channels_last(rows), self._noise), -1, 0)
        grey = sum(map(np.multiply, planes[1:], self._colours[1:]), planes[0] * self._colours[0])
        products = (self._down @ grey @ self._across).reshape(len(rows), -1)
        return _pack(products.take(self._views, axis=1) * self._unit)

    def confirms(self, row: np.ndarray, trigger: np.ndarray) -> bool:
        seen, stored = _steps(images.channels_last(np.stack([row, trigger])), self._noise)
        inner = stored[SHIFT:-SHIFT, SHIFT:-SHIFT]
        height, width, _ = inner.shape
        return any(
            _within_noise(view[top : top + height, left : left + width] - inner)
            for view in (seen, seen[:, ::-1])
            for top in _OFFSETS
            for left in _OFFSETS
        )


def build(
    key: bytes, shape: tuple[int, ...], spec: MappingSpec, hidden: Callable[[np.ndarray], np.ndarray] | None
) -> Mapping:
    """`hidden` computes the layer that a median mapping names."""
    if spec.name == "identity":
        return Mapping()
    if spec.name == "median":
        assert hidden is not None
        return Median(hidden, np.array(spec.centre, np.float32))
    size = int(np.prod(shape))
    if len(spec.noise) not in (1, size) or len(spec.centre) not in (0, size) or min(spec.noise) <= 0:
        raise InvalidInput("the robust mapping needs a positive noise, for all features or for each")
    if images.layout_of(shape) and not spec.centre:
        return NoisyImages(key, shape, spec.noise[0])
    return NoisyRows(key, size, np.array(spec.noise), np.array(spec.centre or 0.0))


_STEPS = 16  # inputs are rounded to this fraction of the noise
_OFFSETS = sorted(range(2 * SHIFT + 1), key=lambda offset: abs(offset - SHIFT))
# The 36 products, low frequencies first, without the mean: clipped noise moves that.
_ORDER = sorted(range(1, 36), key=lambda index: (max(divmod(index, 6)) > 3, sum(divmod(index, 6))))


def _steps(values: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """Whole numbers, so that every later sum is exact, whatever the batch size and the CPU."""
    # fmax also turns a missing value into the lowest one.
    with np.errstate(over="ignore"):
        steps = np.multiply(values, _STEPS / noise, dtype=np.float32)
    return np.rint(np.fmin(np.fmax(steps, -65536, out=steps), 65536, out=steps), out=steps)


def _pack(features: np.ndarray) -> np.ndarray:
    return np.rint(features.clip(-32000, 32000)).astype(np.int16)


def _within_noise(difference: np.ndarray) -> bool:
    """True also of two noisy copies of one input."""
    squares = np.square(difference)
    return bool(squares.mean() <= _STEPS**2 and np.mean(squares > (2.25 * _STEPS) ** 2) <= 0.005)


def _keyed(key: bytes, purpose: str, shape: tuple[int, int]) -> np.ndarray:
    stream = shake_256(marking.derive(key, "mapping", purpose.encode())).digest(shape[0] * shape[1])
    return np.frombuffer(stream, np.uint8).reshape(shape) * 2.0 - 255


def _filters(key: bytes, purpose: str, side: int) -> np.ndarray:
    inner = side - 2 * SHIFT
    waves = 127 * np.cos(np.pi * np.outer(np.arange(4), np.arange(inner) + 0.5) / inner)
    patterns = _keyed(key, purpose, (2, inner))
    # The first rounding keeps a value such as 63.5 from falling either way with the maths library.
    return np.rint(np.vstack([waves, patterns - patterns.mean(axis=1, keepdims=True)]).round(6))


def _placed(filters: np.ndarray, side: int) -> np.ndarray:
    return np.vstack([np.pad(filters, [(0, 0), (offset, 2 * SHIFT - offset)]) for offset in _OFFSETS])
