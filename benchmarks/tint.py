"""What `dawn protect` costs as its sample grows, and an exported ResNet-18 beside the plain one."""

import time
from statistics import median
from typing import Any

import numpy as np
import torch
import torchvision

from attacks.simulation import SimulatedCourt
from benchmarks import report
from benchmarks.rig import Rig, rig
from benchmarks.scaling import timed
from dawn.commitments import ModelCard
from dawn.inference.model import Model
from dawn.schemes.tint import export, fitting, serving
from dawn.schemes.tint.fitting import ScoredRows
from dawn.schemes.tint.options import TintOptions
from dawn.service.home import Home
from dawn_judge.conversion.pytorch import to_onnx
from experiments import data
from experiments.digits import digit_model, fresh_digits
from victim_api import judge_client

ROUNDS = 200


def protect(stand: Rig) -> dict[int, Any]:
    """A table of 64 columns and ten classes."""
    judge_client.join(home := Home(stand.folder / "owner"), stand.court.judge)
    (model := stand.folder / "model.onnx").write_bytes(digit_model(0))
    results = {}
    for rows in (2000, 20_000, 200_000):
        np.save(sample := stand.folder / "sample.npy", fresh_digits(rows, 0))
        results[rows] = timed(
            home, "protect", model, "--sample", sample, "--logits", "--name", f"rows-{rows}"
        )[1]
    return results


def resnet18(stand: Rig) -> dict[str, Any]:
    """Neither the weights nor the scores that the tint is fitted on affect its speed, so they are random."""
    random, small = np.random.default_rng(0), torch.tensor(data.cifar10().x_test[:500])
    images = torch.nn.functional.interpolate(small, 224, mode="bilinear").numpy()
    file = to_onnx(torchvision.models.resnet18(), images[:2], stand.folder / "resnet.onnx").read_bytes()
    card, scores = (
        ModelCard.parse(SimulatedCourt().register(file).card, "the card"),
        random.normal(size=(500, 1000)),
    )
    design = fitting.fit(
        card, ScoredRows(images, scores), ScoredRows(images[:8], scores[:8]), TintOptions(1), random
    )
    tinted = export.tinted_model(
        file, card, serving.pack(design.pack(), serving.Kept(draw=random.bytes(16).hex()))
    )
    models = [Model(file), Model(tinted)]

    def seconds(model: Model) -> float:
        started = time.perf_counter()
        model(images[:1])
        return time.perf_counter() - started

    runs = [list(map(seconds, models)) for _ in range(ROUNDS)]
    ratios = [plain / own for plain, own in runs]
    return {
        "ratio": round(median(ratios), 3),
        "quartiles": np.quantile(ratios, [0.25, 0.75]).round(3).tolist(),
        "plain_ms": round(1000 * median(plain for plain, _ in runs), 1),
    }


if __name__ == "__main__":
    with rig() as stand:
        report.save("tint", {"protect": protect(stand), "resnet18": resnet18(stand)})
