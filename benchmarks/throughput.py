"""The gateway beside `dawn serve` and MLServer, with the witness on: at 32 connections, and at saturation.

All servers stay up and are loaded in turn, in a new order each round, so that the machine's drift hits them
alike. A gateway's rounds go on until its ratio is known to 0.05. With EARLIER set to a checkout of another
commit, its `dawn serve` is loaded too.
"""

import json
import os
import random
import re
import sys
import time
from contextlib import ExitStack, chdir
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
import torchvision
from scipy import stats

from benchmarks import kinds, processes, report
from benchmarks.load import Load
from benchmarks.rig import Rig, fill, rig
from benchmarks.scaling import timed
from dawn.service.home import Home
from dawn_judge.conversion import folders
from dawn_judge.conversion.pytorch import to_onnx
from experiments import data, texts, zoo
from tests import peer_servers
from victim_api import clients, judge_client, schema

Target = tuple[str, str]  # a URL and a key
_MOST_ROUNDS = 100
_PRECISION = 0.05
_CONNECTIONS = (16, 32, 128, 512)


def _ratio(own: list[dict[str, float]], other: list[dict[str, float]]) -> dict[str, float]:
    """The mean over the rounds, and half of its 95% interval."""
    ratios = [a["per_second"] / b["per_second"] for a, b in zip(own, other, strict=False)]
    margin = stats.t.ppf(0.975, len(ratios) - 1) * stats.sem(ratios)
    return {
        "ratio": round(float(np.mean(ratios)), 3),
        "margin": round(float(margin), 3),
        "rounds": len(ratios),
    }


def compare(
    targets: dict[str, Target],
    load: Load,
    seconds: int,
    least: int = 6,
    connections: dict[str, int] | None = None,
) -> dict[str, Any]:
    """A `ratio` is to the first target's throughput in the same round. The rest are medians."""
    runs: dict[str, list[dict[str, float]]] = {name: [] for name in targets}
    first, *others = targets
    ours = [name for name in others if not name.startswith(("mlserver", "earlier"))]
    waiting = list(targets)
    for number in range(_MOST_ROUNDS + 1):
        for name in random.sample(waiting, len(waiting)):
            url, key = targets[name]
            measured = load.run(
                f"{url}/v2/models/model/infer", key, seconds, (connections or {}).get(name, 32)
            )
            time.sleep(measured["p99_ms"] / 1000)  # requests that are still under way
            runs[name] += [measured] * bool(number)  # the first round warms up
        if number >= least:
            waiting = [
                first,
                *(name for name in ours if _ratio(runs[name], runs[first])["margin"] > _PRECISION),
            ]
        if len(waiting) == 1:
            break
    results: dict[str, Any] = {
        name: {field: median(run[field] for run in own) for field in own[0]} | _ratio(own, runs[first])
        for name, own in runs.items()
    }
    if rivals := [name for name in targets if name.startswith("mlserver")]:
        best = max(rivals, key=lambda name: results[name]["ratio"])
        results["to_best_mlserver"] = {name: _ratio(runs[name], runs[best]) for name in ours}
    print(json.dumps(results), file=sys.stderr, flush=True)
    return results


def _tinted(stand: Rig, model: Path, sample: Path, *options: object) -> Target:
    """A tint's strength does not affect its speed."""
    judge_client.join(home := Home(stand.folder / "tinted"), stand.court.judge)
    timed(home, "protect", model, "--sample", sample, "--probes", sample, "--name", "model", *options)
    key = clients.add(schema.connect(home), "client")
    return stand.start(home, "gateway", "up").url, key


def _of_images(stand: Rig, model: Path, sample: np.ndarray) -> dict[str, Target]:
    np.save(path := stand.folder / "sample.npy", sample)
    home, _, key = stand.owner(model)
    return {
        "serve": (stand.start(stand.court, "serve", model).url, ""),
        "tint": _tinted(stand, model, path, "--scale", "signed", "--logits"),
        "marks": (stand.start(home, "gateway", "up").url, key),
    }


