"""The inputs that an owner gives to `dawn protect`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, one_line
from dawn.inference import onnx_file, onnx_tables
from dawn.inputs.kind import InputKind
from dawn.service import files
from victim_api.intake import samples
from victim_api.intake.models import Prepared
from victim_api.intake.samples import Rows, Source

LEAST_ROWS = 2000
LEAST_PROBES = 250
_HELD_OUT = 0.2
_ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class TrainingSample:
    """Typical inputs, their true classes if those are known, and any inputs that a suspect may see."""

    sample: Rows
    truth: np.ndarray | None = None
    probes: Rows | None = None
    zip_maps: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (count := len(self.sample)) < LEAST_ROWS:
            raise InvalidInput(f"the sample has {count:,} rows, and a tint needs {LEAST_ROWS:,}")
        if self.probes is not None and len(self.probes) < LEAST_PROBES:
            raise InvalidInput(f"there are {len(self.probes):,} probes, and a hearing needs {LEAST_PROBES}")
        if self.truth is not None and len(self.truth) != count:
            raise InvalidInput(
                f"the sample has {count:,} rows, but there are {len(self.truth):,} true labels"
            )

    def split(self, kind: InputKind) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are held out, and those that are fitted on. A second run holds out the same."""
        most = min(limits.SAMPLE_ROWS, max(LEAST_ROWS, limits.SAMPLE_BYTES // kind.row_bytes))
        used = np.random.default_rng(0).permutation(len(self.sample))[:most]
        return used[: int(_HELD_OUT * len(used))], used[int(_HELD_OUT * len(used)) :]


def are_among(rows: np.ndarray, others: Rows, kind: InputKind) -> np.ndarray:
    """For each of `rows`, whether it is one of the others."""
    absent = set(map(kind.to_bytes, rows))
    for start in range(0, len(others), _ROWS_AT_ONCE):
        absent -= set(map(kind.to_bytes, kind.rows(others[start : start + _ROWS_AT_ONCE])))
    return np.array([kind.to_bytes(row) not in absent for row in rows], bool)


def read(
    prepared: Prepared,
    sample: Source,
    truth: str | Path | Sequence[Any] | np.ndarray | None,
    truth_column: str | None,
    probes: Source | None,
) -> TrainingSample:
    if truth is not None and truth_column:
        raise InvalidInput("give --truth or --truth-column, and not both")
    kind, categories = prepared.model.input_kind, onnx_tables.every_category(prepared.file)
    found = samples.read(sample, kind, categories, truth_column)
    given, where = found.truth, sample if isinstance(sample, str | Path) else "the truth"
    if isinstance(truth, str | Path):
        given, where = read_truth(Path(truth)), truth
    elif truth is not None:
        given, where = _as_names(np.asarray(truth), "the truth"), "the truth"
    if given is None:
        classes = None
    elif prepared.labels:
        classes = class_numbers(given, prepared.labels, str(where))
    else:  # any classes show how well an embedding's neighbours agree
        classes = np.unique(given, return_inverse=True)[1]
    shown = None if probes is None else samples.read(probes, kind, categories).rows
    return TrainingSample(found.rows, classes, shown, onnx_file.zip_maps(prepared.path))


def read_truth(path: Path) -> list[str]:
    if path.suffix.lower() != ".npy":
        return [
            line.strip() for line in files.read_text(path, limits.SAMPLE_BYTES).splitlines() if line.strip()
        ]
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except ValueError:
        raise InvalidInput(f"{path} is not an array of numbers or strings saved with numpy.save") from None
    return _as_names(values, path)


def _as_names(values: np.ndarray, path: Path | str) -> list[str]:
    if not values.ndim or values.size != len(values.reshape(-1, *values.shape[1:])):
        raise InvalidInput(f"{path} must hold one class for each row")
    return [f"{value:g}" if values.dtype.kind in "biuf" else str(value) for value in values.ravel().tolist()]


def class_numbers(given: list[str], labels: list[str], where: str) -> np.ndarray:
    """All by name, or else all by number."""
    by_name = {name: at for at, name in enumerate(labels)}
    if not set(given) <= by_name.keys():
        with suppress(ValueError):  # numpy.savetxt writes 1 as 1.000000000000000000e+00
            given = [f"{float(label):g}" for label in given]
    for reading in (by_name, {str(at): at for at in range(len(labels))}):
        if set(given) <= reading.keys():
            return np.array([reading[label] for label in given], np.intp)
    odd = next((label for label in given if label not in by_name and not label.isdecimal()), None) or max(
        given, key=lambda label: (len(label), label)
    )
    raise InvalidInput(
        f"{where}: {one_line(ascii(odd), 60)} is not a class: give the model's labels, or "
        f"numbers from 0 to {len(labels) - 1}"
    )
