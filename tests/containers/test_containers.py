"""The commands of docs/containers.md, with Docker or podman. `make containers` runs this."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import requests

from dawn import measurement
from dawn.inference.suspect import Suspect
from experiments.digits import digit_model, fresh_digits
from tests.support import eventually, scores
from tests.tint.cases import copy_from_scores

pytestmark = [pytest.mark.containers, pytest.mark.timeout(1800)]

ROOT = Path(__file__).parents[2]
JUDGE, GATEWAY = "http://127.0.0.1:8600", "http://127.0.0.1:8700"
BLOCKS = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/containers.md").read_text(), re.S)
ROWS = fresh_digits(50, 3)


class Project:
    """A copy of the source under a name of its own, so that no volume of a real deployment is touched."""

    def __init__(self, folder):
        self.folder, self._exports = folder, ""
        self._has_docker = not subprocess.run("docker compose ls", shell=True, capture_output=True).returncode
        listed = subprocess.check_output(
            ["git", "ls-files", "-co", "--exclude-standard"], cwd=ROOT, text=True
        )
        for name in listed.splitlines():
            if not name.startswith(("tests/", "docs/")) and (ROOT / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, folder / name)

    def run(self, script, given=""):
        """As in one shell, where what was exported stays."""
        script, self._exports = (
            self._exports + script,
            self._exports + "".join(re.findall("^export .*\n", script, re.M)),
        )
        if not self._has_docker:
            script = script.replace("docker compose", "podman-compose").replace("docker", "podman")
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = os.environ | {"PATH": path, "COMPOSE_PROJECT_NAME": "dawn-judge-trial"}
        done = subprocess.run(
            ["bash", "-ec", script], cwd=self.folder, env=env, input=given, text=True, capture_output=True
        )
        assert done.returncode == 0, (done.stdout + done.stderr)[-3000:]
        return done.stdout

    def python(self, service, program):
        return self.run(f"docker compose exec -T {service} python -", program)

    def dawn(self, arguments):
        return json.loads(self.run(f"docker compose exec -T gateway dawn {arguments} --json"))


def is_up(url):
    try:
        return requests.get(url, timeout=5).ok
    except requests.RequestException:
        return False


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    project, (judge, gateway, hearing, down) = Project(tmp_path_factory.mktemp("project")), BLOCKS
    inbox = project.folder / "inbox"
    try:
        project.run(judge)
        (inbox / "model.onnx").write_bytes(digit_model(0))
        np.save(inbox / "sample.npy", fresh_digits(2000, 1))
        project.run(gateway)
        eventually(lambda: is_up(f"{GATEWAY}/v2/health/ready"))
        key = (project.folder / "first.key").read_text().strip()
        api = Suspect(url=GATEWAY, model="model", format="oip-binary", auth=f"Bearer {key}")
        queries = fresh_digits(8000, 2)
        (inbox / "copy.onnx").write_bytes(copy_from_scores(queries, scores(api, queries)))
        yield SimpleNamespace(project=project, api=api, printed=project.run(hearing))
    finally:
        project.run(down)


def test_a_copy_is_convicted_by_a_judge_that_runs_this_source_in_its_sandbox(trial):
    assert re.search("^Case .*: demonstrated$", trial.printed, re.M)
    assert "Genuine, and it still stands" in trial.printed and "Isolation: landlock+seccomp" in trial.printed
    attested = trial.project.dawn("attest")
    assert attested["reproduced"] and attested["manifest"]["source"] == measurement.source_digest(ROOT)


def test_a_hostile_model_is_refused_and_the_gateway_cannot_reach_the_judges_database(trial):
    found = json.loads(
        trial.project.python("gateway", Path(__file__).with_name("hostile_owner.py").read_text())
    )
    assert found.pop("failed") == ["step-5"] and found == {"outcome": "rejected", "reaches_database": False}


def test_a_kill_and_a_restart_of_each_container_lose_nothing(trial):
    project, before = trial.project, scores(trial.api, ROWS)
    cases, identity = project.dawn("cases")["cases"], requests.get(f"{JUDGE}/judge.json").json()
    project.run("docker compose kill chain database judge gateway")
    project.run("for name in chain database judge gateway; do docker compose start $name; done")
    eventually(lambda: is_up(f"{JUDGE}/v1/health") and is_up(f"{GATEWAY}/v2/health/ready"), 180)
    assert requests.get(f"{JUDGE}/judge.json").json() == identity
    assert np.array_equal(scores(trial.api, ROWS), before)
    assert project.dawn("cases")["cases"] == cases and all(case["is_current"] for case in cases)
    assert "Genuine, and it still stands" in project.run(BLOCKS[2].splitlines()[-1])


def test_from_within_the_judge_is_confined_and_its_sandbox_reaches_no_key_and_no_network(trial):
    facts = json.loads(trial.project.python("judge", Path(__file__).with_name("from_within.py").read_text()))
    assert all(facts.pop("unsandboxed").values()) and not any(facts.pop("sandboxed").values())
    assert 500 < facts.pop("threads") < 1024
    assert facts == {
        "user": 10001,
        "capabilities": 0,
        "no_new_privileges": True,
        "becomes_root": False,
        "is_root_read_only": True,
        "memory": 10 << 30,
        "cores": 2,
    }
