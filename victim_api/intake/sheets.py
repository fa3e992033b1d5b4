"""Tables in files: CSV as spreadsheets save it, Parquet, and JSON Lines."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from dawn import limits
from dawn.errors import InvalidInput, one_line
from dawn.service import files

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "<na>"}
TYPED = (".parquet", ".pq", ".json", ".jsonl", ".ndjson")  # whose cells are more than text

_SEPARATORS = "\t;|,"  # the comma is last, since it also stands in numbers and sentences
_LOOKED_AT = 200
_TITLE_ROWS = 10
_TRUTHS = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Sheet:
    path: Path | str  # or what to call it, if it is no file
    names: list[str] | None  # None: it has no header
    columns: list[list[Any]]  # texts, or the values that Parquet or JSON holds
    lines: list[int]  # of each row

    def only(self, places: Iterable[int]) -> "Sheet":
        kept = list(places)
        names = self.names and [self.names[at] for at in kept]
        return Sheet(self.path, names, [self.columns[at] for at in kept], self.lines)

    def numbers(self, at: int) -> np.ndarray:
        """A decimal comma is read as one, unless it could as well mark thousands."""
        cells = [entry.strip().lower() if isinstance(entry, str) else entry for entry in self.columns[at]]
        commas = [entry for entry in cells if isinstance(entry, str) and "," in entry]
        may_group = all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", entry) for entry in commas)
        is_decimal = not may_group and not any(isinstance(entry, str) and "." in entry for entry in cells)
        values = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                if isinstance(cell, str):
                    cell = "nan" if cell in MISSING else _TRUTHS.get(cell, cell.replace("\u2212", "-"))
                    cell = cell.replace(",", ".") if is_decimal else cell
                values[row] = np.nan if is_gap(cell) else float(cell)
            except (ValueError, TypeError):
                shown = one_line(ascii(self.columns[at][row]), 40)
                column = one_line(self.names[at], 60) if self.names else at + 1
                raise InvalidInput(
                    f"{self.path}, line {self.lines[row]}, column {column}: {shown} is not a plain number: "
                    "save it with a decimal point, and no separator of thousands or unit"
                ) from None
        return values


def read(path: Path, is_header: Callable[[list[str]], bool]) -> Sheet:
    if (suffix := path.suffix.lower()) not in TYPED:
        return _csv(path, is_header)
    return _json(path) if "json" in suffix else _parquet(path)


def is_gap(cell: Any) -> bool:
    """None, NaN, or pandas's NA."""
    return cell is None or type(cell).__name__ == "NAType" or bool(cell != cell)


def names(given: str) -> list[str]:
    """Those that a user typed, or those in a file's header or on its lines."""
    if os.path.isfile(given):
        with open(given, "rb") as file:
            given = files.decode(b"".join(islice(file, limits.COLUMNS)), given)
    rows = [row for _, row in _rows(given, layout(given, False)[0])]
    found = (
        [row[0] for row in rows]
        if all(len(row) == 1 for row in rows)
        else next(row for row in rows if sum(map(bool, row)) != 1)
    )
    return [name.strip() for name in found if name.strip()]


def is_number(cell: str) -> bool:
    with suppress(ValueError):
        return float(cell.replace(",", ".")) is not None
    return cell.strip().lower() in MISSING | _TRUTHS.keys()


def _json(path: Path) -> Sheet:
    """A record, a list or a bare value on each line, or one array of them. A field's list is spread out."""
    text = files.read_text(path, limits.SAMPLE_BYTES)
    rows = [(at, line) for at, line in enumerate(io.StringIO(text, newline=None), 1) if line.strip()]
    found: list[tuple[int, Any]] = []
    with suppress(ValueError):
        found = list(enumerate(whole, 1)) if isinstance(whole := from_json(text), list) else []
    for at, line in () if found else rows:
        try:
            found.append((at, from_json(line)))
        except ValueError:
            raise InvalidInput(f"{path}, line {at}: it is not one whole JSON value") from None
    if not found:
        raise InvalidInput(f"{path} has no rows")
    records = [dict(_cells_of(value)) for _, value in found]
    names = list(dict.fromkeys(name for record in records for name in record))
    if len(names) * len(records) > 4 * sum(map(len, records)) + limits.COLUMNS:
        raise InvalidInput(f"{path}: its records do not have the same fields")
    if not (is_named := isinstance(found[0][1], dict)):
        for (at, _), record in zip(found, records, strict=True):
            if record.keys() != records[0].keys():
                raise InvalidInput(f"{path}, line {at}: it does not have the fields of the first line")
    columns = [[record.get(name) for record in records] for name in names]
    return Sheet(path, names if is_named else None, columns, [at for at, _ in found])


