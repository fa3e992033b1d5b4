"""Choose a mapping's settings for a model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dawn.errors import InvalidInput
from dawn.inference import images, onnx_file
from dawn.inference.model import Model, hidden_layer
from dawn.mapping import MappingName, MappingSpec
from dawn.service import files

_NOISE = 0.05  # of an image's range, or of a feature's standard deviation
_SAMPLE_ROWS = 5000


@dataclass(frozen=True)
class Choice:
    name: MappingName | None = None
    sample: Path | None = None  # typical inputs, as a .npy file
    noise: float | None = None


DEFAULT = Choice()


def mapping_for(model: Model, file: bytes, choice: Choice) -> MappingSpec:
    """By default the robust mapping; for a table without a sample, which has no scale, the identity."""
    spec, is_image = model.input, images.layout_of(model.input.shape) is not None
    sample = spec.rows(files.read_array(choice.sample)[:_SAMPLE_ROWS]) if choice.sample else None
    if choice.noise is not None and not 0 < choice.noise < float("inf"):
        raise InvalidInput("--noise must be a positive number")
    name = choice.name or ("robust" if is_image or choice.noise or sample is not None else "identity")
    if name == "identity":
        return MappingSpec(name=name)
    if name == "robust" and choice.noise and (is_image or sample is None):
        return MappingSpec(name=name, noise=[choice.noise])
    if name == "robust" and is_image:
        if spec.scale:
            span = 1 / images.SCALES[spec.scale][1].mean()
        elif sample is not None:
            span = float(np.nanmax(sample)) - float(np.nanmin(sample))
        else:
            span = 2 if spec.datatype.startswith("float") else 255
        return MappingSpec(name=name, noise=[_NOISE * (span or 2)])
    if sample is None:
        raise InvalidInput(f"the {name} mapping needs typical inputs of this model: give --sample FILE.npy")
    if name == "median":
        layer = onnx_file.last_hidden_layer(file)
        medians = np.median(hidden_layer(file, layer, model.output, spec.shape)(sample), axis=0)
        return MappingSpec(name=name, layer=layer, centre=medians.tolist())
    values = np.ma.masked_invalid(sample.reshape(len(sample), -1).astype(float))
    spread = values.std(axis=0).filled(0)
    noise = [choice.noise] if choice.noise else (_NOISE * np.where(spread > 0, spread, 1)).tolist()
    return MappingSpec(name=name, noise=noise, centre=np.ma.median(values, axis=0).filled(0).tolist())
