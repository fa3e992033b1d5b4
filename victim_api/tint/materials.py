"""Read what an owner gives to `dawn protect`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, TooLarge, one_line
from dawn.inference import onnx_file, onnx_tables
from dawn.service import files
from victim_api.intake import samples
from victim_api.intake.models import Prepared
from victim_api.tint.protection import Material


def read(
    prepared: Prepared, sample: Path, truth: Path | None, truth_column: str | None, probes: Path | None
) -> Material:
    if truth and truth_column:
        raise InvalidInput("give --truth or --truth-column, and not both")
    kind, categories = prepared.model.input_kind, onnx_tables.every_category(prepared.file)
    found = samples.read(sample, kind, categories, truth_column)
    given = read_truth(truth) if truth else found.truth
    if given is None:
        classes = None
    elif prepared.labels:
        classes = class_numbers(given, prepared.labels, str(truth or sample))
    else:  # any classes show how well an embedding's neighbours agree
        classes = np.unique(given, return_inverse=True)[1]
    shown = samples.read(probes, kind, categories).rows if probes else None
    return Material(found.rows, classes, shown, onnx_file.zip_maps(prepared.path))


def thresholds(texts: Sequence[str], labels: list[str]) -> list[tuple[int, float]]:
    """From CLASS=PROBABILITY. With two classes a probability alone is the second's."""
    if len(texts) > limits.THRESHOLDS:
        raise TooLarge(f"a tint keeps at most {limits.THRESHOLDS} thresholds")
    found = []
    for text in texts:
        name, _, number = text.rpartition("=")
        try:
            chance = float(number)
        except ValueError:
            chance = 0
        if not 0 < chance < 1 or not (name or len(labels) == 2):
            raise InvalidInput(
                "--keep-threshold takes a class and a probability between 0 and 1, such as fraud=0.2"
            )
        found.append((int(class_numbers([name.strip() or labels[1]], labels, "--keep-threshold")[0]), chance))
    return found


def read_truth(path: Path) -> list[str]:
    if path.suffix.lower() != ".npy":
        return [
            line.strip() for line in files.read_text(path, limits.SAMPLE_BYTES).splitlines() if line.strip()
        ]
    try:
        values = np.lib.format.open_memmap(path, mode="r")
    except ValueError:
        raise InvalidInput(f"{path} is not an array of numbers or strings saved with numpy.save") from None
    if values.size != len(values.reshape(-1, *values.shape[1:])):
        raise InvalidInput(f"{path} must hold one class for each row")
    return [f"{each:g}" if values.dtype.kind in "biuf" else str(each) for each in values.ravel().tolist()]


def class_numbers(given: list[str], labels: list[str], where: str) -> np.ndarray:
    """All by name, or else all by number."""
    by_name = {name: at for at, name in enumerate(labels)}
    if not set(given) <= by_name.keys():
        with suppress(ValueError):  # numpy.savetxt writes 1 as 1.000000000000000000e+00
            given = [f"{float(each):g}" for each in given]
    for reading in (by_name, {str(at): at for at in range(len(labels))}):
        if set(given) <= reading.keys():
            return np.array([reading[each] for each in given], np.intp)
    odd = next((each for each in given if each not in by_name and not each.isdecimal()), None) or max(
        given, key=lambda each: (len(each), each)
    )
    raise InvalidInput(
        f"{where}: {one_line(ascii(odd), 60)} is not a class: give the model's labels, or "
        f"numbers from 0 to {len(labels) - 1}"
    )
