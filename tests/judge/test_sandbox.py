"""What a confined process can do, and models built to exhaust the judge."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from dataclasses import replace
from multiprocessing import Pipe
from pathlib import Path

import numpy as np
import pytest
import requests
from onnx import TensorProto, helper

from attacks import forger
from attacks.simulation import SUSPECT
from dawn import filings
from experiments.digits import onnx_of
from judge.isolation import calls
from judge.isolation.channel import Channel
from tests.support import eventually
from victim_api import cases
from victim_api.judge_client import JudgeClient

# Each attempt runs once unconfined, where it must work, so that the test can fail.
PROBE = """
import json, os, socket, sys
import pyseccomp
from judge.isolation import sandbox
mode, port, key, folder = sys.argv[1:]
attempts = {
    "listener": lambda: socket.socket().connect(("127.0.0.1", int(port))),
    "read the key": lambda: open(key).read(),
    "list its folder": lambda: os.listdir(os.path.dirname(key)),
    "write": lambda: open(folder + "/new", "w").close(),
    "truncate": lambda: os.truncate(folder + "/old", 0),
    "delete": lambda: os.unlink(folder + "/old"),
    "start a process": lambda: os.fork() or os._exit(0),
    "signal": lambda: os.kill(os.getpid(), 0),
}
if os.geteuid() == 0:
    os.setgroups([]), os.setgid(65534), os.setuid(65534)
    sandbox.libc.prctl(4, 1, 0, 0, 0)
    sandbox.readable = set  # this user may be unable to open root's Python
if mode == "confined":
    sandbox.confine()
done = []
for name, attempt in attempts.items():
    try:
        attempt()
        done.append(name)
    except PermissionError:
        pass
print(json.dumps([len(attempts), done]))
"""


@pytest.fixture
def shared_folder():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


@pytest.mark.parametrize("mode", ["confined", "free"])
def test_an_unprivileged_process_confines_itself(mode, shared_folder):
    for name in ("keys.json", "old"):
        (shared_folder / name).write_text("secret")
        (shared_folder / name).chmod(0o666)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        arguments = [mode, listener.getsockname()[1], shared_folder / "keys.json", shared_folder]
        command = [sys.executable, "-c", PROBE, *map(str, arguments)]
        tried, done = json.loads(
            subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
        )
    assert len(done) == (0 if mode == "confined" else tried), done


WITHOUT_LANDLOCK = """
import errno, pyseccomp
from dawn_cli.main import main
calls = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
calls.add_rule(pyseccomp.ERRNO(errno.ENOSYS), 444)
calls.load()
main()
"""


def test_without_isolation_the_judge_refuses_to_start(own_judge):
    command = [
        sys.executable,
        "-c",
        WITHOUT_LANDLOCK,
        "judge",
        "up",
        "--home",
        own_judge.home.path,
        "--port",
        "0",
    ]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1 and "Landlock" in ended.stderr and "--unsafe-no-sandbox" in ended.stderr


def bomb(kind):
    """A model whose cost is its largest input: harmless on zeros, which is all that registering tries."""
    node = helper.make_node
    nodes = [
        node("ReduceMax", ["input"], ["most"], keepdims=0),
        node("Cast", ["most"], ["count"], to=TensorProto.INT64),
    ]
    weights = {"zero": np.float32(0), "axis": np.int64([0]), "scale": np.int64(10**6)}
    nodes.append(node("Mul", ["count", "scale"], ["huge"]))
    if kind == "memory":
        nodes += [
            node("Unsqueeze", ["huge", "axis"], ["shape"]),
            node("ConstantOfShape", ["shape"], ["filled"]),
            node("ReduceSum", ["filled"], ["nothing"], keepdims=0),
        ]
    else:
        value = helper.make_tensor_value_info
        state = [("go", TensorProto.BOOL, []), ("x", TensorProto.FLOAT, [])]
        body = helper.make_graph(
            [node("Identity", [name], [f"{name}2"]) for name, _, _ in state],
            "body",
            [value("i", TensorProto.INT64, []), *(value(*each) for each in state)],
            [value(f"{name}2", *rest) for name, *rest in state],
        )
        nodes.append(node("Loop", ["huge", "", "zero"], ["nothing"], body=body))
    return onnx_of([*nodes, node("Add", ["input", "nothing"], ["scores"])], weights, [3], 3)


@pytest.mark.parametrize(("kind", "cause"), [("memory", "out of memory"), ("time", "was stopped")])
def test_a_model_that_exhausts_its_worker_is_stopped_while_the_judge_serves(party, own_judge, kind, cause):
    with own_judge.start("judge", "up", "--worker-seconds", 12, "--worker-memory", 1500) as judge:
        owner, rows = party(own_judge.home.judge), np.float32([[2000, 1, 0], [0, 2000, 1]])
        owner.register(bomb(kind))
        claimant = replace(forger.at_home(owner.home), model=lambda rows: rows)
        claimant.draw(records := claimant.records(rows))
        client = JudgeClient(owner.home)
        case = client.file(filings.pack(*claimant.witnessed(SUSPECT, records, rows)), claimant.commitment)

        def decided():
            assert requests.get(f"{judge.url}/v1/health").ok
            claimant.draw(claimant.records(rows))
            return client.view(case).verdict

        eventually(decided)
        verdict = cases.await_verdict(owner.home, case).verdict
    assert (verdict.outcome, verdict.isolation) == (
        "rejected",
        "landlock+seccomp",
    ) and cause in verdict.reason


def test_arrays_and_bytes_cross_the_channel_whole():
    ours, theirs = map(Channel, Pipe())
    ours.send(calls.Ask(np.eye(2, dtype=np.float32)))
    ours.send(calls.WatermarksEntry(b"\xff\0"))
    assert theirs.receive(calls.Ask).row.tobytes() == np.eye(2, dtype=np.float32).tobytes()
    assert theirs.receive(calls.WatermarksEntry).root == b"\xff\0"