def _cells_of(value: Any) -> Iterator[tuple[str, Any]]:
    fields = (
        value if isinstance(value, dict) else dict(enumerate(value if isinstance(value, list) else [value]))
    )
    for name, cell in fields.items():
        if isinstance(cell, list) and not any(isinstance(part, str | list | dict) for part in cell):
            yield from ((f"{name}_{at}", part) for at, part in enumerate(cell))
        else:
            yield str(name), cell


def _parquet(path: Path) -> Sheet:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InvalidInput("Parquet needs the parquet extra: run `pip install '.[parquet]'`") from None
    try:
        table = pyarrow.parquet.ParquetFile(path)
        if table.metadata.num_rows * table.metadata.num_columns > limits.SAMPLE_BYTES // 8:
            raise InvalidInput(
                f"{path} is far more than a sample: give at most {limits.SAMPLE_BYTES // 8:,} cells"
            )
        found = table.read().to_pydict()
    except pyarrow.ArrowException as error:
        raise InvalidInput(f"{path} is not a whole Parquet file: {one_line(error)}") from None
    found.pop("__index_level_0__", None)
    return Sheet(path, list(found), list(found.values()), list(range(1, table.metadata.num_rows + 1)))


def _csv(path: Path, is_header: Callable[[list[str]], bool]) -> Sheet:
    text = files.read_text(path, limits.SAMPLE_BYTES)
    try:
        separator, width = layout(text[: limits.MIB], path.suffix.lower() == ".tsv")
        rows = _every_row(text, separator)
    except csv.Error as error:
        raise InvalidInput(f"{path} is not CSV: {one_line(error)}") from None
    start = next(
        (at for at, (_, row) in enumerate(rows[:_TITLE_ROWS]) if is_header(row) and len(row) >= width), None
    )
    if start is None:
        names, titles = (
            None,
            [len(row) != width or (width > 2 and not any(row[1:])) for _, row in rows[:_TITLE_ROWS]],
        )
        rows = rows[titles.index(False) if False in titles else 0 :]
    else:
        names, rows = [name.strip() for name in rows[start][1][:width]], rows[start + 1 :]
        rows = [(line, row) for line, row in rows if [name.strip() for name in row[:width]] != names]
    if not rows:
        raise InvalidInput(f"{path} has no rows")
    for line, row in rows:
        if len(row) < width or any(row[width:]):
            raise InvalidInput(
                f"{path}, line {line}: it has {len(row)} fields, where the others have {width}"
            )
    columns = [[row[at] for _, row in rows] for at in range(width)]
    kept = [at for at in range(width) if (names[at] if names else any(columns[at]))]  # nor a frame's index
    lines = [line for line, _ in rows]
    return Sheet(path, names and [names[at] for at in kept], [columns[at] for at in kept], lines)


def _every_row(text: str, separator: str) -> list[tuple[int, list[str]]]:
    try:
        return list(_rows(text, separator, strict=True))
    except csv.Error:
        if separator != "\t":
            raise
        return list(_rows(text, separator, quoting=csv.QUOTE_NONE))  # tabbed texts often stand as they are


def _rows(text: str, separator: str, **options: Any) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, **options
    )
    return ((reader.line_num, row) for row in reader if any(map(str.strip, row)))


def layout(start: str, is_tabbed: bool) -> tuple[str, int]:
    """The first separator that gives most rows the same number of fields, and that number."""
    for separator in _SEPARATORS:
        widths = Counter(len(row) for _, row in islice(_rows(start, separator), _LOOKED_AT))
        width, count = (widths.most_common(1) or [(1, 0)])[0]
        if width > 1 and count >= 0.6 * widths.total():
            return separator, width
    return "\t" if is_tabbed else ",", 1
