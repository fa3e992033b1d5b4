"""A table's features, which trees and networks both learn: steps at quantiles, and products of pairs."""

import numpy as np

from dawn.bundles import Arrays
from dawn.errors import InvalidInput
from dawn.graphs import Graph

_QUANTILES = np.arange(1, 13) / 13
_STEPS, _PRODUCTS = 1200, 1200


def fit(sample: np.ndarray, random: np.random.Generator) -> Arrays:
    steps = []
    for column, values in enumerate(np.asarray(sample, np.float32).T):
        distinct = np.unique(values := values[np.isfinite(values)])
        if len(distinct) > 1:
            # Between two values, so that rounding moves no row across a step.
            above = np.searchsorted(distinct, np.quantile(values, _QUANTILES, method="lower"), "right")
            above = np.unique(above.clip(1, len(distinct) - 1))
            steps += [(column, cut) for cut in distinct[above - 1] / 2 + distinct[above] / 2]
    if not steps:
        raise InvalidInput("every row of the sample is the same")
    columns, cuts = random.permutation(steps)[:_STEPS].T
    return _paired(columns.astype(np.int64), cuts.astype(np.float32), random)


def _paired(columns: np.ndarray, cuts: np.ndarray, random: np.random.Generator) -> Arrays:
    return {"columns": columns, "cuts": cuts, "pairs": random.integers(len(cuts), size=(2, _PRODUCTS))}


def without(settings: Arrays, dropped: np.ndarray, random: np.random.Generator) -> Arrays:
    """The other steps, of which there must be some, with new products."""
    return settings | _paired(settings["columns"][~dropped], settings["cuts"][~dropped], random)


def frozen(settings: Arrays, chosen: np.ndarray) -> Arrays:
    """The same features, with the chosen steps held as they are in the middle of their column."""
    columns, cuts = settings["columns"], settings["cuts"]
    middles = {column: np.median(cuts[columns == column]) for column in set(columns.tolist())}
    is_passed = cuts < np.array([middles[column] for column in columns.tolist()])
    return settings | {"live": (~chosen).astype(np.float32), "held": (chosen & is_passed).astype(np.float32)}


def features(graph: Graph, rows: str, settings: Arrays) -> str:
    # With a line for each column, since Gather copies whole lines far faster than single values.
    values = graph("Gather", graph("Transpose", rows, perm=[1, 0]), settings["columns"])
    steps = graph.floats(graph("Greater", values, settings["cuts"][:, None]))  # a NaN is below them all
    if "live" in settings:
        steps = graph("Add", graph("Mul", steps, settings["live"][:, None]), settings["held"][:, None])
    first, second = (graph("Gather", steps, pair) for pair in settings["pairs"])
    return graph("Transpose", graph("Concat", steps, graph("Mul", first, second), axis=0), perm=[1, 0])
