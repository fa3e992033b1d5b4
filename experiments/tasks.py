"""Victims of each kind, with an owner's sample, a thief's queries and learners, and rows to test on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from io import BytesIO
from pathlib import Path

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from attacks.extraction import Predict
from attacks.learners import LEARNERS, Learner, bag_of_words, convolutional, neural
from attacks.perturbation import Crops
from attacks.training import logits
from dawn.inference.model import Model
from dawn.service import cache, files
from dawn_judge.conversion import folders
from experiments import texts
from experiments.data import Dataset
from experiments.studies.scene import Scene

Labelled = tuple[np.ndarray, np.ndarray]  # rows, and their classes: -1 where that is not known


@dataclass(frozen=True)
class Task:
    kind: str
    victim: Predict
    width: int
    sample: np.ndarray
    queries: Labelled
    test: Labelled
    learners: Mapping[str, Learner]
    sample_truth: np.ndarray | None = None  # if the owner gives it


def table_victim(data: Dataset, kind: str, seed: int) -> Predict:
    if kind == "neural":
        return neural(data.x_train, np.eye(data.classes)[data.y_train], seed, epochs=6)
    fitted = HistGradientBoostingClassifier(random_state=seed).fit(data.x_train, data.y_train)
    return lambda rows: fitted.predict_proba(rows).astype(np.float32)


def of_arrays(scene: Scene, dataset: str, seed: int) -> Task:
    """A table or images. The thief's queries come from the training rows, and the sample is the test rows."""
    data = scene.data(dataset)
    (asked,) = data.split(seed, scene.queries)
    rows = data.x_test, (data.x_train[asked], data.y_train[asked]), (data.x_test, data.y_test)
    if len(data.shape) == 1:
        learners = LEARNERS | {"large": LEARNERS["neural"], "small": LEARNERS["small-trees"]}
        return Task("table", table_victim(data, "boosted", seed + 1000), data.classes, *rows, learners)
    large = partial(
        convolutional, build=scene.builder(scene.thief, dataset), epochs=scene.epochs, recipe=scene.recipe
    )
    learners = {
        "large": large,
        "small": partial(large, build=scene.builder("tiny-cnn", dataset)),
        "with-crops": partial(large, recipe=replace(scene.recipe, augment=Crops(4, scene.may_flip(dataset)))),
    }
    return Task("images", partial(logits, scene.victim_of(dataset)), data.classes, *rows, learners)


def sentiment(folder: Path) -> Task:
    """DistilBERT on SST-2. The owner and the thief each use their sentences, and the halves of those."""
    train, dev, test = (texts.sst2(folder, part) for part in ("train", "dev", "test"))
    own = dev[0] + test[0], dev[1] + test[1]
    model = _Remembering("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    sample, queries = (model.labelled(rows + texts.halves(rows), classes) for rows, classes in (own, train))
    tested = sample[0][: len(own[0])], sample[1][: len(own[0])]
    return Task("text", model, 2, sample[0], queries, tested, _bags(20, False), sample[1])


def sentence_embeddings(folder: Path) -> Task:
    """MiniLM on Banking77."""
    model = _Remembering("sentence-transformers/all-MiniLM-L6-v2")
    queries, test = (model.labelled(*texts.banking77(folder, part)) for part in ("train", "test"))
    return Task("embeddings", model, model.classes, test[0], queries, test, _bags(8, True))


OF_TEXTS = {"sst2": sentiment, "banking77": sentence_embeddings}


def _bags(epochs: int, embedding: bool) -> dict[str, Learner]:
    bag = partial(bag_of_words, epochs=epochs, embedding=embedding)
    return {"large": partial(bag, hidden=(256,)), "small": partial(bag, hidden=())}


class _Remembering(Model):
    """A pretrained model, which answers each text of a data set once, however many trials ask it."""

    def __init__(self, name: str) -> None:
        path = folders.onnx_of(texts.downloaded(name))
        super().__init__(path.read_bytes())
        self._name, self._known = f"{path.parent.name}/{path.name}", dict[bytes, np.ndarray]()

    def labelled(self, listed: list[str], classes: list[str]) -> Labelled:
        """The first texts have these classes. The answers to them all are kept on disk."""
        rows, key = (
            self.input_kind.rows(listed),
            sha256("\n".join([self._name, *listed]).encode()).hexdigest(),
        )
        if not (path := cache.folder() / "answered-1" / f"{key[:32]}.npy").exists():
            np.save(file := BytesIO(), super().__call__(rows))
            files.write(path, file.getvalue())
        self._known |= zip(map(self.input_kind.to_bytes, rows), np.load(path), strict=True)
        numbers = np.unique(classes, return_inverse=True)[1]
        return rows, np.pad(numbers, (0, len(rows) - len(numbers)), constant_values=-1)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        known = [self._known.get(self.input_kind.to_bytes(row)) for row in rows]
        return super().__call__(rows) if any(answer is None for answer in known) else np.array(known)
