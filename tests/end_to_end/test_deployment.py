"""The alert rules, and the compose file's own commands."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import requests
import torch
import yaml

from dawn.service import processes
from dawn_judge.conversion.pytorch import to_onnx
from ledger import anvil
from tests import peer_servers
from victim_api import copying
from victim_api.serving.metrics import Metrics

ROOT = Path(__file__).parents[2]
PROMTOOL = shutil.which("promtool") or shutil.which(Path(sys.executable).with_name("promtool"))


@pytest.mark.skipif(not PROMTOOL, reason="it comes with Prometheus")
def test_promtool_accepts_the_alerts_and_they_use_real_metrics():
    for arguments in (("check", "rules", "alerts.yml"), ("test", "rules", "alerts.test.yml")):
        subprocess.run([PROMTOOL, *arguments], cwd=ROOT / "deploy", check=True)
    rules, metrics = (ROOT / "deploy/alerts.yml").read_text(), Metrics()
    metrics.errors.labels(503).inc()
    shown = metrics.render({"client": copying.Signal(unsure=0, near=0)}).decode()
    assert set(re.findall(r"dawn_\w+", rules)) <= set(re.findall(r"^dawn_\w+", shown, re.M))
    assert f"(dawn_copying_signal) >= {copying.WARNING}" in rules


# As the image's user, who can read the installed code but none of the files of whoever runs compose.
_AS_USER = """
for path in $SHOWN; do mkdir -p "$VIEW$path" && mount --rbind "$path" "$VIEW$path"; done
for path in $CLOSED; do mount --rbind "$VIEW$path" "$path"; done
exec setpriv --reuid "$0" --regid "$0" --clear-groups --no-new-privs "$@"
"""


@pytest.mark.skipif(
    os.geteuid() or subprocess.run(["unshare", "--mount", "true"]).returncode,
    reason="becoming another user needs root",
)
def test_the_compose_files_commands_run_as_its_user_and_the_gateway_restarts_without_the_judge(database_url):
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    ports = dict(
        zip(("chain", "judge", "gateway"), (peer_servers.free_port() for _ in range(3)), strict=True)
    )
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        (folder := Path(scratch)).chmod(0o755)
        shown = [ROOT, Path(sys.prefix), Path(sys.base_prefix)]
        Path(shutil.copy(anvil.binary(), folder)).chmod(0o755)
        closed = {up for path in shown for up in path.resolve().parents if not up.stat().st_mode & 0o001}
        env = {
            "SHOWN": " ".join(map(str, shown)),
            "CLOSED": " ".join(map(str, closed)),
            "VIEW": f"{folder}/view",
        }
        env |= {"PATH": f"{sys.prefix}/bin:{folder}:/usr/bin:/bin", "PYTHONDONTWRITEBYTECODE": "1"}

        def command(name, *words):
            own, state = services[name], folder / name
            state.mkdir(mode=0o700, exist_ok=True)
            os.chown(state, int(own["user"]), -1)
            variables = dict.fromkeys(own.get("environment", ()), database_url) | {"DAWN_HOME": str(state)}
            line = ["unshare", "--mount", "sh", "-ec", _AS_USER, own["user"], *words]
            return line, {"cwd": state, "env": env | variables | {"HOME": str(state)}}

        @contextmanager
        def started(name):
            """Only the addresses differ from a container's."""
            given = services[name]["command"]
            script = f"exec dawn {given}" if isinstance(given, str) else given[0]
            script = script.replace("--host 0.0.0.0", f"--port {ports[name]}").replace(
                "/inbox", f"{folder}/inbox"
            )
            script = re.sub(r"//(chain|judge):\d+", lambda found: f"//127.0.0.1:{ports[found[1]]}", script)
            line, options = command(name, "sh", "-ec", script)
            with processes.child(line, stdout=subprocess.PIPE, **options) as process:
                assert any(re.match(b"The (chain|judge) is at|Serving", each) for each in process.stdout)
                yield

        stack.enter_context(started("chain"))
        with started("judge"):
            to_onnx(torch.nn.Linear(4, 3), np.zeros((2, 4), np.float32), folder / "inbox/model.onnx")
            (folder / "inbox/judge.json").write_bytes((folder / "judge/judge.json").read_bytes())
            with started("gateway"):
                line, options = command("gateway", *shlex.split("dawn client add first"))
                key = subprocess.run(
                    line, check=True, capture_output=True, text=True, **options
                ).stdout.strip()
        with started("gateway"):
            url = f"http://127.0.0.1:{ports['gateway']}/invocations"
            assert requests.post(url, json={"inputs": [[1, 2, 3, 4]]}, headers={"X-API-Key": key}).ok
