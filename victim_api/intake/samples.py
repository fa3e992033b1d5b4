"""Typical inputs, from NumPy's files, CSV, Parquet, a folder of images or a file of texts, or from memory."""

import zipfile
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from pydantic_core import from_json

from dawn import limits
from dawn.errors import InvalidInput, TooLarge, one_line
from dawn.inputs import cells
from dawn.inputs.kind import InputKind
from dawn.service import files
from victim_api.intake import sheets
from victim_api.intake.sheets import Sheet

_IMAGES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".gif")
_SHEETS = (".csv", ".tsv", ".parquet", ".pq")
_TEXT_COLUMNS = {"text", "texts", "sentence", "query", "input", "inputs", "content"}
_ARRAYS = ("x", "x_test", "x_train", "inputs", "sample")
_NO_JSON = "JSON and JSON Lines are not read: save the inputs as CSV or Parquet, or with one text a line"
_IN_MEMORY = "the inputs"

Source = Any  # a path, an array, a list of texts, or a pandas data frame


class Rows(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, chosen: Any, /) -> np.ndarray:
        """By a slice or an array of numbers."""


@dataclass(frozen=True)
class _Undecoded:
    """Only the rows that are chosen are decoded."""

    count: int
    decode: Callable[[list[int]], np.ndarray]

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, chosen: Any) -> np.ndarray:
        return self.decode(np.arange(self.count)[chosen].tolist())


@dataclass(frozen=True)
class Sample:
    rows: Rows
    truth: list[str] | None = None


def read(
    source: Source, kind: InputKind, categories: Collection[str] = (), truth_column: str | None = None
) -> Sample:
    """A cell that differs from one of the model's `categories` only in spacing or case is read as that."""
    if isinstance(source, str | Path):
        name, found = str(source), _of_file(Path(source), kind, categories, truth_column)
    else:
        name, found = _IN_MEMORY, _of_object(source, kind, categories, truth_column)
    try:
        kind.rows(found.rows[:2])
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None
    return found


def _of_object(source: Any, kind: InputKind, categories: Collection[str], truth_column: str | None) -> Sample:
    if hasattr(source, "columns"):  # a data frame, whose index is no input
        columns = [source[name].to_numpy(object, na_value=None).tolist() for name in source.columns]
        sheet = Sheet(_IN_MEMORY, list(map(str, source.columns)), columns, list(range(1, len(source) + 1)))
        return _of_sheet(sheet, kind, categories, truth_column)
    if truth_column:
        raise InvalidInput("a truth column needs a data frame")
    if not kind.is_text:
        return Sample(_of_array(np.asarray(source), kind))
    if not all(isinstance(text, str) for text in source):
        raise InvalidInput(f"{_IN_MEMORY} must all be texts")
    return Sample(_of_texts(_IN_MEMORY, kind, list(enumerate(source, 1))))


def _of_file(path: Path, kind: InputKind, categories: Collection[str], truth_column: str | None) -> Sample:
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson"):
        raise InvalidInput(f"{path}: {_NO_JSON}")
    if suffix in _SHEETS or (suffix in (".txt", ".data") and not kind.is_text):
        found = _of_sheet(
            sheets.read(path, partial(_is_header, kind, truth_column)), kind, categories, truth_column
        )
    elif truth_column:
        raise InvalidInput(f"--truth-column needs CSV or Parquet, which {path} is not")
    elif path.is_dir():
        found = Sample(_of_images(path, kind))
    elif suffix == ".npz" or suffix == ".npy" or not kind.is_text:
        found = Sample(_of_arrays(path, kind))
    else:
        numbered = enumerate(
            files.read_text(path, limits.SAMPLE_BYTES).replace("\r\n", "\n").replace("\r", "\n").split("\n"),
            1,
        )
        texts = [(at, line.strip()) for at, line in numbered if line.strip()]
        if 2 * sum(_is_json(text) for _, text in texts[:20]) > len(texts[:20]):
            raise InvalidInput(f"{path}: {_NO_JSON}")
        found = Sample(_of_texts(path, kind, texts))
    return found


def _is_json(line: str) -> bool:
    try:
        return isinstance(from_json(line.removesuffix(",")), dict | list)
    except ValueError:
        return False


