"""Every way of removing the watermark (DAWN, sections 6, 8 and 9.2), and an innocent model as the control."""

from attacks.removal import ASK_MORE, ATTACKS, Theft
from experiments.marked import MarkedApi
from experiments.studies import display
from experiments.studies.design import Row, Study, Table, each_seed
from experiments.studies.scene import BITS, EVIDENCE, Scene, presets


def trial(scene: Scene, dataset: str, seed: int) -> list[Row]:
    def begin() -> tuple[MarkedApi, Theft]:
        api = scene.api(dataset, seed)
        return api, scene.theft(dataset, seed, api)

    usual, results = begin(), []
    for name, attack in ATTACKS.items():
        api, theft = begin() if name in ASK_MORE else usual
        results.append({"attack": name} | scene.judged(dataset, api, attack(theft)))

    # The control has the thief's very inputs, with their true labels.
    (api, theft), asked = usual, scene.data(dataset).split(seed, scene.queries, scene.spare)[0]
    innocent = theft.fit(theft.queries, scene.data(dataset).y_train[asked])
    return [*results, {"attack": "innocent"} | scene.judged(dataset, api, innocent)]


STUDY = Study(
    presets(Scene, cpu={"seeds": 3}),
    each_seed,
    trial,
    [Table("Evidence after each attack", ("dataset", "attack"), EVIDENCE)],
    {"removal": display.dots("dataset", ["attack"], BITS, "bits, after charges", 64)},
)
