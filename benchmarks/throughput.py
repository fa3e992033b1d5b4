"""The gateway beside `dawn serve` and MLServer, with 32 connections and the witness on.

All servers stay up and are loaded in turn, several times, so that the machine's drift hits them alike.
"""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import torchvision

from benchmarks import processes, report
from benchmarks.load import Load
from benchmarks.rig import Rig, fill, rig
from experiments import data, peers, zoo
from experiments.export import to_onnx

Target = tuple[str, str]  # a URL and a key


def compare(targets: dict[str, Target], load: Load, seconds: int, rounds: int) -> dict[str, Any]:
    """Medians over the rounds. `ratio` is the throughput over the first target's in the same round."""
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in targets}
    for number in range(rounds + 1):
        for name, (url, key) in targets.items():
            measured = load.run(f"{url}/v2/models/model/infer", key, seconds if number else 3)
            time.sleep(measured["p99_ms"] / 1000)  # requests that are still under way
            runs[name] += [measured] * bool(number)  # the first round warms up
    first, results = next(iter(runs.values())), {}
    for name, own in runs.items():
        ratios = [round(a["per_second"] / b["per_second"], 3) for a, b in zip(own, first, strict=True)]
        results[name] = {field: median(run[field] for run in own) for field in own[0]} | {
            "ratio": median(ratios),
            "ratios": ratios,
        }
        print(name, results[name], file=sys.stderr, flush=True)
    return results


def against_others(
    stand: Rig, model: Path, images: np.ndarray, scale: Any, seconds: int, rounds: int
) -> dict[str, Any]:
    with ExitStack() as stack:
        targets = {"serve": (stand.start(stand.court, "serve", model).url, "")}
        for name, options in (("gateway", []), ("gateway_unhidden", ["--no-hide-latency"])):
            home, _, key = stand.owner(model, scale)
            targets[name] = (stand.start(home, "gateway", "up", *options).url, key)
        # MLServer in both of its forms. It speaks JSON only.
        others = {
            "mlserver": (stack.enter_context(peers.mlserver(model, threads=2)), ""),
            "mlserver_2_workers": (stack.enter_context(peers.mlserver(model, workers=2)), ""),
        }
        results = {"json": compare(targets | others, Load(images, binary=False), seconds, rounds)}
    return results | {"binary": compare(targets, Load(images, binary=True), seconds, rounds)}


def mnist(stand: Rig) -> dict[str, Any]:
    model = stand.folder / "model.onnx"
    model.write_bytes(zoo.onnx("victim").read_bytes())
    return against_others(stand, model, zoo.mnist().x_test[:2000], "signed", 5, 5)


def resnet18(stand: Rig) -> dict[str, Any]:
    """Its weights do not affect its speed, so they are random."""
    images = torch.nn.functional.interpolate(torch.tensor(data.cifar10().x_test[:40]), 224, mode="bilinear")
    model = to_onnx(torchvision.models.resnet18(), images[:2], stand.folder / "model.onnx")
    return against_others(stand, model, images.numpy(), "signed", 15, 5)


def store_size(stand: Rig) -> dict[str, Any]:
    targets, gateways = {}, {}
    for count in (1000, 1_000_000):
        home, registration, key = stand.owner(zoo.onnx("victim"))
        fill(home, registration, zoo.mnist().x_train, count)
        gateways[str(count)] = gateway = stand.start(home, "gateway", "up")
        targets[str(count)] = (gateway.url, key)
    results = compare(targets, Load(zoo.mnist().x_test[:2000], binary=False), 5, 7)
    for name, gateway in gateways.items():
        results[name]["worker_peak_mib"] = max(
            map(processes.peak_mib, processes.children(gateway.process.pid))
        )
    return results


if __name__ == "__main__":
    for part in (mnist, resnet18, store_size):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with rig() as stand:
                report.save(f"throughput_{part.__name__}", part(stand))
