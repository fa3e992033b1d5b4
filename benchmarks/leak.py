"""Does a tint change what a model leaks? `dawn audit` on a target of the membership study, plain and tinted.

It trains that study's target and shadows, unless they are in the cache.
"""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import report
from benchmarks.rig import Rig, rig
from benchmarks.scaling import timed
from dawn.service.home import Home
from dawn_judge.conversion.pytorch import to_onnx
from experiments.studies import membership, runner
from victim_api import judge_client


def main(stand: Rig) -> dict[str, Any]:
    config, folder, home = membership.STUDY.presets["cpu"], stand.folder, Home(stand.folder / "owner")
    order, size = config.target_order("cifar10"), config.trained_on("cifar10")
    parts = {
        "members": order[:5000],
        "others": order[size:][:5000],
        "strangers": order[size:][5000:10_000],
        "sample": order[-5000:],
    }
    for name, numbers in parts.items():
        for suffix, array in zip(("", "-truth"), config.records("cifar10", numbers), strict=True):
            np.save(folder / f"{name}{suffix}.npy", array)
    with runner.remembered():
        plain = to_onnx(config.target("cifar10"), np.load(folder / "sample.npy")[:2], folder / "model.onnx")
        membership.save_shadows(config, folder)
    judge_client.join(home, stand.court.judge)
    protected = timed(
        home, "protect", plain, "--sample", (sample := folder / "sample.npy"), "--probes", sample, "--logits"
    )[0]
    timed(home, "model", "export", tinted := folder / "tinted.onnx")

    def audit(model: Path, members: str) -> dict[str, Any]:
        given = {"members": f"{members}.npy", "member-truth": f"{members}-truth.npy", "others": "others.npy"}
        given |= {"other-truth": "others-truth.npy", "shadows": "shadows/cifar10", "html": "audit.html"}
        found = timed(home, "audit", model, *(f"--{flag}={folder / name}" for flag, name in given.items()))[0]
        attacks = {
            attack.pop("name"): {key: attack[key] for key in attack if key != "roc"}
            for attack in found["attacks"]
        }
        return {"leaks": found["leaks"], "notes": found["notes"]} | attacks

    return {
        "strength": protected["strength"],
        "plain": audit(plain, "members"),
        "tinted": audit(tinted, "members"),
        "no members": audit(plain, "strangers"),
    }


if __name__ == "__main__":
    with rig() as stand:
        report.save("leak", main(stand))
