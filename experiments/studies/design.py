"""What a study is made of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from attacks.training import Build
from experiments import catalogue, models
from experiments.data import Dataset

Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Config:
    """The base of a study's presets. `--dataset` replaces `datasets`, and `--data` sets `folder`."""

    datasets: tuple[str, ...]
    seeds: int = 1
    side: int = 32  # of images that are read from files
    folder: Path | None = None

    @property
    def needs(self) -> tuple[str, ...]:
        return self.datasets

    def data(self, name: str) -> Dataset:
        return catalogue.load(name, self.folder, self.side)

    def builder(self, model: str, dataset: str, dropout: float = 0) -> Build:
        data = self.data(dataset)
        return models.builder(models.resolve(model, dataset), data.shape, data.classes, dropout)


@dataclass(frozen=True)
class Table:
    """One line for each value of `keys`, with the mean of each column over the rows that have them all."""

    title: str
    keys: Sequence[str]
    columns: Sequence[str]


@dataclass(frozen=True)
class Study:
    presets: dict[str, Any]
    trials: Callable[[Any], Iterable[Row]]  # a preset to the arguments of each trial
    trial: Callable[..., list[Row]]  # the preset and those arguments to rows of results
    tables: Sequence[Table]
    figures: dict[str, Callable[[list[Row], Figure], None]]
    save_models: Callable[[Any, Path], None] = lambda config, out: None


def each_seed(config: Config) -> list[Row]:
    return [{"dataset": dataset, "seed": seed} for seed in range(config.seeds) for dataset in config.datasets]
