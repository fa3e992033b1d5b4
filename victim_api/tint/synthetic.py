"""Make probes that are like the rows of a table, and are none of them.

A hearing sends probes to the suspect, and they give evidence only where real rows lie. So each field of a
probe is taken from a row that resembles the probe in its earlier fields: one from the same leaf of a tree
that predicts the field (Reiter's sequential CART). Three rules then keep the sample private:

1. A rare value is never copied: one that few rows hold, or under 1% of them in a column of many values.
2. No probe is a row of the sample.
3. Probes lie no nearer to the sample than its rows lie to each other.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import rankdata
from sklearn.neighbors import NearestNeighbors
from sklearn.tree import DecisionTreeRegressor

from dawn.inputs.tabular import Field, Tabular
from dawn.limits import COMMON_ROWS

_PREDICTORS = 48  # for each tree: the earlier columns that are most correlated with its field
_CATEGORIES = 32  # the commonest of a field, which a tree tells apart
_MANY_VALUES = 100  # such a column may identify people who have many rows each
_CANDIDATES = 2  # made for each probe that is wanted
_STEPS = 10
_COMPARED_ROWS = 5000  # whose distance to their nearest neighbour is measured
_NEAR_SHARE = 0.7  # among the nearer half, at most this many probes lie within a distance for each real row


def probes(kind: Tabular, sample: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Up to `count` rows. There are fewer if the sample holds most of the rows that are possible."""
    columns, fields = kind.split(sample), kind.fields(sample)
    made = np.repeat(sample[:1], _CANDIDATES * count, axis=0)
    for field, donors in zip(fields, _donors(columns, fields, len(made), random), strict=True):
        if field.is_category:
            donors = _with_common_categories(_codes(columns, field), donors, random)
        for column in field.columns:
            values = columns[column]
            is_one_hot = len(field.columns) > 1
            kind.with_values(
                made,
                column,
                values[donors] if is_one_hot else _values(values, donors, kind.stand_ins(column), random),
            )
    is_far = _far_enough(_coordinates(columns, kind.split(made), fields), len(sample), random)
    return kind.rows(made[is_far][:count]) if is_far.any() else kind.empty()


def _codes(columns: list[np.ndarray], field: Field) -> np.ndarray:
    """The number of each row's category, with 0 for the commonest."""
    held = [columns[at] for at in field.columns]
    keys = np.argmax(held, axis=0) if len(held) > 1 else held[0]
    _, codes, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-counts, kind="stable"))[codes]


