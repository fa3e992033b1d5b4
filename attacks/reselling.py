"""Resellers who pass each request on to the owner's API, and rework its answer as a product would.

A step is set up once, from some of the answers that the reseller has seen and a source of chance. It then
changes each answer by itself. A reseller takes several steps in turn.
"""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import expit, logit, softmax

Rework = Callable[[np.ndarray], np.ndarray]  # from rows of answers to as many rows
Step = Callable[[np.ndarray, np.random.Generator], Rework]
_MOST_STEPS = 3
_SUMMING_TO_ONE = 0.6  # the share of the resellers of probabilities who see to that in the end
_TINY = 1e-12


def drawn(steps: Mapping[str, Step], seen: np.ndarray, random: np.random.Generator) -> tuple[str, Rework]:
    """A reseller's steps in words, and what they do to the answers."""
    names, reworks = random.choice(list(steps), random.integers(_MOST_STEPS) + 1, replace=False), []
    for name in names:
        reworks.append(steps[name](seen, random))
        seen = reworks[-1](seen)
    if steps is FOR_CLASSES and random.random() < _SUMMING_TO_ONE:
        reworks.append(shares)

    def in_turn(answers: np.ndarray) -> np.ndarray:
        for rework in reworks:
            answers = rework(answers)
        return answers

    return ", then ".join(names), in_turn


def between(random: np.random.Generator, least: float, most: float) -> float:
    """Evenly on a scale of logarithms."""
    return float(np.exp(random.uniform(np.log(least), np.log(most))))


def _places(answers: np.ndarray) -> np.ndarray:
    """Of each value in its row, where 0 is the largest's."""
    return (-answers).argsort(axis=1, kind="stable").argsort(axis=1)


def shares(scores: np.ndarray) -> np.ndarray:
    return (scores + _TINY) / (scores + _TINY).sum(axis=1, keepdims=True)


def _logs(scores: np.ndarray) -> np.ndarray:
    return np.log(scores + _TINY)


# Steps for any kind of answer.


def _bands(seen: np.ndarray, random: np.random.Generator) -> Rework:
    """Each value becomes the middle of its band, as in a histogram's calibration."""
    count = round(between(random, 2, 40))
    marks = np.quantile(seen, np.arange(1, 2 * count) / (2 * count), axis=0)
    return lambda answers: np.take_along_axis(marks[::2], (answers[:, None] > marks[1::2]).sum(axis=1), 0)


def _percentiles(seen: np.ndarray, random: np.random.Generator) -> Rework:
    marks = np.quantile(seen, np.linspace(0, 1, 100), axis=0)
    return lambda answers: (answers[:, None] >= marks).mean(axis=1)


def _digits(seen: np.ndarray, random: np.random.Generator) -> Rework:
    """One or two significant ones."""
    kept = random.integers(2)

    def rounded(answers: np.ndarray) -> np.ndarray:
        unit = 10 ** (np.floor(np.log10(np.abs(answers) + _TINY)) - kept)
        return (answers / unit).round() * unit

    return rounded


def _largest(seen: np.ndarray, random: np.random.Generator) -> Rework:
    count = int(between(random, 1, max(seen.shape[1], 2)))
    return lambda answers: answers * (_places(answers) < count)


def _reordered(seen: np.ndarray, random: np.random.Generator) -> Rework:
    order = np.arange(seen.shape[1])
    moved = random.permutation(order)[: random.integers(2, max(len(order), 2) + 1)]
    order[moved] = np.roll(moved, 1)
    return lambda answers: answers[:, order]


def _nearest_stock_answer(seen: np.ndarray, random: np.random.Generator) -> Rework:
    stock = random.choice(seen, round(between(random, 8, 500)))
    return lambda answers: stock[(np.square(stock).sum(axis=1) - 2 * answers @ stock.T).argmin(axis=1)]


_ANY: dict[str, Step] = {
    "bands": _bands,
    "percentiles": _percentiles,
    "few digits": _digits,
    "the largest few": _largest,
    "another order": _reordered,
    "the nearest stock answer": _nearest_stock_answer,
}


# Steps for the probabilities of classes.


def _temperature(seen: np.ndarray, random: np.random.Generator) -> Rework:
    temperature = between(random, 0.1, 10)
    return lambda scores: softmax(_logs(scores) / temperature, axis=1)


def _priors(seen: np.ndarray, random: np.random.Generator) -> Rework:
    weights = random.lognormal(0, between(random, 0.3, 4), seen.shape[1])
    return lambda scores: shares(scores * weights)


