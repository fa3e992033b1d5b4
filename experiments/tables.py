"""Real tables, in their publishers' files: numbers standardised, categories one-hot."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.preprocessing import scale

from dawn.errors import InvalidInput
from experiments import digits as small
from experiments.data import Dataset

_ROWS, _TESTED = 60_000, 0.3  # of a table that its publisher does not split
_LATE = 15  # minutes


def adult(folder: Path) -> Dataset:
    """adult.data and adult.test (Becker and Kohavi)."""
    train, test = (
        [
            row
            for row in csv.reader((folder / name).read_text("utf-8-sig").splitlines(), skipinitialspace=True)
            if len(row) > 1
        ]
        for name in ("adult.data", "adult.test")
    )
    try:
        *columns, income = np.array(train + test).T
        parts = [
            scale(column.astype(float))[:, None]
            if at in (0, 2, 4, 10, 11, 12)
            else column[:, None] == np.unique(column)
            for at, column in enumerate(columns)
        ]
    except ValueError:
        parts = []
    if len(parts) != 14 or not test:
        raise InvalidInput(f"{folder} does not hold Adult's two files whole, with 15 fields a line")
    x, y = np.hstack(parts).astype(np.float32), np.char.startswith(income, ">").astype(np.int64)
    return Dataset(x[: len(train)], y[: len(train)], x[len(train) :], y[len(train) :])


def diamonds(folder: Path) -> Dataset:
    """diamonds.csv (Wickham, ggplot2): a stone's cut, in five classes."""
    numbers = ("carat", "depth", "table", "price", "x", "y", "z")
    x, cut = _read(folder / "diamonds.csv", numbers, ("color", "clarity"), "cut")
    return _split(x, np.unique(cut, return_inverse=True)[1])


def flights(folder: Path) -> Dataset:
    """flights.csv (Wickham, nycflights13): whether a flight arrives late, from its schedule alone."""
    numbers = ("month", "day", "sched_dep_time", "sched_arr_time", "distance")
    x, delay = _read(folder / "flights.csv", numbers, ("carrier", "origin"), "arr_delay")
    return _split(x, (delay.astype(float) > _LATE).astype(np.int64))


def digits() -> Dataset:
    """For a quick run with no download: three of scikit-learn's digits, in many noisy copies."""
    rows, labels = small.digits()
    rows, labels = rows[labels < 3, 18:46], labels[labels < 3]
    random, parts = np.random.default_rng(0), list[np.ndarray]()
    for own, copies in ((slice(330), 12), (slice(330, None), 10)):
        repeated = np.repeat(rows[own], copies, axis=0)
        noisy = repeated + random.normal(0, 0.6, repeated.shape)
        parts += [noisy.astype(np.float32), np.repeat(labels[own], copies)]
    return Dataset(*parts)


def _read(
    path: Path, numbers: Sequence[str], categories: Sequence[str], target: str
) -> tuple[np.ndarray, np.ndarray]:
    """Rows without the target are left out."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            named = (*numbers, *categories, target)
            rows = [
                [row[name] for name in named] for row in csv.DictReader(file) if row[target] not in ("", "NA")
            ]
        *columns, wanted = np.array(rows, str).T
        parts = [scale(column.astype(float))[:, None] for column in columns[: len(numbers)]]
    except (KeyError, ValueError):
        raise InvalidInput(f"{path} is not whole, or lacks one of its publisher's columns") from None
    parts += [column[:, None] == np.unique(column) for column in columns[len(numbers) :]]
    return np.hstack(parts).astype(np.float32), wanted


def _split(x: np.ndarray, y: np.ndarray) -> Dataset:
    used = np.random.default_rng(0).permutation(len(x))[:_ROWS]
    test, train = np.split(used, [int(_TESTED * len(used))])
    return Dataset(x[train], y[train], x[test], y[test])
