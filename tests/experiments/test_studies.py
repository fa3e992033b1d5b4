import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from attacks.removal import ATTACKS
from dawn.inference.model import Model
from dawn.service import cache, processes
from experiments import studies
from experiments.digits import digits
from experiments.services import DAWN
from judge.operator_data import OperatorData
from tests import peer_servers
from tests.support import eventually, run

pytestmark = pytest.mark.slow


def study(name, out, *options):
    status, printed, errors = run("study", "run", name, "--out", out, "--workers", 1, "--json", *options)
    assert status == 0, errors
    assert json.loads(printed) == json.loads((out / "results.json").read_text())
    return json.loads(printed)["rows"], errors


def one(rows, **fields):
    (row,) = (row for row in rows if fields.items() <= row.items())
    return row


FINDINGS = {
    "embedding": lambda rows: one(rows, regularisation="plain")["watermark_accuracy"] > 50,
    "mapping": lambda rows: (
        one(rows, mapping="robust", change="noise 0.05")["copies_marked"]
        > 2 * one(rows, mapping="identity", change="noise 0.05")["copies_marked"] + 50
    ),
    "extraction": lambda rows: (
        [row["attack"] for row in rows] == ["prada-jbda", "prada-t-rnd", "knockoff"]
        and all(row["victim_accuracy"] - 13 < row["test_accuracy"] < row["victim_accuracy"] for row in rows)
        and all(row["queries"] == 800 and row["score_bits"] + row["charge"] > 8 for row in rows)
        and one(rows, attack="knockoff")["score_bits"] > 20
    ),
    "removal": lambda rows: (
        len(rows) == len(ATTACKS) + 1
        and one(rows, attack="innocent")["score_bits"] < 0 < one(rows, attack="plain")["score_bits"]
    ),
    "tint": lambda rows: (
        all(row["labels_changed"] == 0 for row in rows if "strength" in row)
        and one(rows, copy="neural")["tint_bits"] > 0
        and one(rows, refusing_copy="boosted", refused=0.07)["bits_left"]
        < one(rows, copy="boosted")["tint_bits"]
        and all(
            row["tint_bits"] < 0
            for row in rows
            if row.get("copy") in ("of the untinted model", "none: the same data")
        )
    ),
    "escape": lambda rows: (
        one(rows, thief="labels-alone", learner="boosted", budget=0)["z"]
        < 4
        < one(rows, thief="plain", learner="small", budget=0)["z"]
        and [row["owner_accuracy_lost"] != 0 for row in rows if "least_accuracy_lost" in row] == [False, True]
    ),
    "tint-removal": lambda rows: (
        one(rows, attack="innocent")["tint_bits"] < 0 < one(rows, attack="nearest-recognition")["tint_bits"]
        and one(rows, attack="nearest-recognition")["marks_bits"]
        < 0
        < one(rows, attack="plain")["marks_bits"]
    ),
    "chat": lambda rows: (
        one(rows, suspect="reseller")["z"] > 4 > one(rows, suspect="small student, 0% tinted")["z"]
        and one(rows, suspect="small student, 0% tinted")["outcome"] != "demonstrated"
        and not any(row.get("demonstrated") for row in rows)
    ),
    "collusion": lambda rows: (
        one(rows, colluders=35)["median_client_bits"] < 0 < one(rows, colluders=35)["pooled_bits"]
    ),
    "detection": lambda rows: (
        one(rows, method="exact look-up")["triggers_flagged"] == 0
        and one(rows, method="nearest neighbour")["triggers_flagged"] > 90
    ),
    "false-claims": lambda rows: (
        not any(row.get("wrong_outcomes", row["demonstrated"]) for row in rows)
        and one(rows, forgery="ask-first")["paper"] == 100
    ),
    "misalignment": lambda rows: (
        one(rows, differs_in="initialisation", **{"as": "trained"})["layer_1"]
        > 2 * one(rows, differs_in="batch order", **{"as": "trained"})["layer_1"]
    ),
    "membership": lambda rows: (
        all(row["train_accuracy"] > row["test_accuracy"] + 10 for row in rows if "start" in row)
        and all(
            one(rows, attack=name)["auc"] > 0.6
            for name in ("offline LiRA", "offline RMIA", "ours, as chosen")
        )
        and one(rows, features="black-box")["auc"] > 0.55
        and one(rows, features="last layer", scenario="S7 activations")["auc"] > 0.55
    ),
}


