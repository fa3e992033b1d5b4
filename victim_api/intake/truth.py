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
_INDEXES = {"", "id", "index", "row", "unnamed__0"}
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
        raise InvalidInput(
            f"the sample has {count:,} rows, but there are {len(sheet.lines):,} true labels in {sheet.path}, "
            "which may hold one header and nothing else beside them"
        )
    if len(sheet.columns) > width:
        sheet = sheet.only(at for at in range(len(sheet.columns)) if not _is_index(sheet, at))
    if len(sheet.columns) > width:  # such as remarks
        sheet = sheet.only(at for at, column in enumerate(sheet.columns) if _holds_truth(column, labels))
    if len(sheet.columns) != width:
        wanted = "one column of classes or values" if width == 1 else f"{width} columns of values"
        raise InvalidInput(f"{sheet.path} must have {wanted}, and has {len(sheet.columns)}")
    return sheet


def _is_index(sheet: Sheet, at: int) -> bool:
    column = [str(cell).strip() for cell in sheet.columns[at]]
    if sheet.names:
        return cells.loosely(sheet.names[at]) in _INDEXES
    return at == 0 and len(set(column)) == len(column) and not any("." in cell for cell in column)


def _holds_truth(column: list[Any], labels: Collection[str]) -> bool:
    given = [name for name in map(_name, column) if name]
    return 2 * sum(name in labels or sheets.is_number(name) for name in given) > len(given)


def _of_array(values: np.ndarray, path: Path | str, names: list[str] | None = None) -> Sheet:
    if not values.ndim or not values.size:
        raise InvalidInput(f"{path} must hold one class or value for each row")
    return Sheet(path, names, values.reshape(len(values), -1).T.tolist(), list(range(1, len(values) + 1)))


def _of_text(path: Path, count: int, width: int, labels: Collection[str]) -> Sheet:
    """A blank line is a gap only if the rows would otherwise be too few."""
    rows = list(enumerate(_rows(path, width, labels), 1))
    if not (filled := [(line, row) for line, row in rows if row]):
        raise InvalidInput(f"{path} has no rows")
    start, first = filled[0]
    has_word = any(cell not in labels and not sheets.is_number(cell) for cell in first)
    # A frame without names gets the header 0, 1, and so on, which only the count of rows tells from values.
    is_counted = first[-width:] == list(map(str, range(width)))
    is_numeric = all(sheets.is_number(row[-1]) for _, row in filled[1:])
    has_header = (
        (has_word or is_counted)
        if len(filled) > count
        else has_word and bool(labels or is_numeric) and len(rows) >= start + count
    )
    start, filled = (start, filled[1:]) if has_header else (0, filled)
    if len(filled) < count <= len(rows) - start and not any(row for _, row in rows[start + count :]):
        filled = rows[start : start + count]
    else:
        filled = [(line, row) for line, row in filled if any(row) or len(filled) <= count]
    for line, row in filled:
        if any(row[len(first) :]):
            raise InvalidInput(
                f"{path}, line {line}: it has {len(row)} fields, where the first has {len(first)}"
            )
    columns = [[row[at] if at < len(row) else "" for _, row in filled] for at in range(len(first))]
    sheet = Sheet(path, first if has_header else None, columns, [line for line, _ in filled])
    return sheet.only(at for at, column in enumerate(columns) if at < width or first[at] or any(column))


def _rows(path: Path, width: int, labels: Collection[str]) -> list[list[str]]:
    """Empty for a blank line. A line that is not split by its commas is a class, or a decimal."""
    text = files.read_text(path, limits.SAMPLE_BYTES)
    lines = [[line.strip()] if line.strip() else [] for line in io.StringIO(text, newline=None)]
    if '"' not in text and 2 * sum(row[0] in labels for row in lines if row) > sum(map(bool, lines)):
        return lines
    try:
        separator = sheets.layout(text[: limits.MIB], path.suffix.lower() == ".tsv")[0]
        split = list(csv.reader(io.StringIO(text, newline=None), delimiter=separator))
    except csv.Error as error:
        raise InvalidInput(f"{path} is not CSV: {one_line(error)}") from None
    rows = [
        [cell.strip() for cell in row] if row[1:] or row == [""] or "".join(row).strip() else []
        for row in split
    ]
    first = next(filter(None, rows), [])
    return lines if width == len(first) == 1 and any(any(row[1:]) for row in rows) else rows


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
