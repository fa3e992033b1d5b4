"""A table's features, which trees and networks both learn: steps at quantiles, and products of pairs."""

import numpy as np

from dawn.bundles import Arrays
from dawn.errors import InvalidInput
from dawn.graphs import Graph

_QUANTILES = np.arange(1, 13) / 13
_STEPS, _PRODUCTS = 1200, 1200
_WAVES = 2000
_TURNS = (1, 2.5)  # the spread of a wave's phase over the sample, in radians
_LEAST_SPREAD = 0.25  # of a column's ranks, as a share of their range, so that a rare category is no cliff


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


def with_waves(settings: Arrays, sample: np.ndarray, random: np.random.Generator) -> Arrays:
    """The same steps, with slow waves over the columns' ranks in place of the products.

    A network that is trained on a regression's answers hardly learns a sharp corner, and learns these.
    """
    columns = settings["columns"]
    is_passed, places = sample[:, columns] > settings["cuts"], np.unique(columns, return_inverse=True)[1]
    ranks = is_passed @ np.eye(places.max() + 1)[places]
    spreads = np.maximum(ranks.std(axis=0), _LEAST_SPREAD * np.bincount(places))
    speeds = random.normal(size=(_WAVES, len(spreads))) / spreads
    speeds *= random.uniform(*_TURNS, (_WAVES, 1)) / np.sqrt((ranks.var(axis=0) / spreads**2).sum())
    phases = random.uniform(0, 2 * np.pi, (_WAVES, 1))
    return settings | {"speeds": speeds[:, places].astype(np.float32), "phases": phases.astype(np.float32)}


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
    if "speeds" in settings:
        waves = graph("Cos", graph("Add", graph("MatMul", settings["speeds"], steps), settings["phases"]))
        return graph("Transpose", graph("Concat", steps, waves, axis=0), perm=[1, 0])
    first, second = (graph("Gather", steps, pair) for pair in settings["pairs"])
    return graph("Transpose", graph("Concat", steps, graph("Mul", first, second), axis=0), perm=[1, 0])
