"""Ways to steal a model without its watermark.

Each attack takes a `Theft` and gives what the thief then serves: a module, or a function around one.
"""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import nn

from attacks import detection, filtering
from attacks.extraction import Predict, probabilities
from attacks.perturbation import Noise, flipped, noisy, shifted
from attacks.training import PLAIN, Build, Recipe, accuracy, logits, train

Served = nn.Module | Predict


@dataclass(frozen=True)
class Theft:
    """What a thief has. Inputs are images in [-1, 1]."""

    api: Predict
    queries: np.ndarray
    spare: tuple[np.ndarray, np.ndarray]  # further inputs, never sent to the API, and their true labels
    build: Build
    with_dropout: Build
    smaller: Build
    epochs: int
    seed: int
    flips: bool  # whether a mirror image keeps its class
    recipe: Recipe = PLAIN

    @cached_property
    def answers(self) -> np.ndarray:
        return probabilities(self.api, self.queries)

    @cached_property
    def random(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def fit(self, rows: np.ndarray, targets: np.ndarray) -> nn.Module:
        return train(self.build, rows, targets, self.epochs, self.seed, self.recipe)


def as_function(served: Served) -> Predict:
    return partial(logits, served) if isinstance(served, nn.Module) else served


def plain(theft: Theft, **changes: Any) -> nn.Module:
    """`changes` to the theft alter the training, and ask the API nothing new."""
    return replace(theft, **changes).fit(theft.queries, theft.answers)


def _with_recipe(theft: Theft, **changes: Any) -> nn.Module:
    return plain(theft, recipe=replace(theft.recipe, **changes))


def _without(theft: Theft, dropped: np.ndarray) -> nn.Module:
    return theft.fit(theft.queries[~dropped], theft.answers[~dropped])


def extract_again(theft: Theft, labels: bool) -> nn.Module:
    answers = probabilities(as_function(plain(theft)), theft.spare[0])
    return theft.fit(theft.spare[0], answers.argmax(axis=1) if labels else answers)


def fine_tune(theft: Theft, true_labels: bool) -> nn.Module:
    """For a quarter of the epochs, at a third of the rate. DAWN's own thief uses the copy's labels."""
    stolen, (rows, truth) = plain(theft), theft.spare
    targets = truth if true_labels else logits(stolen, rows).argmax(axis=1)
    recipe = replace(theft.recipe, learning_rate=theft.recipe.learning_rate / 3)
    return train(lambda: stolen.cpu(), rows, targets, -(-theft.epochs // 4), theft.seed, recipe)


def prune(model: nn.Module, share: float, random: np.random.Generator | None = None) -> nn.Module:
    """Zero this share of each weight matrix: its smallest entries, or with a generator any."""
    model = copy.deepcopy(model)
    with torch.no_grad():
        for weights in (parameter for parameter in model.parameters() if parameter.ndim > 1):
            merit = random.random(weights.shape) if random else weights.abs().cpu().numpy()
            weights.mul_(torch.as_tensor(merit > np.quantile(merit, share), device=weights.device))
    return model


def with_noise(model: nn.Module, size: float, random: np.random.Generator) -> Predict:
    return lambda rows: logits(model, noisy(rows, size, random))


def _affordable(theft: Theft, change: Callable[[nn.Module, float], Served], step: float) -> Served:
    """Raise the dose for as long as the copy loses at most four points on the thief's own labelled inputs."""
    model, rows, truth = plain(theft), theft.spare[0][:3000], theft.spare[1][:3000]
    least, best = accuracy(model, rows, truth) - 0.04, change(model, step)
    for dose in step * np.arange(2, 20):
        changed = change(model, float(dose))
        if (as_function(changed)(rows).argmax(axis=1) == truth).mean() < least:
            break
        best = changed
    return best


def evade(theft: Theft, recognises: Callable[[np.ndarray], np.ndarray]) -> Predict:
    """Answer any query that looks like a training input with its scores in random order."""
    model = plain(theft)

    def answer(rows: np.ndarray) -> np.ndarray:
        scores = logits(model, rows)
        return np.where(recognises(rows)[:, None], theft.random.permuted(scores, axis=1), scores)

    return answer


def cluster_activations(theft: Theft) -> nn.Module:
    labels = theft.answers.argmax(axis=1)
    return _without(theft, detection.activation_clusters(plain(theft), theft.queries, labels, theft.seed)[0])


def probe_mapping(theft: Theft, noise: float = 0.1, copies: int = 1) -> nn.Module:
    labels = theft.answers.argmax(axis=1)
    return _without(theft, detection.probe(theft.api, theft.queries, labels, noise, copies, theft.seed))


def retrain_smoothly(theft: Theft, copies: int = 2) -> nn.Module:
    """Train on the mean answer over random crops and flips of each input (Lukas et al.)."""
    views = (shifted(theft.queries, 4, theft.random) for _ in range(copies))
    asked = [probabilities(theft.api, flipped(view, theft.random) if theft.flips else view) for view in views]
    return theft.fit(theft.queries, np.mean(asked, axis=0))


def out_of_fold_belief(theft: Theft) -> np.ndarray:
    return filtering.out_of_fold(theft.build, theft.queries, theft.answers, -(-theft.epochs // 3), theft.seed)


def pad_with_junk(theft: Theft) -> nn.Module:
    """Send a junk query with each real one, and throw its answer away."""
    junk = theft.random.permuted(theft.queries.reshape(len(theft.queries), -1), axis=1)
    mixed = np.stack([junk.reshape(theft.queries.shape), theft.queries], axis=1)
    return theft.fit(theft.queries, probabilities(theft.api, np.concatenate(mixed))[1::2])


ATTACKS: dict[str, Callable[[Theft], Served]] = {
    "plain": plain,
    "low-capacity": lambda theft: plain(theft, build=theft.smaller),
    "weight-decay": partial(_with_recipe, weight_decay=0.001),
    "dropout": lambda theft: plain(theft, build=theft.with_dropout),
    "early-stopping": lambda theft: plain(theft, epochs=min(theft.epochs, 10)),
    "random-pruning": lambda theft: _affordable(theft, partial(prune, random=theft.random), 0.025),
    "magnitude-pruning": lambda theft: _affordable(theft, prune, 0.05),
    "training-noise": partial(_with_recipe, augment=Noise(0.4)),
    "inference-noise": lambda theft: _affordable(theft, partial(with_noise, random=theft.random), 0.1),
    "fine-tuning": partial(fine_tune, true_labels=True),
    "fine-tuning-own-labels": partial(fine_tune, true_labels=False),
    "double-extraction": partial(extract_again, labels=False),
    "double-extraction-labels": partial(extract_again, labels=True),
    "dropping-half": lambda theft: _without(theft, theft.random.random(len(theft.queries)) < 0.5),
    "exact-recognition": lambda theft: evade(theft, detection.ExactRecogniser(theft.queries)),
    "nearest-recognition": lambda theft: evade(
        theft, detection.NearestRecogniser(theft.queries, theft.spare[0][:1000])
    ),
    "activation-clustering": cluster_activations,
    "probing": probe_mapping,
    "smooth-retraining": retrain_smoothly,
    "out-of-fold": lambda theft: _without(theft, out_of_fold_belief(theft) < filtering.UNLIKELY),
    "junk-padding": pad_with_junk,
}


ASK_MORE = ("probing", "smooth-retraining", "junk-padding")  # the rest need only `Theft.answers`
