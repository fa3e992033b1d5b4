"""Small networks that learn a model's answers, in NumPy alone: the references, and a rehearsal's copies."""

from collections.abc import Callable, Sequence

import numpy as np
from threadpoolctl import threadpool_limits

_BATCH = 128
_RATE = 0.004
_RIDGE = 0.5  # in rows' worth of variance


def linear(rows: np.ndarray, wanted: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Ridge regression."""
    mean, middle = rows.mean(axis=0), wanted.mean(axis=0)
    centred = np.asarray(rows - mean, np.float32)
    square = (centred.T @ centred).astype(float)
    ridge = _RIDGE * np.trace(square) / len(rows) + 1e-9
    slopes = np.linalg.solve(square + ridge * np.eye(len(square)), centred.T @ np.float32(wanted - middle))
    return lambda given: (given - mean) @ slopes + middle


def distil(
    rows: np.ndarray,
    chances: np.ndarray,
    widths: Sequence[int],
    epochs: int,
    random: np.random.Generator,
    squared: bool = False,
    windows: np.ndarray | None = None,
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from flat rows to logits, trained with Adam on the cross-entropy with `chances`.

    If `squared`, those are any vectors, which it learns by their squared error. With an input's `windows` the
    first two layers are convolutions: one reads each patch, and the next each block of patches.
    """
    rows = np.nan_to_num(np.asarray(rows, np.float32), posinf=0, neginf=0)
    mean, spread = (rows.mean(axis=0), rows.std(axis=0)) if windows is None else (rows.mean(), rows.std())
    spread = np.maximum(spread, 0.25 * np.median(spread) + 1e-6)
    taken, weights = [rows.shape[1], *widths], list[np.ndarray]()
    if windows is not None:
        blocks, patches, values = windows.shape
        taken[:3] = values, patches * widths[0], blocks * widths[1]
    for before, after in zip(taken, [*widths, chances.shape[1]], strict=True):
        matrix = random.normal(0, before**-0.5, (before, after)).astype(np.float32)
        weights += [matrix, np.zeros(after, np.float32)]

    def standardised(given: np.ndarray) -> np.ndarray:
        return ((np.nan_to_num(np.asarray(given, np.float32), posinf=0, neginf=0) - mean) / spread).clip(
            -10, 10
        )

    def layers(values: np.ndarray) -> list[np.ndarray]:
        """What each layer reads, and then the logits."""
        values, found = values if windows is None else values.take(windows, axis=1), list[np.ndarray]()
        for matrix, bias in zip(weights[::2], weights[1::2], strict=True):
            found.append((np.maximum(values, 0) if found else values).reshape(-1, len(matrix)))
            values = found[-1] @ matrix + bias
        return [*found, values]

    rows = standardised(rows)
    firsts, seconds = ([np.zeros_like(array) for array in weights] for _ in range(2))
    parts = -(-len(rows) // _BATCH)
    batches = (batch for _ in range(epochs) for batch in np.array_split(random.permutation(len(rows)), parts))
    with threadpool_limits(1):  # its products are too small to share among threads
        for step, chosen in enumerate(batches, 1):
            *read, logits = layers(rows[chosen])
            grown = np.exp(logits - logits.max(axis=1, keepdims=True))
            given = logits if squared else grown / grown.sum(axis=1, keepdims=True)
            slope = (given - np.float32(chances[chosen])) / len(chosen)
            done = step / (epochs * parts)
            rate = _RATE * min(10 * done, 1.1 - done) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            for layer in reversed(range(len(read))):
                slope = slope.reshape(len(read[layer]), -1)
                gradients = read[layer].T @ slope, slope.sum(axis=0)
                slope = slope @ weights[2 * layer].T * (read[layer] > 0) if layer else slope
                for at, gradient in enumerate(gradients, 2 * layer):
                    firsts[at] += 0.1 * (gradient - firsts[at])
                    seconds[at] += 0.01 * (gradient**2 - seconds[at])
                    weights[at] -= rate * firsts[at] / (np.sqrt(seconds[at]) + 1e-8)
    return lambda given: np.concatenate(
        [layers(standardised(part))[-1] for part in np.array_split(given, -(-len(given) // _BATCH))]
    )
