"""The removal attacks, against an API of images that has both the tint and marks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from attacks.removal import ASK_MORE, ATTACKS, Served, Theft, as_function
from attacks.training import logits
from dawn import charges
from experiments.studies import display
from experiments.studies.design import Row, Study, Table, each_seed
from experiments.studies.scene import Scene, presets
from experiments.tinted import COST, TintedApi, cost_of

_RETRAINED = (
    "weight-decay",
    "dropout",
    "early-stopping",
    "training-noise",
    "dropping-half",
    "activation-clustering",
)
_FIRST = [name for name in ATTACKS if name not in (*_RETRAINED, *ASK_MORE)]
# The attacks of one trial share an API, and its answers.
_GROUPS = {"first": [*_FIRST, "innocent"], "retrained": _RETRAINED} | {name: [name] for name in ASK_MORE}
_GROUPS["labels"] = ["labels-alone"]


@dataclass(frozen=True, kw_only=True)
class Config(Scene):
    attacks: tuple[str, ...] = ()  # by default all


def trials(scene: Config) -> Iterator[Row]:
    return (run | {"group": group} for group in _GROUPS if _chosen(scene, group) for run in each_seed(scene))


def _chosen(scene: Config, group: str) -> list[str]:
    return [name for name in _GROUPS[group] if name in (scene.attacks or [name])]


def trial(scene: Config, dataset: str, seed: int, group: str) -> list[Row]:
    data, victim = scene.data(dataset), partial(logits, scene.victim_of(dataset))
    api = TintedApi(victim, data.x_test, data.classes, seed, scene.rate)
    theft, asked = scene.theft(dataset, seed, api), data.split(seed, scene.queries, scene.spare)[0]
    attacks: dict[str, Callable[[Theft], Served]] = ATTACKS | {
        "labels-alone": lambda _: theft.fit(theft.queries, theft.answers.argmax(axis=1)),
        "innocent": lambda _: theft.fit(theft.queries, data.y_train[asked]),
    }
    rows = []
    if group == "first":
        cost = cost_of(victim, api.without_marks, data.x_test, data.y_test)
        rows.append({"strength": api.design.terms.strength, "floor": bool(api.design.terms.floor)} | cost)
    for name in _chosen(scene, group):
        suspect = as_function(attacks[name](theft))
        found = api.hear(suspect, labels_too=False) | api.hear_tint(suspect, charges.THRESHOLD)
        marks = found["score_bits"] >= charges.THRESHOLD
        rows.append(
            {"attack": name, "test_accuracy": scene.accuracy(dataset, suspect), "queries": api.queries}
            | {"marks_bits": found["score_bits"], "marks": marks, "either": marks or found["tint"]}
            | {key: found[key] for key in ("tint", "tint_bits", "probes_needed") if key in found}
        )
    return rows


_QUICK = ("plain", "nearest-recognition", "innocent")
_BITS = ("marks_bits", "tint_bits")
STUDY = Study(
    presets(
        Config,
        quick={"queries": 8000, "epochs": 15, "victim_epochs": 10, "rate": 0.005, "attacks": _QUICK},
        cpu={"seeds": 3},
    ),
    trials,
    trial,
    [
        Table("The tint's cost, on the test images", ["dataset"], ("strength", "floor", *COST)),
        Table("Runs that convict", ["attack"], ("marks", "tint", "either")),
        Table(
            "Evidence. A hearing of the tint stops at the first look that convicts",
            ("dataset", "attack"),
            ("test_accuracy", *_BITS, "either"),
        ),
        Table("The probes that a conviction took", ("dataset", "attack"), ["probes_needed"]),
    ],
    {"tint-removal": display.dots("dataset", ["attack"], _BITS, "bits, after charges", 64)},
)
