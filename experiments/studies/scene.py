"""A victim, its marked API and a thief: the setting of DAWN's studies."""

from dataclasses import dataclass
from functools import partial

from torch import nn

from attacks.removal import Served, Theft, as_function
from attacks.training import PLAIN, Recipe, logits, train
from dawn.errors import InvalidInput
from dawn.inputs import pixels
from experiments.marked import MarkedApi
from experiments.studies.design import Config, Row

AS_PUBLISHED = Recipe(batch=64, learning_rate=0.001, schedule="halved")
EVIDENCE = ("test_accuracy", "triggers", "watermark_accuracy", "paper", "label_bits", "score_bits")
BITS = ("label_bits", "score_bits")


@dataclass(frozen=True, kw_only=True)
class Scene(Config):
    """As in DAWN, the thief's queries come from the victim's training set."""

    victim: str = "normalised-cnn"
    victim_size: int = 60_000
    victim_epochs: int = 6
    thief: str = "small-cnn"
    queries: int = 24_000
    spare: int = 15_000
    epochs: int = 20
    rate: float = 0.005
    recipe: Recipe = PLAIN

    def victim_of(self, dataset: str, model: str | None = None) -> nn.Module:
        data = self.data(dataset)
        if pixels.layout_of(data.shape) is None or not len(data.x_test):
            raise InvalidInput(f"this study needs training and test images, which {dataset} does not hold")
        (own,) = data.split(0, self.victim_size)
        build = self.builder(model or self.victim, dataset)
        return train(build, data.x_train[own], data.y_train[own], self.victim_epochs, 10_000, self.recipe)

    def api(self, dataset: str, seed: int) -> MarkedApi:
        data = self.data(dataset)
        return MarkedApi(partial(logits, self.victim_of(dataset)), data.shape, data.classes, self.rate, seed)

    def theft(self, dataset: str, seed: int, api: Served) -> Theft:
        data = self.data(dataset)
        asked, spare = data.split(seed, self.queries, self.spare)
        return Theft(
            as_function(api),
            data.x_train[asked],
            (data.x_train[spare], data.y_train[spare]),
            self.builder(self.thief, dataset),
            self.builder(self.thief, dataset, 0.5),
            self.builder("tiny-cnn", dataset),
            self.epochs,
            seed,
            flips=self.may_flip(dataset),
            recipe=self.recipe,
        )

    @staticmethod
    def may_flip(dataset: str) -> bool:
        """Whether a mirror image keeps its class."""
        return dataset not in ("mnist", "gtsrb")

    def accuracy(self, dataset: str, served: Served) -> float:
        data = self.data(dataset)
        return 100 * float((as_function(served)(data.x_test).argmax(axis=1) == data.y_test).mean())

    def judged(self, dataset: str, api: MarkedApi, served: Served) -> Row:
        return {"test_accuracy": self.accuracy(dataset, served), "queries": api.queries} | api.hear(
            as_function(served)
        )


def presets(
    kind: type[Scene], quick: Row | None = None, cpu: Row | None = None, paper: Row | None = None
) -> dict[str, Scene]:
    """The usual three, with a study's own changes."""
    usual: dict[str, Row] = {
        "quick": {"datasets": ("mnist",), "victim": "small-cnn", "victim_size": 3000, "victim_epochs": 2}
        | {"queries": 1000, "spare": 1000, "epochs": 12, "rate": 0.06},
        "cpu": {"datasets": ("mnist", "gtsrb", "cifar10")},
        "paper": {"datasets": ("mnist", "gtsrb", "cifar10"), "victim": "dawn", "thief": "dawn", "seeds": 5}
        | {"victim_epochs": 100, "epochs": 100, "queries": 35_000, "recipe": AS_PUBLISHED},
    }
    own = {"quick": quick, "cpu": cpu, "paper": paper}
    return {name: kind(**fields | (own[name] or {})) for name, fields in usual.items()}
