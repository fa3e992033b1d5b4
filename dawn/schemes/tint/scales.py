"""Put columns of any units on one scale, and compare them."""

import numpy as np


def standard(values: np.ndarray, is_fitted: np.ndarray | None = None) -> np.ndarray:
    """By the mean and the spread of all rows, or of these. A column that hardly varies there is 0."""
    fitted = values if is_fitted is None else values[is_fitted]
    mean, spread = fitted.mean(axis=0), fitted.std(axis=0)
    return (values - mean) / np.where(spread > 1e-9 * np.abs(mean), spread, np.inf)


def ranks(rows: np.ndarray) -> np.ndarray:
    """Within each column, standardised."""
    return standard(np.array([np.sort(column).searchsorted(column) for column in rows.T], float).T)


def slope(given: np.ndarray, own: np.ndarray) -> float:
    """Of the line through zero that best predicts all of `given` from `own`."""
    return float((given * own).sum() / (np.square(own).sum() + 1e-30))


def ridge_inverse(features: np.ndarray, ridge: float) -> np.ndarray:
    """It turns featuresᵀ · values into slopes. The `ridge` is a share of a column's usual sum of squares."""
    square = features.T @ features
    return np.linalg.inv(square + (ridge * square.trace() / len(square) + 1e-30) * np.eye(len(square)))