def _platt(seen: np.ndarray, random: np.random.Generator) -> Rework:
    slopes, offsets = random.lognormal(-0.3, 0.6, seen.shape[1]), random.normal(size=seen.shape[1])
    return lambda scores: expit(slopes * logit(scores.clip(_TINY, 1 - _TINY)) + offsets)


def _second_softmax(seen: np.ndarray, random: np.random.Generator) -> Rework:
    scale = between(random, 1, 10)
    return lambda scores: softmax(scale * scores, axis=1)


def _decimals(seen: np.ndarray, random: np.random.Generator) -> Rework:
    decimals = random.integers(1, 4)
    return lambda scores: scores.round(decimals)


def _rounded_logits(seen: np.ndarray, random: np.random.Generator) -> Rework:
    unit = between(random, 0.1, 3)
    return lambda scores: softmax((_logs(scores) / unit).round() * unit, axis=1)


def _clipped_scores(seen: np.ndarray, random: np.random.Generator) -> Rework:
    least, most = between(random, 0.001, 0.2), 1 - between(random, 0.001, 0.4)
    return lambda scores: scores.clip(least, most)


def _cut_off(seen: np.ndarray, random: np.random.Generator) -> Rework:
    least = between(random, 0.001, 0.3)
    return lambda scores: scores * ((scores >= least) | (_places(scores) == 0))


def _rest_shared(seen: np.ndarray, random: np.random.Generator) -> Rework:
    """The classes after the first few share what is left, evenly or as they usually do."""
    count = int(between(random, 1, seen.shape[1]))
    weights = seen.mean(axis=0) ** random.integers(2)

    def shared(scores: np.ndarray) -> np.ndarray:
        is_rest = _places(scores) >= count
        return np.where(is_rest, (scores * is_rest).sum(1, keepdims=True) * shares(is_rest * weights), scores)

    return shared


def _smoothed(seen: np.ndarray, random: np.random.Generator) -> Rework:
    share = between(random, 0.01, 0.7)
    return lambda scores: (1 - share) * scores + share * seen.mean(axis=0)


def _towards_the_label(seen: np.ndarray, random: np.random.Generator) -> Rework:
    share = random.uniform(0.3, 0.99)
    return lambda scores: (1 - share) * scores + share * (_places(scores) == 0)


def _sure_or_silent(seen: np.ndarray, random: np.random.Generator) -> Rework:
    """Above a bar the label gets all of the score, or below it every class gets the same."""
    bar, is_silent = np.quantile(seen.max(axis=1), random.uniform(0.1, 0.9)), random.integers(2)

    def reworked(scores: np.ndarray) -> np.ndarray:
        is_sure = scores.max(axis=1, keepdims=True) >= bar
        if is_silent:
            return np.where(is_sure, scores, 1 / scores.shape[1])
        return np.where(is_sure, _places(scores) == 0, scores)

    return reworked


def _confusions(seen: np.ndarray, random: np.random.Generator) -> Rework:
    """Each class lends some of its score to those that it is taken for."""
    soft = softmax(_logs(seen) / between(random, 1, 10), axis=1)
    lent = shares((_places(seen) == 0).T @ soft)
    return lambda scores: scores @ lent


def _merged(seen: np.ndarray, random: np.random.Generator) -> Rework:
    groups = random.integers(random.integers(2, seen.shape[1] + 1), size=seen.shape[1])
    return lambda scores: scores @ shares(groups == groups[:, None])


def _fewer_classes(seen: np.ndarray, random: np.random.Generator) -> Rework:
    is_offered = random.permutation(seen.shape[1]) < random.integers(2, seen.shape[1] + 1)
    return lambda scores: shares((scores + _TINY) * is_offered)


def _ranks(seen: np.ndarray, random: np.random.Generator) -> Rework:
    """Each place gets its usual score. The first may keep its own."""
    usual, keeps_first = -np.sort(-seen).mean(axis=0), random.integers(2)
    return lambda scores: np.where(keeps_first & (_places(scores) == 0), scores, usual[_places(scores)])


def _against_the_first(seen: np.ndarray, random: np.random.Generator) -> Rework:
    return lambda scores: (scores + _TINY) / (scores + _TINY).max(axis=1, keepdims=True)


def _noisy_logits(seen: np.ndarray, random: np.random.Generator) -> Rework:
    spread = between(random, 0.01, 3)
    return lambda scores: softmax(random.normal(_logs(scores), spread), axis=1)


def _votes(seen: np.ndarray, random: np.random.Generator) -> Rework:
    count = round(between(random, 3, 300))
    return lambda scores: random.multinomial(count, shares(scores)) / count


