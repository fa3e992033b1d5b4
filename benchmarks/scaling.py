"""The main job at its usual size, and at ten times the clients, the triggers or the model.

The suspect is independent, which is the worst case: the judge tests the pooled log to its end.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import requests
from torch import nn

from attacks.training import seeded
from benchmarks import processes, report
from benchmarks.rig import Rig, rig
from dawn.service.home import Home
from dawn_judge.conversion.pytorch import to_onnx
from experiments.services import DAWN
from ledger import accounts
from ledger.board import Board
from victim_api import judge_client

USUAL = {"clients": 200, "triggers_each": 10, "model_mib": 8}


def _model(path: Path, mib: int) -> Path:
    width = 256 * mib
    with seeded(mib):
        layers = nn.Sequential(nn.Linear(64, 512), nn.ReLU(), nn.Linear(512, width), nn.ReLU())
        layers.extend([nn.Linear(width, 512), nn.ReLU(), nn.Linear(512, 10)])
    return to_onnx(layers, np.zeros((2, 64), np.float32), path)


def timed(
    home: Home, *arguments: object, beside: int | None = None
) -> tuple[dict[str, Any], dict[str, float]]:
    """A command's result, and its cost. The memory is that of its process, plus the tree `beside` it."""
    command, started, peak = (
        [*DAWN, *map(str, arguments), "--home", str(home.path), "--json"],
        time.monotonic(),
        0,
    )
    with (
        (output := home.path / "output").open("w") as file,
        subprocess.Popen(command, stdout=file) as process,
    ):
        while process.poll() is None:
            peak = max(peak, sum(processes.tree_mib(pid) for pid in (process.pid, beside) if pid))
            time.sleep(0.1)
    if process.returncode:
        sys.exit(f"dawn {arguments[0]} failed")
    return json.loads(output.read_text()), {"seconds": round(time.monotonic() - started, 1), "mib": peak}


def _job(stand: Rig, clients: int, triggers_each: int, model_mib: int) -> dict[str, Any]:
    home, random = Home(stand.folder / "owner"), np.random.default_rng(0)
    judge_client.join(home, stand.court.judge)
    model = _model(stand.folder / "model.onnx", model_mib)
    costs: dict[str, Any] = {"register": timed(home, "model", "register", model)[1]}

    gateway = stand.start(home, "gateway", "up", "--rate", 1, "--workers", 1, "--trusted-header", "X-User")
    started = time.monotonic()
    for client in range(clients):
        body = {"inputs": random.normal(0, 50, (triggers_each, 64)).tolist()}
        requests.post(
            f"{gateway.url}/invocations", json=body, headers={"X-User": str(client)}
        ).raise_for_status()
    costs["serve"] = {
        "seconds": round(time.monotonic() - started, 1),
        "mib": processes.tree_mib(gateway.process.pid),
    }
    costs |= {name: timed(home, "watermark", name)[1] for name in ("status", "commit")}

    rival = stand.start(home, "serve", _model(stand.folder / "rival.onnx", 1), "--workers", 1)
    (suspect := stand.folder / "suspect.toml").write_text(
        f'url = "{rival.url}"\nmodel = "rival"\nrequests_per_second = 1000'
    )
    verdict, costs["claim"] = timed(home, "claim", "--suspect", suspect, beside=stand.judge.process.pid)
    return costs | {field: verdict[field] for field in ("outcome", "triggers_shown")}


def _gas(stand: Rig) -> dict[int, int]:
    board, account, results = Board.of(stand.court), accounts.load_or_create(stand.court.account), {}
    for count in (1, 1_000_000):
        entry = board.commit_watermarks(account, os.urandom(32), os.urandom(32), count)
        results[count] = board.node.web3.eth.get_block(entry.block)["gasUsed"]
    return results


def _start_up() -> dict[str, float]:
    def seconds(command: list[str]) -> float:
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - started

    commands = {"python": [sys.executable, "-c", "pass"], "dawn --help": [*DAWN, "--help"]}
    return {
        name: round(median(seconds(arguments) for _ in range(9)), 3) for name, arguments in commands.items()
    }


def main() -> None:
    results: dict[str, Any] = {"sizes": USUAL, "start_up_seconds": _start_up()}
    for grown in ("usual", *USUAL):
        with rig() as stand:
            results[grown] = _job(
                stand, **{name: size * (10 if name == grown else 1) for name, size in USUAL.items()}
            )
            if grown == "usual":
                results["gas"] = _gas(stand)
        print(grown, results[grown], file=sys.stderr, flush=True)
    report.save("scaling", results)


if __name__ == "__main__":
    main()
