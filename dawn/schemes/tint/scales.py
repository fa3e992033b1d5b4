"""Put columns of any units on one scale, and compare them."""

import numpy as np


def standard(values: np.ndarray, fitted: int | None = None) -> np.ndarray:
    """By the mean and the spread of the first so many rows. A column that hardly varies there is 0."""
    mean, spread = values[:fitted].mean(axis=0), values[:fitted].std(axis=0)
    return (values - mean) / np.where(spread > 1e-9 * np.abs(mean), spread, np.inf)


def ranks(rows: np.ndarray) -> np.ndarray:
    """Within each column, standardised."""
    return standard(np.array([np.sort(column).searchsorted(column) for column in rows.T], float).T)


def slope(given: np.ndarray, own: np.ndarray) -> float:
    """Of the line through zero that best predicts all of `given` from `own`."""
    return float((given * own).sum() / (np.square(own).sum() + 1e-30))