def _mlservers(stack: ExitStack, model: Path) -> dict[str, Target]:
    """It speaks JSON only."""
    return {
        "mlserver": (stack.enter_context(peer_servers.mlserver(model)), ""),
        "mlserver_2_threads": (stack.enter_context(peer_servers.mlserver(model, threads=2)), ""),
        "mlserver_2_workers": (stack.enter_context(peer_servers.mlserver(model, workers=2)), ""),
    }


def mnist(stand: Rig) -> dict[str, Any]:
    (model := stand.folder / "model.onnx").write_bytes(zoo.onnx("victim").read_bytes())
    targets, images = _of_images(stand, model, zoo.mnist().x_train[:2000]), zoo.mnist().x_test[:2000]
    home, _, key = stand.owner(model)
    targets["marks_unhidden"] = (stand.start(home, "gateway", "up", "--no-hide-latency").url, key)
    if earlier := os.environ.get("EARLIER"):
        with chdir(earlier):  # from where Python then imports it
            targets["earlier_serve"] = (stand.start(stand.court, "serve", model).url, "")
    with ExitStack() as stack:
        results = {"json": compare(targets | _mlservers(stack, model), Load(images, binary=False), 2, 12)}
    return results | {"binary": compare(targets, Load(images, binary=True), 2)}


def saturated(stand: Rig) -> dict[str, Any]:
    """MNIST in JSON. Each server gets the number of connections with which it served most in a trial."""
    (model := stand.folder / "model.onnx").write_bytes(zoo.onnx("victim").read_bytes())
    targets, load = (
        _of_images(stand, model, zoo.mnist().x_train[:2000]),
        Load(zoo.mnist().x_test[:2000], False),
    )
    with ExitStack() as stack:
        targets |= _mlservers(stack, model)
        tried = {
            name: {count: load.run(f"{url}/v2/models/model/infer", key, 3, count) for count in _CONNECTIONS}
            for name, (url, key) in targets.items()
        }
        best = {name: max(own, key=lambda count: own[count]["per_second"]) for name, own in tried.items()}
        return {"tried": tried, "connections": best, "json": compare(targets, load, 3, 8, best)}


def resnet18(stand: Rig) -> dict[str, Any]:
    """Its weights do not affect its speed, so they are random."""
    images = torch.nn.functional.interpolate(torch.tensor(data.cifar10().x_test[:2000]), 224, mode="bilinear")
    model = to_onnx(torchvision.models.resnet18(), images[:2], stand.folder / "model.onnx")
    targets, some = _of_images(stand, model, images.numpy()), images[:40].numpy()
    return {name: compare(targets, Load(some, name == "binary"), 4) for name in ("json", "binary")}


def minilm(stand: Rig) -> dict[str, Any]:
    """It needs BANKING77, the folder of that data set."""
    model = folders.onnx_of(texts.downloaded(kinds.MINILM))
    asked = [
        re.sub("[^A-Za-z ]", "", text) for text in texts.banking77(Path(os.environ["BANKING77"]), "test")[0]
    ]
    (sample := stand.folder / "sample.txt").write_text("\n".join(asked))
    plain = stand.start(stand.court, "serve", model, "--name", "model").url
    targets = {"serve": (plain, ""), "tint": _tinted(stand, model, sample)}
    return {name: compare(targets, Load(asked, name == "binary"), 2) for name in ("json", "binary")}


def store_size(stand: Rig) -> dict[str, Any]:
    targets, gateways = {}, {}
    for count in (1000, 1_000_000):
        home, registration, key = stand.owner(zoo.onnx("victim"))
        fill(home, registration, zoo.mnist().x_train, count)
        gateways[str(count)] = gateway = stand.start(home, "gateway", "up")
        targets[str(count)] = (gateway.url, key)
    results = compare(targets, Load(zoo.mnist().x_test[:2000], binary=False), 2)
    for name, gateway in gateways.items():
        results[name]["worker_peak_mib"] = max(
            map(processes.peak_mib, processes.children(gateway.process.pid))
        )
    return results


if __name__ == "__main__":
    for part in (mnist, saturated, resnet18, store_size, minilm):
        if part.__name__ in sys.argv[1:] or (len(sys.argv) == 1 and part is not minilm):
            with rig() as stand:
                report.save(f"throughput_{part.__name__}", part(stand))