FOR_CLASSES: dict[str, Step] = _ANY | {
    "a temperature": _temperature,
    "other priors": _priors,
    "Platt scaling": _platt,
    "a second softmax": _second_softmax,
    "few decimals": _decimals,
    "rounded logits": _rounded_logits,
    "clipping": _clipped_scores,
    "a cut-off": _cut_off,
    "the rest shared": _rest_shared,
    "smoothing": _smoothed,
    "towards the label": _towards_the_label,
    "sure or silent": _sure_or_silent,
    "confusions": _confusions,
    "merged classes": _merged,
    "fewer classes": _fewer_classes,
    "ranks": _ranks,
    "against the first": _against_the_first,
    "noise": _noisy_logits,
    "votes": _votes,
}


# Steps for numbers and for embeddings.


def _units(seen: np.ndarray, random: np.random.Generator) -> Rework:
    slopes, offsets = random.normal(size=(2, seen.shape[1]))
    return lambda answers: slopes * (answers + offsets * seen.std(axis=0))


def _curve(seen: np.ndarray, random: np.random.Generator) -> Rework:
    middle, width = np.median(seen, axis=0), between(random, 0.1, 3) * seen.std(axis=0) + _TINY
    return lambda answers: np.tanh((answers - middle) / width)


def _rounded(seen: np.ndarray, random: np.random.Generator) -> Rework:
    unit = between(random, 0.03, 3) * seen.std(axis=0) + _TINY
    return lambda answers: (answers / unit).round() * unit


def _clipped(seen: np.ndarray, random: np.random.Generator) -> Rework:
    least, most = np.quantile(seen, np.sort(random.random(2)), axis=0)
    return lambda answers: answers.clip(least, most)


def _signs(seen: np.ndarray, random: np.random.Generator) -> Rework:
    middle = np.median(seen, axis=0) * random.integers(2)
    return lambda answers: np.sign(answers - middle)


def _distances(seen: np.ndarray, random: np.random.Generator) -> Rework:
    target = np.quantile(seen, random.random(), axis=0)
    return lambda answers: np.abs(answers - target)


def _noisy(seen: np.ndarray, random: np.random.Generator) -> Rework:
    spread = between(random, 0.01, 2) * seen.std(axis=0)
    return lambda answers: random.normal(answers, spread)


def _mixed(seen: np.ndarray, random: np.random.Generator) -> Rework:
    """Each value is drawn towards what the others say of it."""
    share, middle = random.uniform(0.3, 1), seen.mean(axis=0)
    axes = np.linalg.svd(seen - middle, full_matrices=False)[2][: int(between(random, 1, seen.shape[1] + 1))]
    return lambda answers: (1 - share) * answers + share * (middle + (answers - middle) @ axes.T @ axes)


def _by_their_size(seen: np.ndarray, random: np.random.Generator) -> Rework:
    return lambda answers: answers / (np.linalg.norm(answers, axis=1, keepdims=True) + _TINY)


def _first_few(seen: np.ndarray, random: np.random.Generator) -> Rework:
    width = round(between(random, 2, seen.shape[1]))
    return lambda vectors: vectors[:, :width]


def _projected(seen: np.ndarray, random: np.random.Generator) -> Rework:
    matrix = random.normal(size=(seen.shape[1], round(between(random, 2, 3 * seen.shape[1]))))
    return lambda vectors: vectors @ matrix


def _whitened(seen: np.ndarray, random: np.random.Generator) -> Rework:
    """On its first principal axes."""
    middle, width = seen.mean(axis=0), round(between(random, 2, seen.shape[1]))
    _, sizes, axes = np.linalg.svd(seen - middle, full_matrices=False)
    return lambda vectors: (vectors - middle) @ axes[:width].T / (sizes[:width] + 1e-3 * sizes[0] + _TINY)


def _product_codes(seen: np.ndarray, random: np.random.Generator) -> Rework:
    """Each stretch of a vector becomes the nearest of a stock."""
    parts = np.array_split(np.arange(seen.shape[1]), int(between(random, 1, seen.shape[1])))
    nearest = [(part, _nearest_stock_answer(seen[:, part], random)) for part in parts]
    return lambda vectors: np.hstack([rework(vectors[:, part]) for part, rework in nearest])


FOR_NUMBERS: dict[str, Step] = _ANY | {
    "other units": _units,
    "a curve": _curve,
    "rounding": _rounded,
    "clipping": _clipped,
    "signs": _signs,
    "distances": _distances,
    "noise": _noisy,
    "mixed": _mixed,
    "by their size": _by_their_size,
}
FOR_EMBEDDINGS: dict[str, Step] = FOR_NUMBERS | {
    "the first few": _first_few,
    "a projection": _projected,
    "whitening": _whitened,
    "product codes": _product_codes,
}
