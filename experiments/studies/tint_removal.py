"""The removal attacks, against an API of images that has both the tint and marks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from attacks.removal import ASK_MORE, ATTACKS, Served, Theft, as_function
from attacks.training import logits
from dawn import charges
from experiments.studies import display
from experiments.studies.design import Row, Study, Table, each_seed
from experiments.studies.scene import Scene, presets
from experiments.tinted import COST, TintedApi, cost_of


@dataclass(frozen=True, kw_only=True)
class Config(Scene):
    attacks: tuple[str, ...] = ()  # by default all


def trial(scene: Config, dataset: str, seed: int) -> list[Row]:
    data, victim = scene.data(dataset), partial(logits, scene.victim_of(dataset))
    usual = TintedApi(victim, data.x_test, data.classes, seed, scene.rate)
    first, asked = scene.theft(dataset, seed, usual), data.split(seed, scene.queries, scene.spare)[0]
    attacks: dict[str, Callable[[Theft], Served]] = ATTACKS | {
        "labels-alone": lambda theft: theft.fit(theft.queries, theft.answers.argmax(axis=1)),
        "innocent": lambda theft: theft.fit(theft.queries, data.y_train[asked]),
    }
    cost, terms = cost_of(victim, usual.without_marks, data.x_test, data.y_test), usual.design.terms
    rows = [{"strength": terms.strength, "floor": bool(terms.floor)} | cost]
    for name in scene.attacks or attacks:
        api = usual.at_strength(1, scene.rate) if name in ASK_MORE else usual  # the rest share their answers
        theft = scene.theft(dataset, seed, api) if name in ASK_MORE else first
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
        cpu={"seeds": 2},
    ),
    each_seed,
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
