"""Are planted disguises undone, how large a model aligns, and what does a seed survive?"""

import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import nn

from attacks.disguise import disguise, quantised
from attacks.extraction import knockoff
from attacks.removal import prune
from attacks.training import Build, Recipe, accuracy, logits, seeded, train
from benchmarks import report
from dawn.symmetry import lineage
from dawn.symmetry.network import Network
from dawn.symmetry.seeds import Seed
from dawn_judge import seeding
from dawn_judge.conversion.pytorch import exported
from experiments import data, models
from experiments.architectures import STRUCTURES, example

TRIALS, INDEPENDENT = 100, 16
_LINEAGE_AND_PEAK = """
import atexit, sys
atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
import dawn_cli.__main__
"""


def disguises() -> dict[str, Any]:
    results = {}
    for name in STRUCTURES:
        file = exported(example(name), torch.zeros(3, 3, 32, 32))
        found = [lineage.compare(file, disguise(file, trial)) for trial in range(TRIALS)]
        results[name] = {
            "trials": TRIALS,
            "recovered": sum(row.relation == "disguised-copy" for row in found),
            "largest_residual": max(row.residual or 0 for row in found),
        }
        print(name, results[name], file=sys.stderr, flush=True)
    return results


def size() -> dict[str, Any]:
    """`dawn lineage` in a process of its own. An unrelated model takes the most rounds."""
    files, results = [], {}
    for seed in range(2):
        with seeded(seed):
            files.append(exported(torchvision.models.resnet50().eval(), torch.zeros(2, 3, 224, 224)))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.onnx").write_bytes(files[0])
        for name, other in (("disguised", disguise(files[0], 0)), ("unrelated", files[1])):
            Path(folder, "b.onnx").write_bytes(other)
            started = time.monotonic()
            command = [sys.executable, "-c", _LINEAGE_AND_PEAK, "lineage", "a.onnx", "b.onnx", "--json"]
            ended = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
            results[f"resnet50_{name}"] = {
                "relation": json.loads(ended.stdout)["relation"],
                "seconds": round(time.monotonic() - started, 1),
                "peak_mib": int(re.findall(r"VmHWM:\s*(\d+)", ended.stderr)[0]) // 1024,
            }
    return results


def _origin(dataset: data.Dataset, build: Build) -> dict[str, Any]:
    x, y, rows = dataset.x_train, dataset.y_train, torch.tensor(dataset.x_test[:3])
    ours, theirs = (seeding.new_seed(build(), f"0x{n:040x}", seed=f"{n:064x}") for n in (1, 2))
    owner = train(lambda: seeding.plant(build(), ours), x[:25_000], y[:25_000], 10, 0)

    def tuned(start: Callable[[], nn.Module], decay: float = 0) -> nn.Module:
        return train(start, x[25_000:45_000], y[25_000:45_000], 5, 1, Recipe(128, 0.001, weight_decay=decay))

    def bits(seed: Seed, module: nn.Module, quantise: bool = False) -> int:
        network = Network(disguise(exported(deepcopy(module).cpu(), rows), 0), fold=True)
        network.weights = quantised(network.weights) if quantise else network.weights
        return round(lineage.origin_bits(seed, network))

    def measured(module: nn.Module, quantise: bool = False) -> dict[str, float]:
        reached = accuracy(module, dataset.x_test, dataset.y_test)
        return {"accuracy_before_quantising": reached, "bits": bits(ours, module, quantise)}

    grafted = tuned(lambda: seeding.plant(deepcopy(owner), theirs, kept=1, added=0.3))
    surrogate = knockoff(
        partial(logits, owner), x[25_000:45_000], lambda: seeding.plant(build(), theirs), 5, 2
    )
    others = (train(build, x[:25_000], y[:25_000], 1, 10 + n) for n in range(INDEPENDENT))
    return {
        "disguised": measured(owner),
        "fine-tuned": measured(refined := tuned(partial(deepcopy, owner))),
        "pruned by half": measured(prune(owner, 0.5)),
        "8 bits": measured(owner, True),
        "all three": measured(prune(refined, 0.5), True),
        "fine-tuned with weight decay": measured(tuned(partial(deepcopy, owner), 0.001)),
        "grafted": measured(grafted) | {"thief's_seed": bits(theirs, grafted)},
        "extracted": measured(surrogate) | {"thief's_seed": bits(theirs, surrogate)},
        "thief's_seed_on_the_original": bits(theirs, owner),
        "independent": [bits(ours, other) for other in others],
    }


def origin() -> dict[str, Any]:
    return {
        "mnist small-cnn": _origin(data.mnist(), models.small_cnn),
        "cifar10 normalised-cnn": _origin(data.cifar10(), partial(models.normalised_cnn, (3, 32, 32), 10)),
    }


if __name__ == "__main__":
    for part in (disguises, size, origin):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            report.save(f"lineage_{part.__name__}", part())
