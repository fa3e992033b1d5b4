"""A sample's true classes or values, as people save them: one a line, by pandas, or by NumPy."""

import csv
import io
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput, one_line
from dawn.inputs import cells
from dawn.service import files
from victim_api.intake import sheets
from victim_api.intake.sheets import Sheet

Given = str | Path | Sequence[Any] | np.ndarray
UNKNOWN = -1  # the class of a row that has none
_IN_MEMORY = "the truth"
_BOOLEANS = {"true": "1", "false": "0"}


def read(given: Given, count: int, width: int, labels: Collection[str]) -> Sheet:
    """`width` columns for `count` rows, without a frame's index. None of the `labels` is a header."""
    path = Path(given) if isinstance(given, str | Path) else None
    if path is None:
        names = list(map(str, given.columns)) if hasattr(given, "columns") else None
        sheet = _of_array(np.asarray(given, object), _IN_MEMORY, names)
    elif path.suffix.lower() == ".npy":
        try:
            sheet = _of_array(np.lib.format.open_memmap(path, mode="r"), path)
        except ValueError:
            raise InvalidInput(
                f"{path} is not an array of numbers or strings saved with numpy.save"
            ) from None
    elif path.suffix.lower() in sheets.TYPED:
        sheet = sheets.read(path, lambda _: True)
    else:
        sheet = _of_text(path, count, width, labels)
    if len(sheet.lines) != count:
        raise InvalidInput(f"the sample has {count:,} rows, but there are {len(sheet.lines):,} true labels")
    if len(sheet.columns) == width + 1 and len(set(map(str, sheet.columns[0]))) == count:
        sheet = sheet.only(range(1, width + 1))
    if len(sheet.columns) != width:
        wanted = "one class or value" if width == 1 else f"{width} values"
        raise InvalidInput(
            f"{sheet.path} must hold {wanted} for each row, and has {len(sheet.columns)} columns"
        )
    return sheet


def _of_array(values: np.ndarray, path: Path | str, names: list[str] | None = None) -> Sheet:
    if not values.ndim or not values.size:
        raise InvalidInput(f"{path} must hold one class or value for each row")
    return Sheet(path, names, values.reshape(len(values), -1).T.tolist(), list(range(1, len(values) + 1)))


def _of_text(path: Path, count: int, width: int, labels: Collection[str]) -> Sheet:
    """A blank line is a gap only if the rows would otherwise be too few."""
    text = files.read_text(path, limits.SAMPLE_BYTES)
    rows = [[line.strip()] if line.strip() else [] for line in io.StringIO(text, newline=None)]
    if (
        2 * sum(row[0] in labels for row in rows if row) <= sum(map(bool, rows)) or '"' in text
    ):  # labels may hold commas
        try:
            separator = sheets.layout(text[: limits.MIB], path.suffix.lower() == ".tsv")[0]
            split = list(
                csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
            )
        except csv.Error as error:
            raise InvalidInput(f"{path} is not CSV: {one_line(error)}") from None
        firsts = [row[0] for row in split if row]
        if width > 1 or 2 * len(set(firsts)) > len(firsts) or not any(row[1:] for row in split[1:]):
            rows = [row if "".join(row).strip() or row in ([""], [""] * width) else [] for row in split]
    numbered = [(line, row) for line, row in enumerate(rows, 1) if row]
    if not numbered:
        raise InvalidInput(f"{path} has no rows")
    first = [cell.strip() for cell in numbered[0][1]]
    is_word = bool(first[-1]) and first[-1] not in labels and not sheets.is_number(first[-1])
    # A frame without names gets the header 0, 1, and so on, which only the count of rows tells from values.
    is_counted = first[-width:] == list(map(str, range(width)))
    has_header = is_word if labels else len(numbered) == count + 1 and is_word
    has_header |= is_counted and len(numbered) == count + 1
    start = numbered[0][0] if has_header else 0
    numbered = numbered[has_header:]
    if len(numbered) < count <= len(rows) - start and not any(rows[start + count :]):
        numbered = [(line, row or [""] * len(first)) for line, row in enumerate(rows, 1)][
            start : start + count
        ]
    for line, row in numbered:
        if len(row) < len(first) or any(map(str.strip, row[len(first) :])):
            raise InvalidInput(
                f"{path}, line {line}: it has {len(row)} fields, where the first has {len(first)}"
            )
    kept = [at for at in range(len(first)) if at == 0 or first[at] or any(row[at] for _, row in numbered)]
    columns = [[row[at] for _, row in numbered] for at in kept]
    names = [first[at] for at in kept] if has_header else None
    return Sheet(path, names, columns, [line for line, _ in numbered])


def classes(sheet: Sheet, labels: list[str]) -> np.ndarray:
    """Without `labels` any classes will do, since they only show how well an embedding's neighbours agree."""
    names = [_name(cell) for cell in sheet.columns[0]]
    is_known = np.array([name in labels or name.casefold() not in sheets.MISSING for name in names])
    known, found = np.array(names, object)[is_known].tolist(), np.full(len(names), UNKNOWN)
    found[is_known] = (
        class_numbers(known, labels, str(sheet.path)) if labels else np.unique(known, return_inverse=True)[1]
    )
    return found


def values(sheet: Sheet, names: Sequence[str] | None) -> np.ndarray:
    """In the order of the model's outputs, if both have the same names. A gap is NaN."""
    order = list(range(len(sheet.columns)))
    if names and sheet.names and len(names) > 1 and sheet.names != list(map(str, order)):
        try:
            order = [sheet.names.index(name) for name in cells.matched(names, sheet.names)]
        except InvalidInput as error:
            raise InvalidInput(f"{sheet.path}: {error}") from None
    found = np.column_stack([sheet.numbers(at) for at in order])
    return np.where(np.isfinite(found), found, np.nan)


def _name(cell: Any) -> str:
    if sheets.is_gap(cell):
        return ""
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def class_numbers(given: list[str], labels: list[str], where: str) -> np.ndarray:
    """All by name, or else all by number. A boolean is 0 or 1."""
    by_name = {name: at for at, name in enumerate(labels)}
    if set(given) <= by_name.keys():
        return np.array([by_name[label] for label in given], np.intp)
    plain = {label: _as_number(label) for label in set(given)}
    by_plain_name = {_as_number(name): at for name, at in by_name.items()}
    for reading in (by_plain_name, {str(at): at for at in range(len(labels))}):
        if set(plain.values()) <= reading.keys():
            return np.array([reading[plain[label]] for label in given], np.intp)
    unknown = [label for label in dict.fromkeys(given) if plain[label] not in by_plain_name]
    odd = next((label for label in unknown if not plain[label].isdecimal()), None)
    odd = odd or max(unknown, key=lambda label: (len(plain[label]), plain[label]))
    raise InvalidInput(
        f"{where}: {one_line(ascii(odd), 60)} is not a class: give the model's labels, or "
        f"numbers from 0 to {len(labels) - 1}"
    )


def _as_number(label: str) -> str:
    with suppress(ValueError):  # numpy.savetxt writes 1 as 1.000000000000000000e+00
        return f"{float(label):.15g}"
    return _BOOLEANS.get(label.casefold(), label)
