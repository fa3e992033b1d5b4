"""The tint on tables: copies of each kind, and what the bits cost."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from attacks.extraction import Predict, probabilities
from attacks.learners import LEARNERS
from dawn import charges
from dawn.errors import InvalidInput
from dawn.schemes.marks import planning
from experiments.coswm import CosWM
from experiments.marked import MarkedApi
from experiments.studies import design, display
from experiments.studies.design import Row, Study, Table
from experiments.tasks import table_victim
from experiments.tinted import COST, TintedApi, cost_of

_TABLES = ("adult", "flights", "diamonds")
_REHEARSED_AS = {
    "boosted": "boosted trees",
    "small-trees": "small boosted trees",
    "forest": "a forest",
    "neural": "a wide network",
    "small-network": "a small network",
}
_REFUSED = (0.01, 0.07)  # shares of its inputs that a copy refuses
_LOSSES = {
    "thief_points_lost": "accuracy_lost",
    "thief_log_loss_added": "log_loss_added",
    "thief_auc_lost": "auc_lost",
}


@dataclass(frozen=True, kw_only=True)
class Config(design.Config):
    datasets: tuple[str, ...] = _TABLES
    victims: tuple[str, ...] = ("boosted",)
    queries: int = 25_000
    priced_on: tuple[str, ...] = ("diamonds",)
    rates: tuple[float, ...] = (0.005, 0.02, 0.06)
    strengths: tuple[float, ...] = (0.5, 1.0, 2.0)  # times the default
    amplitudes: tuple[float, ...] = (0.01, 0.03, 0.1)


class _Scene:
    """The thief's queries come from the victim's training rows. The owner's sample is the test rows."""

    def __init__(self, config: Config, dataset: str, victim: str, seed: int) -> None:
        self.data, self.seed, self.kind = config.data(dataset), seed, victim
        if len(self.data.shape) != 1:
            raise InvalidInput(f"this study needs a table, which {dataset} is not")
        self.victim = table_victim(self.data, victim, seed + 1000)
        (asked,) = self.data.split(seed, config.queries)
        self.queries = self.data.x_train[asked]

    def tinted(self) -> TintedApi:
        return TintedApi(self.victim, self.data.x_test, self.data.classes, self.seed)

    def copy(self, api: Predict, learner: str) -> Predict:
        return LEARNERS[learner](self.queries, probabilities(api, self.queries), self.seed)

    def cost(self, api: Predict) -> Row:
        return cost_of(self.victim, api, self.data.x_test, self.data.y_test)

    def judged(self, api: TintedApi, suspect: Predict) -> Row:
        """What the suspect loses against the served model, and its hearing."""
        own = cost_of(api.without_marks, suspect, self.data.x_test, self.data.y_test)
        return {column: own[measure] for column, measure in _LOSSES.items()} | api.hear_tint(suspect)


def _copies(config: Config, scene: _Scene) -> Iterator[Row]:
    api = scene.tinted()
    yield {"strength": api.design.terms.strength} | scene.cost(partial(api, client=1))
    forecast = {copy.name: bool(copy.probes) for copy in api.rehearsed().copies}
    revealing = None if scene.seed else api.with_sample_as_probes()
    for learner, stand_in in _REHEARSED_AS.items():
        found = scene.judged(api, copy := scene.copy(api, learner))
        found |= {"forecast": forecast[stand_in], "forecast_right": forecast[stand_in] == found["tint"]}
        if revealing:
            synthetic, on_sample = (api.z_on_probes(design, copy) for design in (api.design, revealing))
            found |= {"z_on_sample": on_sample, "z_kept": synthetic / on_sample}
        yield {"copy": learner} | found
        for share in _REFUSED:
            heard = api.hear_tint(copy, refused=share)
            yield {
                "refusing_copy": learner,
                "refused": share,
                "bits_left": heard["tint_bits"],
                "convicted": heard["tint"],
            }
    yield {"copy": "of the untinted model"} | scene.judged(api, scene.copy(scene.victim, scene.kind))
    yield {"copy": "none: the same data"} | scene.judged(
        api, table_victim(scene.data, scene.kind, scene.seed + 2000)
    )


