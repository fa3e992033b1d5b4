"""A league of thieves against the tint of each kind of model, and the least that one pays to escape."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from attacks.extraction import Predict, probabilities
from attacks.informed import Informed
from dawn import charges
from dawn.schemes.tint.embedding import cost as embedding_cost
from dawn.schemes.tint.options import TintOptions
from experiments import catalogue, tasks
from experiments.studies.design import Row, Study, Table, each_seed
from experiments.studies.scene import Scene
from experiments.tasks import Task
from experiments.tinted import TintedApi, cost_of

Thief = tuple[str, str]  # how it cleans the answers, and its learner


def _large(*cleaners: str) -> list[Thief]:
    return [(cleaner, "large") for cleaner in cleaners]


_OF_ANY = [("plain", "large"), ("plain", "small"), *_large("own-tint", "own-tint-doubled", "copied-twice")]
_OF_CLASSES = [*_OF_ANY, *_large("rounded", "regress-out", "labels-alone", "labels-alone+filtered")]
_LEAGUES = {
    "table": [
        *_OF_CLASSES,
        *_large("true-labels", "finite-differences", "averaging", "own-tint+copied-twice"),
        *(("plain", "small-network"), ("own-tint", "boosted"), ("labels-alone", "boosted")),
    ],
    "images": [*_OF_CLASSES, ("plain", "with-crops"), ("own-tint", "with-crops")],
    "text": [*_OF_CLASSES, ("own-tint", "small")],
    "embeddings": [
        *_OF_ANY,
        *_large("own-tint-quadrupled", "signs-alone", "25-neighbours", "100-neighbours"),
        *_large("32-components", "16-components", "25-neighbours+32-components"),
    ],
}
_OF_LABELS = {
    "table": [("labels-alone", "large"), ("labels-alone", "boosted")],
    "images": _large("labels-alone+filtered"),
}
# The copy in a rehearsal that stands for each plain one.
_REHEARSED_AS = {
    "images": {"large": "a convolutional network"},
    "text": {"large": "a wide network", "small": "a small network"},
    "embeddings": {"large": "a wide network", "small": "a linear map"},
}
_LOSSES = ("accuracy_lost", "log_loss_added", "auc_lost")


@dataclass(frozen=True, kw_only=True)
class Config(Scene):
    labelled: int = 2000  # of the queries, whose true class an informed thief has
    accuracy_budget: float = 0.5  # in points. A league meets a tint without it too.
    without_league: tuple[str, ...] = ()  # these data sets meet only the thieves of labels, under the budget
    image_league: tuple[Thief, ...] = ()  # by default the whole of it


def trials(config: Config) -> Iterator[Row]:
    for run in each_seed(config):
        if run["dataset"] not in config.without_league:
            yield run | {"budget": 0}
        if tasks.OF_TEXTS.get(run["dataset"]) is not tasks.sentence_embeddings:
            yield run | {"budget": config.accuracy_budget}


def trial(config: Config, dataset: str, seed: int, budget: float) -> list[Row]:
    source = catalogue.source(dataset, config.folder)
    task = (
        tasks.OF_TEXTS[dataset](source)
        if source and dataset in tasks.OF_TEXTS
        else tasks.of_arrays(config, dataset, seed)
    )
    options = TintOptions(accuracy_budget=budget)
    api = TintedApi(task.victim, task.sample, task.width, seed, options=options, truth=task.sample_truth)
    (queries, truth), card = task.queries, api.gateway.card
    answers = probabilities(api, queries) if card.labels else api(queries)
    thief = Informed(
        api, card, queries, answers, truth[: config.labelled], task.learners, seed, api.gateway.tokenize
    )

    has_league, rows = dataset not in config.without_league, list[Row]()
    league = (task.kind == "images" and config.image_league) or _LEAGUES[task.kind]
    for cleaners, learner in league if has_league else _OF_LABELS[task.kind]:
        copy = thief.cleaned(cleaners).copy(learner)
        found = _losses(task, api, copy) | api.hear_tint(copy, charges.THRESHOLD)
        rows.append({"kind": task.kind, "thief": cleaners, "learner": learner} | found)
    if not budget and task.kind in _REHEARSED_AS:
        _add_forecasts(rows, api, _REHEARSED_AS[task.kind])
    owners = {f"owner_{name}": lost for name, lost in _losses(task, task.victim, api).items()}
    return [*rows, {"strength": api.design.terms.strength} | owners | (_price(rows) if has_league else {})]


def _losses(task: Task, before: Predict, after: Predict) -> Row:
    """The accuracy of embeddings is that of each one's nearest neighbour."""
    rows, truth = task.test
    if task.kind != "embeddings":
        return {name: lost for name, lost in cost_of(before, after, rows, truth).items() if name in _LOSSES}
    return {"accuracy_lost": 100 * embedding_cost.of(before(rows), after(rows), truth).measures()["accuracy"]}


def _add_forecasts(rows: list[Row], api: TintedApi, stand_ins: dict[str, str]) -> None:
    forecast = {copy.name: bool(copy.probes) for copy in api.rehearsed().copies}
    for row in rows:
        if row["thief"] == "plain" and (name := stand_ins.get(row["learner"])):
            row |= {"forecast": forecast[name], "forecast_right": forecast[name] == row["tint"]}


def _price(rows: list[Row]) -> Row:
    """The least that an escape loses of each measure. The first row is a plain copy's, which loses too."""
    if not (escaped := [row for row in rows if not row["tint"]]):
        return {}
    least = {
        f"least_{name}": float(np.min([row[name] for row in escaped])) for name in _LOSSES if name in rows[0]
    }
    return least | {"beyond_a_plain_copy": least["least_accuracy_lost"] - rows[0]["accuracy_lost"]}


_EVERY = ("adult", "diamonds", "mnist", "gtsrb", "cifar10", "sst2", "banking77")
_TINT, _THIEF = ("dataset", "budget"), ("dataset", "budget", "thief", "learner")
STUDY = Study(
    {
        "quick": Config(datasets=("digits",), queries=3000, labelled=300),
        "cpu": Config(
            datasets=_EVERY,
            seeds=3,
            without_league=("diamonds", "mnist", "gtsrb"),
            image_league=(*_large("plain", "own-tint", "labels-alone+filtered"), ("plain", "with-crops")),
        ),
        "paper": Config(datasets=(*_EVERY, "flights"), seeds=10),
    },
    trials,
    trial,
    [
        Table(
            "The price of escape, in points of accuracy",
            _TINT,
            ("owner_accuracy_lost", "least_accuracy_lost", "beyond_a_plain_copy"),
        ),
        Table(
            "The same, in log-loss and AUC",
            _TINT,
            [f"{whose}_{name}" for name in _LOSSES[1:] for whose in ("owner", "least")],
        ),
        Table(
            "The tint's cost to a classifier's owner",
            _TINT,
            ("strength", *(f"owner_{name}" for name in _LOSSES)),
        ),
        Table(
            "Each thief. A hearing stops at the first look that convicts",
            _THIEF,
            ("accuracy_lost", "z", "tint_bits", "tint"),
        ),
        Table("What a classifier's thief loses", _THIEF, _LOSSES[1:]),
        Table("The rehearsal's forecast", ("dataset", "learner"), ("tint", "forecast", "forecast_right")),
    ],
    {},
)
