"""What misalignment costs a white-box membership attack (Cretu et al., S1 to S9), and a stronger attack."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from attacks.training import accuracy
from dawn.leakage import RATES
from dawn_judge.conversion.pytorch import to_onnx
from experiments.studies import display
from experiments.studies.design import Row, Study, Table
from experiments.studies.membership_attacks import BOTH_LAYERS, LAST_LAYER, VARIANTS, Bench, Config, Scored
from experiments.studies.shadows import QUICK

# How the shadows start, and how they are re-aligned. S1 has none: it is the auditor's.
SCENARIOS = {
    "S1 the target itself": ("", ""),
    "S2 same initialisation": ("same", ""),
    "S3 misaligned": ("own", ""),
    "S4 sorted": ("own", "sorted"),
    "S5 bottom-up": ("own", "bottom-up"),
    "S6 top-down": ("own", "top-down"),
    "S7 activations": ("own", "activations"),
    "S8 correlation": ("own", "correlation"),
    "S9 after initialisation": ("own", "before training"),
}
FEATURES = {"hidden layer": ("hidden",), "last layer": LAST_LAYER}
_BASELINES = {"black-box": ("confidence",), "set-based": ("output", "set")}
CHOSEN, PUBLISHED_BEST = "ours, as chosen", "S7, both layers"
_bench = lru_cache(1)(Bench)


def trials(config: Config) -> Iterator[Row]:
    for dataset in config.datasets:
        # Training the models first, as trials of their own, spreads them over the workers.
        for start, count in (
            ("target", config.targets),
            ("own", config.shadows),
            ("same", config.shadows - 1),
        ):
            yield from ({"dataset": dataset, "start": start, "number": n} for n in range(count))
        yield from ({"dataset": dataset, "scenario": name} for name in ("ours", *SCENARIOS, "baselines"))


def trial(config: Config, dataset: str, scenario: str = "", start: str = "", number: int = 0) -> list[Row]:
    if start:
        return [_accuracies(config, dataset, start, number)]
    bench = _bench(config, dataset)
    if scenario == "ours":
        return _ours(bench)
    features = _BASELINES if scenario == "baselines" else FEATURES
    setting = SCENARIOS.get(scenario, ("own", ""))
    return [
        {"features": name} | _measured(bench.published(*setting, observed))
        for name, observed in features.items()
    ]


def _accuracies(config: Config, dataset: str, start: str, number: int) -> Row:
    if start == "target":
        model, order = config.target(dataset, number), config.target_order(dataset, number)
    else:
        model, order = config.shadow(dataset, number, start), config.shadow_order(dataset, number)
    size = config.trained_on(dataset)
    return {
        f"{name}_accuracy": 100 * accuracy(model, *config.records(dataset, part[:2000]))
        for name, part in (("train", order[:size]), ("test", order[size:]))
    }


def _ours(bench: Bench) -> list[Row]:
    found = {name: bench.ours(name) for name in VARIANTS}
    choices = [
        max(VARIANTS, key=lambda name: found[name][at].validation)
        for at in range(len(found["calibrated scores"]))
    ]
    found[CHOSEN] = [found[name][at] for at, name in enumerate(choices)]
    rivals = {name: bench.baseline(name) for name in ("offline LiRA", "offline RMIA")}
    rivals[PUBLISHED_BEST] = bench.published(*SCENARIOS["S7 activations"], BOTH_LAYERS)
    rows = [{"attack": name} | _measured(attacks) for name, attacks in (found | rivals).items()]
    for row, name in zip(rows, VARIANTS, strict=False):
        validation = 100 * float(np.mean([attack.validation for attack in found[name]]))
        row |= {"validation_tpr": validation, "times_chosen": choices.count(name)}
    pairs = [(CHOSEN, name) for name in rivals] + [
        ("scores, imprints", "calibrated scores"),
        ("scores, aligned features", "calibrated scores"),
        ("scores, imprints, aligned features", "scores, imprints"),
        ("scores, imprints, aligned features", "scores, imprints, misaligned features"),
        ("scores, imprints, aligned features", "scores, imprints, features aligned by activations"),
    ]
    return rows + [{"first": a, "less": b} | _measured(found[a], (found | rivals)[b]) for a, b in pairs]


def _measured(attack: list[Scored], less: list[Scored] | None = None) -> Row:
    """The mean over the targets, or that of a paired difference.

    Its 95% interval is the wider of two: from resampling the records, and Student's over the targets.
    """

    def figures(own: list[Scored]) -> np.ndarray:
        each = [np.vstack([one.curve.figures(), one.curve.resampled(at)]) for at, one in enumerate(own)]
        return np.array(each) * [1, 100]

    values = figures(attack) - (figures(less) if less else 0)
    margins, count = 1.96 * values[:, 1:].mean(axis=0).std(axis=0), len(attack)
    if count > 1:
        margins = np.maximum(margins, stats.t.ppf(0.975, count - 1) * stats.sem(values[:, 0]))
    area, rate = values[:, 0].mean(axis=0)
    row = {"auc": area, "auc_±": margins[0], "tpr_at_1%": rate, "tpr_±": margins[1]}
    row["each_tpr"] = values[:, 0, 1].tolist()
    return row if less else row | {"roc": np.mean([one.curve.at(RATES) for one in attack], axis=0).tolist()}


def save_shadows(config: Config, out: Path) -> None:
    """As a folder that `dawn judge up --shadows` takes."""
    for dataset, number in product(config.datasets, range(config.shadows)):
        shadow, rows = config.shadow(dataset, number), config.data(dataset).x_train[:2]
        to_onnx(shadow, rows, out / "shadows" / dataset / f"{number}.onnx")


def curves(rows: list[Row], figure: Figure) -> None:
    datasets = display.grouped(rows, ["dataset"], ["roc"])
    figure.set_size_inches(12, 4.4 * len(datasets))
    for line, ((dataset,), own) in zip(
        figure.subplots(len(datasets), 3, squeeze=False), datasets.items(), strict=True
    ):
        panels = {name: {r["scenario"]: r for r in own if r.get("features") == name} for name in FEATURES}
        shown = (CHOSEN, "calibrated scores", "offline LiRA", "offline RMIA", PUBLISHED_BEST)
        panels["ours and its rivals"] = {r["attack"]: r for r in own if r.get("attack") in shown}
        for axes, (title, drawn) in zip(line, panels.items(), strict=True):
            for name, row in drawn.items():
                style = {"color": "black", "linewidth": 2} if name == CHOSEN else {}
                axes.plot(RATES, row["roc"], label=name, **style)
            axes.plot(RATES, RATES, ":", color="grey", label="chance")
            axes.set(xscale="log", yscale="log", ylim=(1e-3, 1), title=f"{dataset}, {title}")
            axes.set(xlabel="false positive rate", ylabel="true positive rate")
            axes.legend(loc="lower right", frameon=False, fontsize=7.5)
            for axis in (axes.xaxis, axes.yaxis):
                axis.set_major_formatter("{x:g}")  # the default is TeX, which these figures do not parse


_OVERFITTED: dict[str, Any] = {"model": "small-cnn", "size": 120, "epochs": 80, "patience": 25}
_FIGURES = ("auc", "auc_±", "tpr_at_1%", "tpr_±")
STUDY = Study(
    {
        "quick": Config(**QUICK | _OVERFITTED, targets=1, shadows=3, attack_epochs=8),
        "cpu": Config(datasets=("cifar10",), epochs=32, patience=3, attack_epochs=4),
        "paper": Config(datasets=("cifar10", "adult")),
    },
    trials,
    trial,
    [
        Table("The paper's attacks", ("dataset", "features", "scenario"), _FIGURES),
        Table("Ours and its rivals", ("dataset", "attack"), _FIGURES),
        Table("Ours on the validation shadow", ("dataset", "attack"), ("validation_tpr", "times_chosen")),
        Table("Paired differences", ("dataset", "first", "less"), _FIGURES),
        Table("The models", ("dataset", "start"), ("train_accuracy", "test_accuracy")),
    ],
    {"roc": curves},
    save_shadows,
)
