"""Do changed copies of a trigger keep its mark? (DAWN, section 6.2.)

A copy that does not is one that a thief can outvote the mark with. Pixels range over 2.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from attacks.perturbation import noisy, shifted
from dawn.inference import onnx_file
from dawn.inference.model import Model
from dawn.inputs.mapping import MappingName
from dawn_judge.conversion.pytorch import to_onnx
from experiments.marked import MarkedApi
from experiments.studies import display
from experiments.studies.design import Row, Study, Table
from experiments.studies.scene import Scene, presets
from victim_api import calibration

COPIES = 10
CHANGES: dict[str, Callable[..., np.ndarray]] = {
    **{f"noise {size}": partial(noisy, size=size) for size in (0.01, 0.05, 0.1, 0.15, 0.2, 0.3)},
    **{f"shift up to {reach}": partial(shifted, reach=reach) for reach in (1, 2, 4)},
}


def trials(scene: Scene) -> Iterator[Row]:
    for dataset in scene.datasets:
        for mapping in ("robust", "median", "identity"):
            yield from ({"dataset": dataset, "mapping": mapping, "seed": seed} for seed in range(scene.seeds))


def trial(scene: Scene, dataset: str, mapping: MappingName, seed: int) -> list[Row]:
    data, random = scene.data(dataset), np.random.default_rng(seed)
    rows = data.x_train[data.split(seed, scene.queries)[0]]
    with TemporaryDirectory() as folder:
        file = onnx_file.read(to_onnx(scene.victim_of(dataset), rows[:2], Path(folder, "victim.onnx")))
        np.save(sample := Path(folder, "sample.npy"), rows[:5000])
        victim = Model(file, scale="signed")
        spec = calibration.mapping_for(victim, file, calibration.Choice(mapping, sample))
    api = MarkedApi(file, data.shape, data.classes, scene.rate, seed, spec)
    api(rows)
    originals = np.repeat(api.triggers(), COPIES, axis=0)
    drawn = api(originals).argmax(axis=1)
    labels, results = victim(originals).argmax(axis=1), []
    for name, change in CHANGES.items():
        copies = change(originals, random=random)
        held = api(copies).argmax(axis=1) == drawn
        shares = {
            "copies_marked": held.mean(),
            "marks_keeping_majority": (held.reshape(-1, COPIES).mean(axis=1) > 0.5).mean(),
            "victim_unchanged": (victim(copies).argmax(axis=1) == labels).mean(),
        }
        results.append({"change": name} | {field: 100 * float(share) for field, share in shares.items()})
    return results


_SIZE = {"queries": 10_000, "rate": 0.0121}  # the paper's 121 triggers
STUDY = Study(
    presets(Scene, cpu=_SIZE | {"datasets": ("mnist", "cifar10")}, paper=_SIZE),
    trials,
    trial,
    [
        Table(
            "In per cent",
            ("dataset", "mapping", "change"),
            ("copies_marked", "marks_keeping_majority", "victim_unchanged"),
        )
    ],
    {
        "mapping": display.dots(
            "mapping", ["dataset", "change"], ["copies_marked", "victim_unchanged"], "% of copies"
        )
    },
)
