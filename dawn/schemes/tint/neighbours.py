"""Which rows lie close to each other."""

import numpy as np

_COPY = 0.1  # of the mean distance between rows


def distances(rows: np.ndarray) -> np.ndarray:
    products = rows @ rows.T
    return np.sqrt(np.maximum(products.diagonal()[:, None] + products.diagonal() - 2 * products, 0))


def nearest(rows: np.ndarray) -> np.ndarray:
    """The number of each row's nearest other row."""
    np.fill_diagonal(apart := distances(rows), np.inf)
    return apart.argmin(axis=1)


def distinct(rows: np.ndarray) -> np.ndarray:
    """The numbers of the rows that are no near copy of an earlier one."""
    apart = distances(rows.astype(np.float32))
    return np.flatnonzero(~np.tril(apart <= _COPY * apart.mean(), -1).any(axis=1))
