"""What misaligns a shadow model, and what re-aligns it (Cretu et al., sections 3 and 4)."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure
from torch import nn

from attacks.realignment import METHODS
from attacks.training import accuracy
from experiments.studies.design import Row, Study, Table
from experiments.studies.shadows import CPU, QUICK, TARGET, Shadows

DIFFERENCES = (
    *("random permutation", "initialisation", "batch order", "dropout"),
    *("overlapping data", "disjoint data", "shifted data", "all but initialisation", "all"),
)
_MAPS = 8


def trials(config: Shadows) -> Iterator[Row]:
    for dataset in config.datasets:
        for difference in DIFFERENCES:
            yield from (
                {"dataset": dataset, "differs_in": difference, "seed": seed} for seed in range(config.seeds)
            )


def trial(config: Shadows, dataset: str, differs_in: str, seed: int) -> list[Row]:
    shadow, target, aligner = (
        _shadow(config, dataset, differs_in, seed),
        config.target(dataset),
        config.aligner(dataset),
    )
    unseen = config.records(dataset, config.halves(dataset)[2])
    results: list[Row] = [{"validation_accuracy": 100 * accuracy(shadow, *unseen)}]
    compared = {"none": (shadow, target)}
    for method in list(METHODS)[1:] if differs_in == "all" else ():
        reference = aligner.realigned(target, target, method) if method == "sorted" else target
        compared[method] = (aligner.realigned(shadow, target, method), reference)
    if differs_in == "all":
        compared["after initialisation"] = (config.shadow(dataset, seed, "aligned"), target)
    for method, (ours, theirs) in compared.items():
        row, layers = {"aligned": method}, aligner.scores(ours, theirs)
        results += [row | {"layer": number} | scores for number, scores in enumerate(layers, 1)]
        wide = {
            f"layer_{number}": scores["wms"] for number, scores in enumerate(layers[:3] + layers[3:][-1:], 1)
        }
        results.append(({"realignment": method} if method != "none" else {"as": "trained"}) | wide)
        if unseen[0].ndim == 4 and seed == 0 and method in ("none", "ours"):
            results.append(row | {"maps": _maps(config, dataset, ours)})
    if unseen[0].ndim == 4 and seed == 0 and differs_in == DIFFERENCES[0]:
        results.insert(0, {"aligned": "target", "maps": _maps(config, dataset, target)})
    return results


def _shadow(config: Shadows, dataset: str, differs_in: str, seed: int) -> nn.Module:
    own, random, data = config.halves(dataset)[0], np.random.default_rng(seed), config.data(dataset)
    match differs_in:
        case "random permutation":
            return config.aligner(dataset).realigned(config.target(dataset), config.target(dataset), "random")
        case "initialisation":
            return config.fit(dataset, own, replace(TARGET, initialisation=1 + seed))
        case "batch order":
            return config.fit(dataset, own, replace(TARGET, order=101 + seed))
        case "dropout":
            return config.fit(dataset, own, replace(TARGET, dropout=201 + seed))
        case "overlapping data":
            return config.fit(dataset, random.permutation(own), TARGET)
        case "disjoint data":
            return config.fit(dataset, config.shadow_order(dataset, seed), TARGET)
        case "shifted data" if data.other_domain is not None:
            return config.fit(dataset, random.permutation(np.flatnonzero(data.other_domain)), TARGET)
        case "shifted data":  # a skewed split, in which the last class is ten times as likely as the first
            pool = config.halves(dataset)[1]
            odds = 10 ** (config.records(dataset, pool)[1] / (data.classes - 1))
            return config.fit(dataset, pool[np.argsort(random.exponential(size=len(pool)) / odds)], TARGET)
    return config.shadow(dataset, seed, "own" if differs_in == "all" else "same")


def _maps(config: Shadows, dataset: str, model: nn.Module) -> list[str]:
    """The first layer's first activation maps on one image, each as hexadecimal grey levels."""
    aligner, image = config.aligner(dataset), config.records(dataset, config.halves(dataset)[2][:1])[0]
    maps = aligner.network.activations(aligner.weights(model), image)[0][:_MAPS].clip(0)
    return [np.uint8(255 * maps_of_one / (maps_of_one.max() or 1)).tobytes().hex() for maps_of_one in maps]


def activation_maps(rows: list[Row], figure: Figure) -> None:
    shown = [row for row in rows if "maps" in row and row["dataset"] == rows[0]["dataset"]]
    if not shown:
        figure.text(0.5, 0.5, "Activation maps need images.", ha="center")
        return
    figure.set_size_inches(7.5, 0.62 * len(shown) + 0.4)
    figure.suptitle(
        "First-layer activation maps of one image; each shadow differs from the target in:", size=10
    )
    for row, line in zip(
        shown, figure.subplots(len(shown), len(shown[0]["maps"]), squeeze=False), strict=True
    ):
        for axes, text in zip(line, row["maps"], strict=True):
            levels = np.frombuffer(bytes.fromhex(text), np.uint8)
            side = math.isqrt(len(levels))
            axes.imshow(levels[: side**2].reshape(side, side), cmap="viridis")
            axes.set(xticks=[], yticks=[])
        name = {"target": "(the target)", "ours": "all, then re-aligned"}.get(
            row["aligned"], row["differs_in"]
        )
        line[0].set_ylabel(name, rotation=0, ha="right", va="center")


_LAYERS = [f"layer_{number}" for number in range(1, 5)]
STUDY = Study(
    {
        "quick": Shadows(**QUICK),
        "cpu": Shadows(datasets=("cifar10", "adult"), **CPU),
        "paper": Shadows(datasets=("cifar10", "adult", "celeba"), seeds=5),
    },
    trials,
    trial,
    [
        Table("WMS against the target (Table 1)", ("dataset", "differs_in", "as"), _LAYERS),
        Table("WMS of a shadow that differs in everything, re-aligned", ("dataset", "realignment"), _LAYERS),
        Table(
            "All scores", ("dataset", "differs_in", "aligned", "layer"), ("wms", "distance", "correlation")
        ),
        Table("The shadows", ("dataset", "differs_in"), ["validation_accuracy"]),
    ],
    {"activation-maps": activation_maps},
)
