"""What a reseller may do last: adjust each answer by a rule that reads the request, or by its own model."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.special import softmax

from attacks.reselling import between, shares

Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from answers and their requests to answers
Making = Callable[[np.ndarray, np.ndarray, np.random.Generator], Rule]  # from some of each that were seen
_MOST_OWN = 0.5  # the weight of the reseller's own model in a blend


def _field(requests: np.ndarray, random: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    """One column of a request, standardised, or which side of a bar it lies on."""
    at, has_bar, bar = random.integers(requests.shape[1]), random.integers(2), random.normal(0, 0.5)
    middle, spread = requests[:, at].mean(), requests[:, at].std()

    def read(asked: np.ndarray) -> np.ndarray:
        value = (asked[:, [at]] - middle) / spread
        return np.sign(value - bar) if has_bar else value

    return read


def _own_model(seen: np.ndarray, requests: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A linear one, which is all that the reseller can afford."""
    middle = requests.mean(axis=0)
    slopes = np.linalg.lstsq(requests - middle, seen - seen.mean(axis=0))[0]
    return lambda asked: seen.mean(axis=0) + (asked - middle) @ slopes


def _priors(seen: np.ndarray, requests: np.ndarray, random: np.random.Generator) -> Rule:
    field, logs = _field(requests, random), random.normal(0, between(random, 0.03, 1), seen.shape[1])
    floor = between(random, 1e-5, 1e-2)
    return lambda scores, asked: shares((scores + floor) * np.exp(field(asked) * logs))


def _temperature(seen: np.ndarray, requests: np.ndarray, random: np.random.Generator) -> Rule:
    field, slope, floor = _field(requests, random), between(random, 0.03, 0.5), between(random, 1e-5, 1e-2)
    return lambda scores, asked: softmax(np.log(scores + floor) * np.exp(slope * field(asked)), axis=1)


def _blend_of_scores(seen: np.ndarray, requests: np.ndarray, random: np.random.Generator) -> Rule:
    own = _own_model(np.eye(seen.shape[1])[seen.argmax(axis=1)], requests)
    weight, sureness = between(random, 0.02, _MOST_OWN), between(random, 2, 12)
    return lambda scores, asked: (
        (1 - weight) * shares(scores) + weight * softmax(sureness * own(asked), axis=1)
    )


def _fee(seen: np.ndarray, requests: np.ndarray, random: np.random.Generator) -> Rule:
    field, sizes = _field(requests, random), random.normal(0, between(random, 0.01, 0.5) * seen.std(axis=0))
    return lambda answers, asked: answers + field(asked) * sizes


def _markup(seen: np.ndarray, requests: np.ndarray, random: np.random.Generator) -> Rule:
    field, slopes = _field(requests, random), random.normal(0, between(random, 0.01, 0.3), seen.shape[1])
    return lambda answers, asked: answers * np.exp(field(asked) * slopes)


def _blend(seen: np.ndarray, requests: np.ndarray, random: np.random.Generator) -> Rule:
    own, weight = _own_model(seen, requests), between(random, 0.02, _MOST_OWN)
    return lambda answers, asked: (1 - weight) * answers + weight * own(asked)


def _joined_to_fields(seen: np.ndarray, requests: np.ndarray, random: np.random.Generator) -> Rule:
    """Some columns of the request come first, in units of their own."""
    columns = random.permutation(requests.shape[1])[: round(between(random, 1, requests.shape[1]))]
    unit = between(random, 0.1, 1000) * seen.std()
    return lambda vectors, asked: np.hstack([unit * asked[:, columns], vectors])


FOR_CLASSES: Mapping[str, Making] = {
    "priors by a field": _priors,
    "a temperature by a field": _temperature,
    "a blend with its own model": _blend_of_scores,
}
FOR_NUMBERS: Mapping[str, Making] = {
    "a fee by a field": _fee,
    "a markup by a field": _markup,
    "a blend with its own model": _blend,
}
FOR_EMBEDDINGS: Mapping[str, Making] = {**FOR_NUMBERS, "joined to fields": _joined_to_fields}