def _common_rows(counts: np.ndarray) -> int:
    """How many rows must hold a value, of a field whose values have these counts."""
    return max(COMMON_ROWS, int(counts.sum()) // _MANY_VALUES if len(counts) > _MANY_VALUES else 0)


def _for_trees(columns: list[np.ndarray], field: Field) -> np.ndarray:
    """A column for each common category; or a number's rank, and whether it is missing."""
    if field.is_category:
        codes = _codes(columns, field)
        return (codes[:, None] == np.arange(min(codes.max() + 1, _CATEGORIES))).astype(np.float32)
    values = columns[field.columns[0]].astype(float)
    is_missing = np.isnan(values)
    ranks = rankdata(np.where(is_missing, -np.inf, values)) / len(values)
    return np.column_stack([ranks, is_missing] if is_missing.any() else [ranks]).astype(np.float32)


def _donors(
    columns: list[np.ndarray], fields: list[Field], count: int, random: np.random.Generator
) -> list[np.ndarray]:
    """For each field, the row of the sample from which each probe takes it."""
    blocks = [_for_trees(columns, field) for field in fields]
    real = np.hstack(blocks)
    standard = (real - real.mean(axis=0)) / (real.std(axis=0) + 1e-9)
    correlations, made = np.abs(standard.T @ standard), np.zeros((count, real.shape[1]), np.float32)
    donors, start = [], 0
    for block in blocks:
        own = slice(start, start + block.shape[1])
        if start:
            used = np.argsort(-correlations[:start, own].max(axis=1))[:_PREDICTORS]
            tree = DecisionTreeRegressor(min_samples_leaf=COMMON_ROWS, random_state=0).fit(
                real[:, used], block
            )
            donors.append(_from_same_leaf(tree.apply(real[:, used]), tree.apply(made[:, used]), random))
        else:
            donors.append(random.integers(len(real), size=count))
        made[:, own], start = block[donors[-1]], own.stop
    return donors


def _from_same_leaf(real: np.ndarray, wanted: np.ndarray, random: np.random.Generator) -> np.ndarray:
    order = np.argsort(real)
    leaves = real[order]
    return order[random.integers(leaves.searchsorted(wanted, "left"), leaves.searchsorted(wanted, "right"))]


def _with_common_categories(codes: np.ndarray, donors: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A donor whose category is rare gives way to any whose category is not."""
    is_common = (counts := np.bincount(codes))[codes] >= _common_rows(counts)
    if not is_common.any():
        return donors
    return np.where(is_common[donors], donors, random.choice(np.flatnonzero(is_common), len(donors)))


def _values(
    values: np.ndarray, donors: np.ndarray, stand_ins: Sequence[str | int], random: np.random.Generator
) -> np.ndarray:
    """A rare category is left only where none is common. It gives way to one of the model's, or to none."""
    distinct, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    is_rare, taken = counts < (common := _common_rows(counts)), values[donors]
    replaced = is_rare[codes[donors]]
    if stand_ins or values.dtype == object:
        taken[replaced] = random.choice(np.array(stand_ins or [""], values.dtype), replaced.sum())
    elif replaced.any():
        taken[replaced] = _nearby(values, taken[replaced], distinct[is_rare], common, random)
    return taken


def _nearby(
    values: np.ndarray, near: np.ndarray, rare: np.ndarray, common: int, random: np.random.Generator
) -> np.ndarray:
    """Random numbers among those of neighbouring rows, with as many decimals, and short of the extremes.

    One that happens to be a rare value steps towards the median until it is not. Where rare values have no
    gap between them it may stay one, but there a value points to nobody.
    """
    ordered = np.sort(values[np.isfinite(values)]).astype(float)[common - 1 : 1 - common]
    if not len(ordered):
        return np.full(len(near), np.nan, values.dtype)
    decimals = next((at for at in range(7) if np.allclose(ordered, ordered.round(at), rtol=2e-7, atol=0)), 15)
    reach = min(common // 2, (len(ordered) - 1) // 2)
    ranks = ordered.searchsorted(near).clip(reach, len(ordered) - 1 - reach)
    drawn = random.uniform(ordered[ranks - reach], ordered[ranks + reach]).round(decimals)
    step = np.sign(np.median(ordered) - drawn) * 10.0**-decimals
    for _ in range(_STEPS):
        drawn = (drawn + step * np.isin(drawn.astype(values.dtype), rare)).round(decimals)
    return drawn.astype(values.dtype)


def _coordinates(real: list[np.ndarray], made: list[np.ndarray], fields: list[Field]) -> np.ndarray:
    """The sample's rows and then the candidates, as points: numbers standardised, and categories one-hot."""
    both, blocks = [np.concatenate(pair) for pair in zip(real, made, strict=True)], []
    for field in fields:
        if field.is_category:
            codes = _codes(both, field)  # a rare category, which no probe has, must not set them apart
            common = np.flatnonzero((counts := np.bincount(codes[: len(real[0])])) >= _common_rows(counts))
            blocks.append(codes[:, None] == common[:_CATEGORIES])
            continue
        values = np.ma.masked_invalid(both[field.columns[0]].astype(float))
        if values.count():  # one outlier must not make the others' differences look small
            values = values.clip(*np.quantile(values.compressed(), [0.01, 0.99]))
        standard = (values - values.mean()) / (values.std() + 1e-30)
        blocks.append(np.ma.filled(standard, 0))
        blocks += [np.ma.getmaskarray(values)] if np.ma.is_masked(values) else []
    return np.column_stack(blocks).astype(float)


def _far_enough(points: np.ndarray, real: int, random: np.random.Generator) -> np.ndarray:
    """Which candidates to keep. The first `real` points are the sample's."""
    index = NearestNeighbors(algorithm="brute").fit(points[:real])
    compared = points[random.permutation(real)[:_COMPARED_ROWS]]
    usual = np.sort(index.kneighbors(compared, 2)[0][:, 1])  # the nearest is the row itself
    distances = index.kneighbors(points[real:], 1)[0][:, 0]
    order = np.argsort(distances)
    nearer_rows = usual.searchsorted(distances[order], "right") / len(usual)
    allowed = np.where(nearer_rows < 0.5, _NEAR_SHARE * nearer_rows, 1)  # the share of probes up to each
    is_kept, total = distances[order] > 1e-5, 0
    while total != (total := int(is_kept.sum())):  # each that is dropped leaves the others less room
        kept = 0
        for at in np.flatnonzero(is_kept).tolist():
            is_kept[at] = kept < allowed[at] * total
            kept += is_kept[at]
    return is_kept[np.argsort(order)]
