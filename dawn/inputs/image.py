"""An image, in grey or colour, with its channels first or last."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dawn import limits
from dawn.bundles import Arrays
from dawn.errors import TooLarge
from dawn.graphs import Graph
from dawn.inputs import pixels
from dawn.inputs.image_mapping import NoisyImages
from dawn.inputs.kind import TOLERATED_NOISE, InputKind, Part, Preparation, check_row_count
from dawn.inputs.mapping import Mapping, MappingSpec, NoisyRows
from dawn.inputs.spec import InputSpec

_GREY_LEVELS = 1.5
_POOLED = 16
_SMALL_SIDE = 32  # up to which each pixel is a part of its own


class Image(InputKind):
    tint_share = 0.15

    @staticmethod
    def fits(spec: InputSpec) -> bool:
        return pixels.layout_of(spec.shape) is not None

    def from_files(self, files: list[bytes]) -> np.ndarray:
        """A few small files can stand for much data, so the batch is bounded too."""
        check_row_count(len(files))
        if len(files) * self.size * 4 > limits.REQUEST_BYTES:
            raise TooLarge(f"the decoded images may fill at most {limits.REQUEST_BYTES // limits.MIB} MiB")
        if len(files) > 1 and sum(map(pixels.count, files)) > limits.REQUEST_PIXELS:
            raise TooLarge(f"a request's images may have at most {limits.REQUEST_PIXELS} pixels in all")
        values = np.stack([pixels.decode(file, self.spec) for file in files])
        return self.rows(values if self.spec.datatype.startswith("float") else np.rint(values))

    def calibrate(self, sample: np.ndarray | None, noise: float | None) -> MappingSpec:
        if self.spec.scale:
            span = 1 / pixels.SCALES[self.spec.scale][1].mean()
        elif sample is not None:
            span = float(np.nanmax(sample)) - float(np.nanmin(sample))
        else:
            span = 2 if self.spec.datatype.startswith("float") else 255
        return MappingSpec(name="robust", noise=[noise or TOLERATED_NOISE * (span or 2)])

    def robust_mapping(self, key: bytes, spec: MappingSpec) -> Mapping:
        return (
            NoisyRows(key, self.size, spec)
            if spec.centre
            else NoisyImages(key, self.spec.shape, spec.noise[0])
        )

    def fit_features(self, sample: np.ndarray, random: np.random.Generator) -> Arrays:
        """The range of a pixel. A few damaged images in the sample do not widen it."""
        darkest, brightest = _extremes(sample)
        return {"range": np.array([np.quantile(darkest, 0.01), np.quantile(brightest, 0.99)], np.float32)}

    def completed(self, settings: Arrays, probes: np.ndarray) -> Arrays:
        """A design without a range gets its probes', with a margin so that no ordinary answer changes."""
        if "range" in settings:
            return settings
        darkest, brightest = _extremes(probes)
        low, high = float(darkest.min()), float(brightest.max())
        return settings | {"range": np.array([low - (high - low) / 4, high + (high - low) / 4], np.float32)}

    def parts(self, sample: np.ndarray, settings: Arrays) -> Iterator[Part]:
        """Each patch, channel, line and column of pixels."""
        low, high = settings["range"]

        def inverted(number: int, rows: np.ndarray) -> list[np.ndarray]:
            opposite = np.where(rows > (low + high) / 2, low, high).astype(rows.dtype)
            return [np.where(self._covered([number]), opposite, rows)]

        return (Part(at, partial(inverted, at)) for at in range(self._numbering()[-1].max() + 1))

    def blinded(self, settings: Arrays, numbers: Collection[int]) -> Arrays:
        return settings | {"unread": self._covered(numbers) | settings.get("unread", False)}

    def _numbering(self) -> list[np.ndarray]:
        """For each sort of part, the number of the one that holds each value, with the channels last."""
        _, height, width, channels = pixels.channels_last(self.empty()).shape
        lines, columns = np.arange(height)[:, None, None], np.arange(width)[:, None]
        down, across = (
            own // (1 if len(own) <= _SMALL_SIDE else math.ceil(len(own) / _POOLED))
            for own in (lines, columns)
        )
        numbering = [down * (across.max() + 1) + across]
        for own in (np.arange(channels), lines, columns):
            numbering.append(own + numbering[-1].max() + 1)
        return numbering

    def _covered(self, numbers: Collection[int]) -> np.ndarray:
        """Which values of an input lie in these parts."""
        covered = np.zeros((1, *self.spec.shape), bool)
        for own in self._numbering():
            pixels.channels_last(covered)[0] |= np.isin(own, list(numbers))
        return covered[0]

    def features(self, graph: Graph, inputs: Sequence[str], settings: Arrays) -> str:
        """Pixels, held within their range and then pooled to about 16 by 16. A NaN counts as the darkest."""
        _, height, width, channels = pixels.channels_last(self.empty()).shape
        low, high = map(float, settings["range"])
        ceiling = np.where(settings.get("unread", False), low, high).astype(np.float32)
        planes = graph("Reshape", graph.floats(inputs[0]), np.array([-1, *self.spec.shape], np.int64))
        planes = graph("Where", graph("Greater", planes, low), graph("Min", planes, ceiling), low)
        if pixels.layout_of(self.spec.shape) == "channels-last":
            planes = graph("Transpose", planes, perm=[0, 3, 1, 2])
        planes = graph("Reshape", planes, np.array([-1, channels, height, width], np.int64))
        cell = [math.ceil(side / _POOLED) for side in (height, width)]
        return graph("Flatten", graph("AveragePool", planes, kernel_shape=cell, strides=cell))

    def flat(self, rows: np.ndarray, settings: Arrays) -> np.ndarray:
        """Pixels within their range, pooled to at most 32 by 32, with the channels last."""
        height, width, channels, (tall, wide) = self._small_shape()
        images = pixels.channels_last(rows)[:, : height * tall, : width * wide]
        held = (np.nan_to_num(image.astype(np.float32)).clip(*settings["range"]) for image in images)
        cells = (image.reshape(height, tall, width, wide, channels) for image in held)
        return np.array([own.mean(axis=(1, 3)).ravel() for own in cells])

    def windows(self) -> np.ndarray | None:
        """Patches of 5 by 5 pixels at every second pixel, in blocks of 2 by 2."""
        height, width, channels, _ = self._small_shape()
        if min(height, width) < _POOLED:
            return None
        places = np.arange(height * width * channels).reshape(height, width, channels)
        patches = sliding_window_view(places, (5, 5, channels))[::2, ::2, 0]
        blocks = sliding_window_view(patches, (2, 2), (0, 1))[::2, ::2]
        return np.moveaxis(blocks, (-2, -1), (2, 3)).reshape(-1, 4, 25 * channels)

    def _small_shape(self) -> tuple[int, int, int, list[int]]:
        """Of an image in `flat`: its height, width and channels, and the sides of a pooled cell."""
        _, height, width, channels = pixels.channels_last(self.empty()).shape
        cell = [math.ceil(side / _SMALL_SIDE) for side in (height, width)]
        return height // cell[0], width // cell[1], channels, cell

    def perturbed(
        self, row: np.ndarray, random: np.random.Generator, noise: Sequence[float] = ()
    ) -> np.ndarray:
        shares, finite = random.uniform(-1, 1, row.shape), np.isfinite(row)
        low, high = (float(row[finite].min()), float(row[finite].max())) if finite.any() else (0.0, 0.0)
        moved = np.clip(row + shares * (high / 255 - low / 255) * _GREY_LEVELS, low, high)
        return _like(row, np.where(finite, moved, row))

    def blend(self, first: np.ndarray, second: np.ndarray, random: np.random.Generator) -> np.ndarray:
        share = random.uniform(0.35, 0.65)
        with np.errstate(all="ignore"):
            return _like(first, share * first + (1 - share) * np.roll(second, 1, axis=(0, 1)))

    def prepared(self, rows: np.ndarray, wanted: Preparation) -> np.ndarray:
        """Tensors, or whole pixels that are ready to be saved as files."""
        own = self.spec.scale
        if wanted.as_files:
            return pixels.framed(np.rint(pixels.to_pixels(rows, own)).astype(np.uint8), self.spec.resize)
        if wanted.scale or wanted.size:
            values = pixels.to_pixels(rows, own)
            values = pixels.resize(values, wanted.size) if wanted.size else values
            rows = pixels.from_pixels(values, wanted.scale or own, pixels.layout_of(self.spec.shape))
            rows = rows.astype(np.float32)
        if wanted.layout == "flat":
            rows = rows.reshape(len(rows), -1)
        elif wanted.layout != "same":
            rows = pixels.channels_last(rows)
            rows = rows.transpose(0, 3, 1, 2) if wanted.layout == "channels-first" else rows
        return np.ascontiguousarray(rows)

    def relayed(self, row: np.ndarray, wanted: Preparation) -> np.ndarray:
        if not (wanted.as_files or wanted.scale):
            return row
        whole = np.rint(pixels.to_pixels(row[None], self.spec.scale))
        return _like(row, pixels.from_pixels(whole, self.spec.scale, pixels.layout_of(self.spec.shape))[0])

    def received(self, prepared: np.ndarray, wanted: Preparation) -> np.ndarray:
        return self.from_files(list(map(pixels.encode, prepared))) if wanted.as_files else self.rows(prepared)


def _extremes(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value of each image, with 0 in place of one that is not finite."""
    flat = images.reshape(len(images), -1)
    least, greatest = np.nan_to_num(np.array([flat.min(axis=1), flat.max(axis=1)], float), posinf=0, neginf=0)
    return least, greatest


def _like(model: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (values if model.dtype.kind == "f" else np.rint(values)).astype(model.dtype)
