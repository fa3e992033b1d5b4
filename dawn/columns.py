"""Lay rows out in columns, for a terminal."""

from collections.abc import Sequence

from dawn.errors import one_line


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [header, *([one_line(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
