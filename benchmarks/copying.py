"""The warning of copying, on attacks and on honest clients: `python -m benchmarks.copying DATA`.

DATA holds gtsrb and natural-pool. Each client is judged beside five ordinary ones, after each window.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from attacks import extraction, training
from benchmarks import report
from dawn import inputs
from dawn.inputs.spec import InputSpec
from dawn.service.database import IN_MEMORY
from dawn.service.home import Home
from experiments import catalogue, models
from victim_api import copying, schema

QUERIES, RUNS = 2560, 3


def _signals(predict: Callable, usual: np.ndarray, streams: list[np.ndarray]) -> dict[str, Any]:
    database = schema.connect(Home(Path()), IN_MEMORY)
    spec = InputSpec(name="input", datatype="float32", shape=usual.shape[1:])
    watch, random = copying.Watch(database, b"", inputs.of(spec), False), np.random.default_rng(0)

    def send(client: str, rows: np.ndarray) -> list[copying.Signal | None]:
        seen = []
        for part in np.split(
            rows[: len(rows) // copying.WINDOW * copying.WINDOW], len(rows) // copying.WINDOW
        ):
            watch.see(client, part, predict(part))
            watch.note_habits()
            seen.append(copying.signals(database, b"").get(client))
        return seen

    for number in range(5):
        send(f"usual {number}", usual[random.permutation(len(usual))[:1024]])
    firsts, strongest = [], []
    for rows in streams:
        seen = send("tested", rows)
        firsts.append(
            next((copying.WINDOW * at for at, window in enumerate(seen, 1) if window and window.warns), None)
        )
        strongest.append(max(window.strength for window in seen if window))
        with database.write() as db:
            db.execute(schema.habits.delete().filter_by(client="tested"))
        watch = copying.Watch(database, b"", inputs.of(spec), False)
    warned = [strength for strength in firsts if strength]
    return {
        "clients": len(streams),
        "warned": len(warned),
        "after_queries": max(warned, default=None),
        "strongest": [min(strongest), max(strongest)],
    }


def measure(name: str, folder: Path) -> dict[str, Any]:
    data, random = catalogue.load(name, folder), np.random.default_rng(1)
    build, (own, spare) = partial(models.small_cnn, data.shape, data.classes), data.split(0, 20_000, 15_000)
    predict = partial(training.logits, training.train(build, data.x_train[own], data.y_train[own], 4, 0))
    pool = torch.nn.functional.interpolate(
        torch.tensor(catalogue.load("natural-pool", folder).x_train[:8000]), data.shape[1:]
    )
    foreign = (pool.mean(dim=1, keepdim=True) if data.shape[0] == 1 else pool).numpy()
    honest, classes = data.x_train[spare], data.y_train[spare]

    def some(rows: np.ndarray, count: int = QUERIES) -> np.ndarray:
        return rows[random.permutation(len(rows))[:count]]

    def prada(method: Any, seed: int) -> np.ndarray:
        asked: list[np.ndarray] = []

        def recorded(rows: np.ndarray) -> np.ndarray:
            asked.append(rows)
            return predict(rows)

        extraction.prada(recorded, some(honest, 100), QUERIES, build, 4, seed, method)
        return np.concatenate(asked)

    fifths = np.array_split(np.arange(data.classes), 5)
    streams = {
        "PRADA, JbDA": [prada("jbda", seed) for seed in range(RUNS)],
        "PRADA, T-RND": [prada("t-rnd", seed) for seed in range(RUNS)],
        "Knockoff, other images": [some(foreign) for _ in range(RUNS)],
        "honest, or Knockoff with the task's own images": [some(honest) for _ in range(20)],
        "honest, a fifth of the classes": [some(honest[np.isin(classes, strength)]) for strength in fifths],
    }
    if data.groups is not None:
        tracks = honest[np.argsort(data.groups[spare], kind="stable")]
        streams["honest, frames of videos"] = np.split(tracks[: 5 * QUERIES], 5)
    return {kind: _signals(predict, honest, stream) for kind, stream in streams.items()}


if __name__ == "__main__":
    report.save("copying", {name: measure(name, Path(sys.argv[1])) for name in ("mnist", "cifar10", "gtsrb")})