@pytest.mark.presets
@pytest.mark.parametrize("name", studies.SUMMARIES)
def test_the_quick_preset_finds_what_it_should_and_resumes(name, tmp_path):
    rows, _ = study(name, tmp_path)
    assert FINDINGS[name](rows), rows
    assert sys.float_info.min / 2 > 0  # the processor is left as it was found
    for figure in studies.load(name).figures:  # empty axes would have no colour
        assert (
            Image.open(tmp_path / f"{figure}.png").convert("RGB").convert("HSV").getextrema()[1][1] > 100
        ), figure
    again, progress = study(name, tmp_path)
    assert again == rows and progress.count("\n") == 1


def test_a_user_audits_their_own_architecture_and_data(tmp_path):
    rows, labels = digits()
    np.savez(tmp_path / "own.npz", x_train=rows, y_train=labels)
    (tmp_path / "net.py").write_text(
        "from torch import nn\n"
        "def net(shape, classes):\n"
        "    return nn.Sequential(nn.Linear(shape[0], 24), nn.Tanh(), nn.Linear(24, classes))\n"
    )
    options = ("--data", tmp_path, "--dataset", "own", "--model", f"{tmp_path}/net.py:net")
    found, _ = study("membership", tmp_path / "out", *options)
    assert one(found, attack="ours, as chosen")["dataset"] == "own"
    screening = [
        Model(file)(rows).argmax(axis=1)
        for file in OperatorData(tmp_path / "out/shadows/own", None).shadows()
    ]
    assert len(screening) == 3 and all((each == labels).mean() > 0.3 for each in screening)


def test_a_missing_data_set_is_named_before_any_training(tmp_path):
    status, _, errors = run("study", "run", "removal", "--preset", "cpu", "--out", tmp_path)
    assert status == 1 and "gtsrb is missing" in errors and not list(tmp_path.iterdir())


def test_a_ray_cluster_gives_the_rows_of_a_local_run(tmp_path):
    # With a cluster file in its home, Ray does not ask cloud providers' metadata services where it is.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    port = peer_servers.free_port()
    env = os.environ | {
        "HOME": str(tmp_path),
        "DAWN_CACHE": str(cache.folder()),
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    env |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # keeps it on loopback
    ray = Path(sys.executable).with_name("ray")
    subprocess.run([ray, "get-auth-token", "--generate"], env=env, check=True, capture_output=True)
    start = [ray, "start", "--head", "--block", f"--port={port}"]
    start += ["--num-cpus=1", "--num-gpus=0", "--include-dashboard=false", "--object-store-memory=100000000"]
    local, _ = study("embedding", tmp_path / "local")
    with (
        (tmp_path / "log").open("w") as log,
        processes.child(start, env=env, stdout=log, stderr=log),
    ):
        eventually(lambda: "Ray runtime started" in (tmp_path / "log").read_text())
        command = [
            *DAWN,
            "study",
            "run",
            "embedding",
            "--out",
            tmp_path / "ray",
            "--ray",
            f"127.0.0.1:{port}",
        ]
        ended = subprocess.run([*command, "--json"], env=env, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    for ours, theirs in zip(local, json.loads(ended.stdout)["rows"], strict=True):
        assert ours["triggers"] == theirs["triggers"]
        assert ours["score_bits"] == pytest.approx(theirs["score_bits"], rel=0.2)