def _of_arrays(path: Path, kind: InputKind) -> Rows:
    if path.suffix.lower() != ".npz" and kind.is_tensor:
        return files.read_array(path)
    try:
        loaded = np.load(path)
        arrays = {"x": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise InvalidInput(
            f"{path} is not a whole file of plain arrays, saved with numpy.save or numpy.savez"
        ) from None
    if (
        len(arrays) > 1
        and kind.names
        and set(map(cells.loosely, kind.names)) <= set(map(cells.loosely, arrays))
    ):
        columns = [arrays[name] for name in cells.matched(kind.names, arrays)]
        return _by_columns(path, kind, columns)
    usual = [name for usual in _ARRAYS for name in arrays if name.lower() == usual]
    wide = [name for name, values in arrays.items() if values.ndim > 1 or values.dtype.kind == "U"]
    if len(names := usual[:1] or wide) != 1 or not arrays[names[0]].ndim:
        raise InvalidInput(
            f"{path} must hold one array of inputs, or one named x; it has {one_line(', '.join(arrays))}"
        )
    return _of_array(arrays[names[0]], kind)


def _of_array(array: np.ndarray, kind: InputKind) -> Rows:
    def decode(chosen: list[int]) -> np.ndarray:
        if kind.is_text:
            return kind.rows(array[chosen].tolist())
        return kind.from_columns(dict(zip(kind.names, array[chosen].T, strict=False)))

    if not array.ndim:
        raise InvalidInput(f"{_IN_MEMORY} must have one row for each input")
    return array if kind.is_tensor else _Undecoded(len(array), decode)


def _of_images(folder: Path, kind: InputKind) -> Rows:
    """In the order of their paths."""
    found = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in _IMAGES
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    )
    if not found:
        raise InvalidInput(f"{folder} holds no JPEG, PNG, WebP, BMP or GIF image")

    def decode(chosen: list[int]) -> np.ndarray:
        rows = kind.empty(len(chosen))
        for place, at in enumerate(chosen):
            try:
                rows[place] = kind.from_files([found[at].read_bytes()])[0]
            except InvalidInput as error:
                raise InvalidInput(f"{found[at]}: {str(error).replace('the upload', 'it')}") from None
        return rows

    return _Undecoded(len(found), decode)


def _of_texts(path: Path | str, kind: InputKind, texts: list[tuple[int, str]]) -> Rows:
    if not texts:
        raise InvalidInput(f"{path} holds no text")
    for line, text in texts:
        if len(text.encode()) > limits.TEXT_BYTES:
            raise TooLarge(f"{path}, line {line}: a text may have at most {limits.TEXT_BYTES:,} bytes")
        if "\0" in text:
            raise InvalidInput(f"{path} is not UTF-8 text: save it as UTF-8")
    return _Undecoded(len(texts), lambda chosen: kind.rows([texts[at][1] for at in chosen]))


def _is_header(kind: InputKind, truth_column: str | None, row: list[str]) -> bool:
    named = set(map(cells.loosely, [*kind.names, *filter(None, [truth_column])]))
    loose = set(map(cells.loosely, row))
    if not kind.is_tensor:
        return 2 * len(loose & named) > len(named) or (kind.is_text and bool(loose & _TEXT_COLUMNS))
    if [cell for cell in row if cell] == list(map(str, range(kind.size))):  # a frame without names
        return True
    return 2 * sum(not sheets.is_number(cell) for cell in row) > len(row) - (kind.size == 1)


def _of_sheet(sheet: Sheet, kind: InputKind, categories: Collection[str], truth_column: str | None) -> Sample:
    path, truth = sheet.path, None
    places = dict(
        zip(sheet.names or map(str, range(len(sheet.columns))), range(len(sheet.columns)), strict=True)
    )
    if len(places) != len(sheet.columns):
        raise InvalidInput(f"{path}: two columns have the same name")
    try:
        if truth_column:
            truth = [
                str(cell).strip()
                for cell in sheet.columns[places.pop(*cells.matched([truth_column], places))]
            ]
        chosen = (
            [places[name] for name in cells.matched(kind.names, places)]
            if kind.names and sheet.names
            else list(places.values())
        )
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None

    if kind.is_text:
        usual = [at for name, at in places.items() if cells.loosely(name) in _TEXT_COLUMNS]
        texts = max(
            (sheet.columns[at] for at in usual or chosen),
            key=lambda column: sum(len(str(text)) for text in column),
            default=[],
        )
        return Sample(
            _of_texts(
                path,
                kind,
                [(line, str(text or "").strip()) for line, text in zip(sheet.lines, texts, strict=False)],
            ),
            truth,
        )
    if len(chosen) != (count := len(kind.names) or kind.size):
        cure = "give it a header with the model's names" if kind.names else "name the model's with --columns"
        raise InvalidInput(f"{path} has {len(chosen)} columns, and the model takes {count}: {cure}")
    is_text = [
        column.datatype == "string" for column in kind.spec.columns or () for _ in range(column.width)
    ] or [False] * count
    columns = [
        _categories(sheet, at, categories) if text else sheet.numbers(at)
        for at, text in zip(chosen, is_text, strict=True)
    ]
    return Sample(_by_columns(path, kind, columns), truth)


def _by_columns(path: Path | str, kind: InputKind, columns: list[np.ndarray]) -> Rows:
    if len({column.shape[:1] for column in columns}) > 1:
        raise InvalidInput(f"{path}: its columns differ in length")
    if kind.is_tensor:
        return np.stack(columns, axis=1)

    def decode(chosen: list[int]) -> np.ndarray:
        try:
            return kind.from_columns(
                {name: column[chosen] for name, column in zip(kind.names, columns, strict=True)}
            )
        except InvalidInput as error:
            raise InvalidInput(f"{path}: {error}") from None

    return _Undecoded(len(columns[0]), decode)


def _categories(sheet: Sheet, at: int, known: Collection[str]) -> np.ndarray:
    alike = {category.strip().casefold(): category for category in sorted(known)}

    def spelt(cell: Any) -> str | None:
        text = "" if cell is None or cell != cell else str(cell)
        if text in known:
            return text
        loose = text.strip().casefold()
        return alike.get(loose, None if loose in sheets.MISSING - {"?", "none"} else text.strip())

    return np.array(list(map(spelt, sheet.columns[at])), object)
