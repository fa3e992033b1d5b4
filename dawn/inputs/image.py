"""An image, in grey or colour, with its channels first or last."""

import math
from collections.abc import Sequence

import numpy as np

from dawn import limits
from dawn.bundles import Arrays
from dawn.errors import TooLarge
from dawn.graphs import Graph
from dawn.inputs import pixels
from dawn.inputs.image_mapping import NoisyImages
from dawn.inputs.kind import TOLERATED_NOISE, InputKind, Preparation, check_row_count
from dawn.inputs.mapping import Mapping, MappingSpec, NoisyRows
from dawn.inputs.spec import InputSpec

_GREY_LEVELS = 1.5
_POOLED = 16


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
        return {}

    def features(self, graph: Graph, inputs: Sequence[str], settings: Arrays) -> str:
        """Pixels, pooled to about 16 by 16."""
        _, height, width, channels = pixels.channels_last(self.empty()).shape
        planes = graph("Reshape", graph.floats(inputs[0]), np.array([-1, *self.spec.shape], np.int64))
        if pixels.layout_of(self.spec.shape) == "channels-last":
            planes = graph("Transpose", planes, perm=[0, 3, 1, 2])
        planes = graph("Reshape", planes, np.array([-1, channels, height, width], np.int64))
        cell = [math.ceil(side / _POOLED) for side in (height, width)]
        return graph("Flatten", graph("AveragePool", planes, kernel_shape=cell, strides=cell))

    def perturbed(self, row: np.ndarray, random: np.random.Generator) -> np.ndarray:
        noise, finite = random.uniform(-1, 1, row.shape), np.isfinite(row)
        low, high = (float(row[finite].min()), float(row[finite].max())) if finite.any() else (0.0, 0.0)
        moved = np.clip(row + noise * (high / 255 - low / 255) * _GREY_LEVELS, low, high)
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

    def received(self, prepared: np.ndarray, wanted: Preparation) -> np.ndarray:
        return self.from_files(list(map(pixels.encode, prepared))) if wanted.as_files else self.rows(prepared)


def _like(model: np.ndarray, values: np.ndarray) -> np.ndarray:
    return (values if model.dtype.kind == "f" else np.rint(values)).astype(model.dtype)
