"""Choose a mapping's settings for a model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput
from dawn.inference import onnx_file, onnx_tables
from dawn.inference.model import Model, hidden_layer
from dawn.inputs.mapping import MappingName, MappingSpec
from victim_api.intake import samples
from victim_api.intake.samples import Rows

_SAMPLE_ROWS = 5000
_SAMPLE_BYTES = 128 * limits.MIB


@dataclass(frozen=True, eq=False)
class Choice:
    name: MappingName | None = None
    sample: Path | Rows | None = None  # typical inputs
    noise: float | None = None

    @property
    def is_default(self) -> bool:
        return self.name is None and self.sample is None and self.noise is None


DEFAULT = Choice()


def sample_of(model: Model, file: bytes, choice: Choice) -> np.ndarray | None:
    if choice.sample is None:
        return None
    kind, given = model.input_kind, choice.sample
    rows = (
        samples.read(given, kind, onnx_tables.every_category(file)).rows if isinstance(given, Path) else given
    )
    return kind.rows(rows[: min(_SAMPLE_ROWS, max(100, _SAMPLE_BYTES // kind.row_bytes))])


def mapping_for(model: Model, file: bytes, choice: Choice, sample: np.ndarray | None = None) -> MappingSpec:
    """By default the robust mapping; for a table without a sample, which has no scale, the identity."""
    kind = model.input_kind
    sample = sample_of(model, file, choice) if sample is None else sample
    if choice.noise is not None and not 0 < choice.noise < float("inf"):
        raise InvalidInput("--noise must be a positive number")
    if choice.name in (None, "robust") and (robust := kind.calibrate(sample, choice.noise)):
        return robust
    if choice.name in (None, "identity"):
        return MappingSpec(name="identity")
    if sample is None:
        raise InvalidInput(
            f"the {choice.name} mapping needs typical inputs of this model: give --sample FILE"
        )
    layer = onnx_file.last_hidden_layer(file)
    medians = np.median(hidden_layer(file, layer, model.output, model.input)(sample), axis=0)
    return MappingSpec(name="median", layer=layer, centre=medians.tolist())
