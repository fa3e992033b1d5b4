"""Named columns, and texts as rows of bytes."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from dawn.errors import InvalidInput, TooLarge, one_line

_PADDING = b"\xff"  # which no UTF-8 holds, nor either of the next two
PAIRED = b"\xfe"  # between the two texts of a pair
PROMPTED = b"\xfd"  # before a text that has a prompt already, and so does not get the model's default one


def loosely(name: str) -> str:
    """Converters rewrite a column's name as an identifier."""
    return re.sub(r"\W", "_", name.strip()).casefold()


def matched(wanted: Sequence[str], given: Iterable[str]) -> list[str]:
    """The given name for each that is wanted: the same, or else the only one that differs in its spelling."""
    exact, alike = set(given), dict[str, list[str]]()
    for name in exact - set(wanted):
        alike.setdefault(loosely(name), []).append(name)
    found = []
    for name in wanted:
        own = [name] if name in exact else alike.pop(loosely(name), [])
        if len(own) != 1:
            raise InvalidInput(f"the column {one_line(name, 60)} is {'ambiguous' if own else 'missing'}")
        found.append(own[0])
    return found


def numbered(given: Collection[str]) -> list[str]:
    """The names in order, if they count the columns from 0 or from 1."""
    for first in (0, 1):
        if set(order := [str(first + at) for at in range(len(given))]) == set(given):
            return order
    raise InvalidInput(
        "the model's columns have no names, so these cannot be matched: send rows as lists in the order of "
        "training, or have the model's owner name the columns with --columns"
    )


def listed(values: Any) -> list[Any]:
    """One value for each row, from a bare value, a list, or a tensor with one column."""
    values = values.tolist() if isinstance(values, np.ndarray) else values
    rows = values if isinstance(values, list | tuple) else [values]
    return [row[0] if isinstance(row, list) and len(row) == 1 else row for row in rows]


def padded(texts: Sequence[str], size: int, what: str) -> np.ndarray:
    return as_rows([text.encode(errors="replace") for text in texts], size, what)


def as_rows(encoded: Sequence[bytes], size: int, what: str) -> np.ndarray:
    if any(len(data) > size for data in encoded):
        raise TooLarge(f"{what} may have at most {size:,} bytes")
    joined = bytearray().join(data.ljust(size, _PADDING) for data in encoded)
    return np.frombuffer(joined, np.uint8).reshape(len(encoded), size)


def stripped(row: np.ndarray) -> bytes:
    return row.tobytes().rstrip(_PADDING)


def unpadded(rows: np.ndarray) -> list[str]:
    return [stripped(row).decode(errors="replace") for row in rows]


def paired(row: np.ndarray) -> list[str]:
    """The one text of a row, or the two of a pair."""
    return [part.decode(errors="replace") for part in stripped(row).removeprefix(PROMPTED).split(PAIRED, 1)]