def _costs(config: Config, scene: _Scene) -> Iterator[Row]:
    def measured(scheme: str, dose: float, api: Predict, bits: Callable[[Predict], float]) -> Row:
        found = bits(scene.copy(api, "neural"))
        return {"scheme": scheme, "dose": dose, "bits": found} | scene.cost(api)

    def of_marks(api: MarkedApi, copy: Predict) -> float:
        return api.hear(copy, labels_too=False)["score_bits"]

    def of_tint(api: TintedApi, copy: Predict) -> float:
        return api.hear_tint(copy)["tint_bits"]

    def of_both(api: TintedApi, copy: Predict) -> float:
        return max(of_marks(api, copy), of_tint(api, copy))

    data, usual = scene.data, scene.tinted()
    for share in config.strengths:
        api = usual if share == 1 else usual.at_strength(share)
        yield measured("tint", share, api, partial(of_tint, api))
    for rate in config.rates:
        marked = MarkedApi(
            scene.victim, data.shape, data.classes, rate, scene.seed, usual.gateway.card.mapping
        )
        yield measured("marks", rate, marked, partial(of_marks, marked))
        both = usual.at_strength(1, rate)
        yield measured("both", rate, both, partial(of_both, both))
    for amplitude in config.amplitudes:
        wave = CosWM(scene.victim, data.x_test[:10_000], amplitude, scene.seed)
        yield (row := measured("CosWM", amplitude, wave, wave.bits)) | {
            "bits": row["bits"] - planning.charged(1)
        }


_PARTS = {"copies": _copies, "costs": _costs}


def trials(config: Config) -> Iterator[Row]:
    for seed in range(config.seeds):
        for dataset in config.datasets:
            parts = [("copies", victim) for victim in config.victims]
            parts += [("costs", config.victims[0])] * (dataset in config.priced_on)
            yield from (
                {"part": part, "dataset": dataset, "victim": victim, "seed": seed} for part, victim in parts
            )


def trial(config: Config, part: str, dataset: str, victim: str, seed: int) -> list[Row]:
    return list(_PARTS[part](config, _Scene(config, dataset, victim, seed)))


def _cost_against_bits(rows: list[Row], figure: Figure) -> None:
    panels = display.grouped(rows, ["dataset"], ["scheme"])
    figure.set_size_inches(9, 0.8 + 3 * len(panels))
    grid = figure.subplots(max(1, len(panels)), 2, sharey="row", squeeze=False)
    costs = {"log_loss_added": "log-loss added", "accuracy_lost": "points of accuracy lost"}
    for pair, ((dataset,), own) in zip(grid, panels.items(), strict=False):
        for axes, (column, label) in zip(pair, costs.items(), strict=True):
            for number, ((scheme,), runs) in enumerate(display.grouped(own, ["scheme"]).items()):
                doses = display.grouped(runs, ["dose"]).values()
                means = (
                    [np.mean([row[name] for row in dose]) for dose in doses] for name in (column, "bits")
                )
                style = {"color": display.COLOURS[number], "marker": "os^D"[number]}
                axes.plot(*means, label=scheme, **style)
                axes.scatter(
                    [row[column] for row in runs], [row["bits"] for row in runs], 8, alpha=0.35, **style
                )
            axes.axhline(charges.THRESHOLD, color="black", linestyle="--", linewidth=1, label="64 needed")
            axes.set(title=dataset, xlabel=label)
        pair[0].set_ylabel("bits, after charges")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False)


_EVIDENCE = (*_LOSSES, "tint_bits", "tint")
STUDY = Study(
    {
        "quick": Config(
            datasets=("digits",),
            victims=("neural",),
            priced_on=("digits",),
            queries=3000,
            rates=(0.05,),
            strengths=(1.0,),
            amplitudes=(0.1,),
        ),
        "cpu": Config(seeds=3),
        "paper": Config(
            seeds=10,
            victims=("boosted", "neural"),
            priced_on=_TABLES,
        ),
    },
    trials,
    trial,
    [
        Table("The default tint's cost, on the test rows", ("dataset", "victim"), ("strength", *COST)),
        Table("Copies from scores", ("dataset", "victim", "copy"), _EVIDENCE),
        Table(
            "The probes that a conviction took",
            ("dataset", "victim", "copy"),
            ("probes_needed",),
        ),
        Table(
            "Copies that refuse a share of their inputs",
            ("dataset", "refusing_copy", "refused"),
            ("bits_left", "convicted"),
        ),
        Table(
            "Synthetic probes, against rows of the sample",
            ("dataset", "victim", "copy"),
            ("z_on_sample", "z_kept"),
        ),
        Table("The rehearsal's forecast", ("dataset", "copy"), ("tint", "forecast", "forecast_right")),
        Table("Cost and bits, against a neural copy", ("dataset", "scheme", "dose"), (*COST, "bits")),
    ],
    {"costs": _cost_against_bits},
)
