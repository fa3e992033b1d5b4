"""Typical inputs, from NumPy's files, a table's file, a folder of images, a file of texts, or memory."""

import zipfile
from collections.abc import Callable, Collection, Sequence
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
_SHEETS = (".csv", ".tsv", *sheets.TYPED)
_TEXT_COLUMNS = {"text", "texts", "sentence", "query", "input", "inputs", "content"}
_ARRAYS = ("x", "x_test", "x_train", "inputs", "sample")
_QUERIES = ("query", "question", "text_a", "sentence1", "text")
_DOCUMENTS = ("text_pair", "document", "passage", "doc", "answer", "text_b", "sentence2", "text")
_TOTALS = {"total", "totals", "grand total", "subtotal", "sum"}
_STRANGERS = 200  # unknown categories that are tried on the model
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
    truth: Sheet | None = None
    strangers: Sequence[
        tuple[int, str]
    ] = ()  # a row with each category that the model's file lacks, in words


def read(
    source: Source,
    kind: InputKind,
    categories: Collection[str] = (),
    truth_columns: Sequence[str] = (),
    model: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Sample:
    """A cell that differs from one of the model's `categories` only in spacing or case is read as that.

    Any other category is named, if the `model` refuses it.
    """
    if isinstance(source, str | Path):
        name, found = str(source), _of_file(Path(source), kind, categories, truth_columns)
    else:
        name, found = _IN_MEMORY, _of_object(source, kind, categories, truth_columns)
    try:
        kind.rows(found.rows[:2])
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {str(error).removeprefix(f'{name}: ')}") from None
    if model is None:
        return found
    for row, where in found.strangers[:_STRANGERS]:
        try:
            model(kind.rows(found.rows[row : row + 1]))
        except InvalidInput:
            raise InvalidInput(f"{where} is a category that the model does not know") from None
    return found


def _of_object(
    source: Any, kind: InputKind, categories: Collection[str], truth_columns: Sequence[str]
) -> Sample:
    if hasattr(source, "columns"):  # a data frame, whose index is no input
        columns = [source[name].to_numpy(object, na_value=None).tolist() for name in source.columns]
        sheet = Sheet(_IN_MEMORY, list(map(str, source.columns)), columns, list(range(1, len(source) + 1)))
        return _of_sheet(sheet, kind, categories, truth_columns)
    if truth_columns:
        raise InvalidInput("a truth column needs a data frame")
    if not kind.is_text:
        return Sample(_of_array(np.asarray(source), kind))
    texts = [_as_pair(*own) if isinstance(own, tuple | list) and len(own) == 2 else own for own in source]
    if not all(isinstance(text, str | dict) for text in texts):
        raise InvalidInput(f"{_IN_MEMORY} must all be texts, or pairs of texts")
    return Sample(_of_texts(_IN_MEMORY, kind, list(enumerate(texts, 1))))


def _as_pair(first: Any, second: Any) -> dict[str, Any]:
    return {"text": first, "text_pair": second}


def _of_file(
    path: Path, kind: InputKind, categories: Collection[str], truth_columns: Sequence[str]
) -> Sample:
    suffix = path.suffix.lower()
    if suffix in _SHEETS or (suffix in (".txt", ".data") and not kind.is_text):
        found = _of_sheet(
            sheets.read(path, partial(_is_header, kind, truth_columns)), kind, categories, truth_columns
        )
    elif truth_columns:
        raise InvalidInput(f"--truth-column needs CSV, Parquet or JSON Lines, which {path} is not")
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
            raise InvalidInput(f"{path} holds JSON Lines, so its name must end in .jsonl")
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


def _of_texts(path: Path | str, kind: InputKind, texts: Sequence[tuple[int, Any]]) -> Rows:
    if not texts:
        raise InvalidInput(f"{path} holds no text")
    for line, text in texts:
        whole = "".join(map(str, text.values())) if isinstance(text, dict) else text
        if "\0" in whole:
            raise InvalidInput(f"{path} is not UTF-8 text: save it as UTF-8")
        try:
            if len(whole.encode(errors="replace")) >= kind.size:
                kind.rows([text])
        except TooLarge as error:
            raise TooLarge(f"{path}, line {line}: {error}") from None
    return _Undecoded(len(texts), lambda chosen: kind.rows([texts[at][1] for at in chosen]))


def _is_header(kind: InputKind, truth_columns: Sequence[str], row: list[str]) -> bool:
    named, loose = set(map(cells.loosely, [*kind.names, *truth_columns])), set(map(cells.loosely, row))
    if not kind.is_tensor:
        usual = {*_TEXT_COLUMNS, *_QUERIES} if kind.spec.pairs else _TEXT_COLUMNS
        return 2 * len(loose & named) > len(named) or (kind.is_text and bool(loose & usual))
    if [cell for cell in row if cell] == list(map(str, range(kind.size))):  # a frame without names
        return True
    return 2 * sum(not sheets.is_number(cell) for cell in row) > len(row) - (kind.size == 1)


def _texts_of(sheet: Sheet, places: dict[str, int], kind: InputKind) -> list[Any]:
    """The column with a usual name, or else the longest. A pair's two are never guessed."""

    def column(at: int) -> list[str]:
        for line, cell in zip(sheet.lines, sheet.columns[at], strict=True):
            if isinstance(cell, list | dict):
                raise InvalidInput(f"{sheet.path}, line {line}: its text is a list or an object")
        return ["" if sheets.is_gap(cell) else str(cell).strip() for cell in sheet.columns[at]]

    loose = {cells.loosely(name): at for name, at in places.items()}
    if kind.spec.pairs or "text_pair" in loose:
        first = next((loose.pop(name) for name in _QUERIES if name in loose), None)
        second = next((loose[name] for name in _DOCUMENTS if name in loose), None)
        if sheet.names is None and len(places) == 2:
            first, second = places.values()
        if first is None or second is None:
            raise InvalidInput(f"{sheet.path} needs the columns query and document, or text and text_pair")
        return list(map(_as_pair, column(first), column(second)))
    usual = [at for name, at in loose.items() if name in _TEXT_COLUMNS] or list(places.values())
    lengths = {at: sum(len(str(cell)) for cell in sheet.columns[at]) for at in usual}
    return column(max(lengths, key=lengths.__getitem__)) if usual else []


def _refuse_totals(sheet: Sheet, numbers: Sequence[np.ndarray] = ()) -> None:
    """A last row that is called a total, or that holds the sum of each column of `numbers`."""
    words = ((str(column[-1]).strip(" :").casefold(), column) for column in sheet.columns)
    is_named = any(word in _TOTALS and column.count(column[-1]) == 1 for word, column in words)
    sums = [(np.nansum(own[:-1]), own) for own in numbers if np.isfinite(own[-1])]
    is_sum = all(np.isclose(total, own[-1], 1e-4) for total, own in sums)
    if is_named or (is_sum and any(np.count_nonzero(own) > 3 and own[-1] for _, own in sums)):
        raise InvalidInput(f"{sheet.path}, line {sheet.lines[-1]}: this is a row of totals, so delete it")


def _of_sheet(
    sheet: Sheet, kind: InputKind, categories: Collection[str], truth_columns: Sequence[str]
) -> Sample:
    path, truth = sheet.path, None
    places = dict(
        zip(sheet.names or map(str, range(len(sheet.columns))), range(len(sheet.columns)), strict=True)
    )
    if len(places) != len(sheet.columns):
        raise InvalidInput(f"{path}: two columns have the same name")
    try:
        if truth_columns:
            truth = sheet.only([places.pop(name) for name in cells.matched(truth_columns, places)])
        chosen = (
            [places[name] for name in cells.matched(kind.names, places)]
            if kind.names and sheet.names
            else list(places.values())
        )
    except InvalidInput as error:
        raise InvalidInput(f"{path}: {error}") from None
    if not sheet.lines:
        raise InvalidInput(f"{path} has no rows")
    if kind.is_text:
        texts = list(zip(sheet.lines, _texts_of(sheet, places, kind), strict=False))
        return Sample(_of_texts(path, kind, texts), truth)
    _refuse_totals(sheet)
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
    _refuse_totals(sheet, [column for column in columns if column.dtype != object])
    strangers = {
        (name, cell): row
        for name, column in zip(kind.names, columns, strict=False)
        if column.dtype == object
        for row, cell in reversed(list(enumerate(column)))
        if cell not in categories
    }
    described = [
        (
            row,
            f"{path}, line {sheet.lines[row]}, column {one_line(name, 60)}: "
            + one_line(ascii(cell or ""), 60),
        )
        for (name, cell), row in strangers.items()
    ]
    return Sample(_by_columns(path, kind, columns), truth, sorted(described))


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
        text = "" if sheets.is_gap(cell) else str(cell)
        if text in known:
            return text
        loose = text.strip().casefold()
        return alike.get(loose, None if loose in sheets.MISSING - {"?", "none"} else text.strip())

    return np.array(list(map(spelt, sheet.columns[at])), object)
