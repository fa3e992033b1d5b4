"""Slow clients, oversized input, stuck replicas and full disks."""

import gzip
import io
import json
import os
import resource
import shutil
import signal
import socket
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
import requests
from PIL import Image

from benchmarks import processes
from dawn import limits
from dawn.errors import InvalidInput, Unavailable
from dawn.inference.model import Model
from dawn.service import files
from dawn.service.home import Home
from experiments.digits import digit_model, fresh_digits, random_linear
from tests.support import Party, eventually, scores, scripted
from victim_api import gateway, schema

HALVES = (
    b"POST /invocations HTTP/1.1\r\nHost: x",
    b"POST /v1/draws HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n{",
)


@pytest.fixture(scope="module")
def served(court, tmp_path_factory):
    owner = Party(tmp_path_factory.mktemp("stressed"), court.file)
    owner.register(random_linear((3, 16, 16), 10), "--scale", "unit")
    with owner.start("gateway", "up", "--rate", 0.3) as service:
        api = owner.api(service.url)
        yield SimpleNamespace(api=api, url=service.url, worker=processes.children(service.process.pid)[0])


def test_honest_clients_are_answered_beside_a_thousand_half_sent_requests(served, court):
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    with ExitStack() as stack:
        opened = []
        for url in map(urlsplit, (served.url, court.url)):
            for number in range(1000):
                opened.append(stack.enter_context(socket.create_connection((url.hostname, url.port), 60)))
                opened[-1].sendall(HALVES[number % 2])
        rows = np.float32(np.random.default_rng(0).random((40, 3, 16, 16)))
        plain = Model(random_linear((3, 16, 16), 10))(rows).argmax(axis=1)
        assert (scores(served.api, rows).argmax(axis=1) != plain).any()  # so the judge has answered too
        opened[-1].setblocking(False)
        with pytest.raises(BlockingIOError):  # they were still there
            opened[-1].recv(1)
        for each in opened[::1000]:
            with suppress(ConnectionResetError):
                assert each.recv(1) == b""


def png(width, height, mode):
    Image.new(mode, (width, height)).save(file := io.BytesIO(), "PNG", compress_level=1)
    return file.getvalue()


def test_oversized_input_is_refused_within_a_gibibyte(served):
    resource.prlimit(served.worker, resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    def post(path, body, **headers):
        return requests.post(
            served.url + path, body, headers={"Authorization": served.api.auth} | headers
        ).status_code

    fillers = (b"0,", b"0.5,", b"[],", b"{},", b'"ab",')
    bombs = [gzip.compress(b'{"inputs":[' + each * (60_000_000 // len(each)) + b"0]}", 1) for each in fillers]
    bombs += [
        gzip.compress(b'{"inputs":[' + b"0.5," * 7_900_000 + b"0]}", 1),
        gzip.compress(bytes(70 * limits.MIB), 1),
    ]
    with ThreadPoolExecutor(8) as pool:
        assert set(
            pool.map(lambda each: post("/invocations", each, **{"Content-Encoding": "gzip"}), bombs)
        ) == {413}
        large = [png(6300, 6300, "1"), png(6300, 6300, "LA")] * 2
        assert set(pool.map(lambda each: post("/predictions/model", each), large)) == {200}
    assert [post("/predictions/model", png(*size, "1")) for size in ((39_000_000, 1), (7000, 7000))] == [
        413,
        413,
    ]
    assert processes.peak_mib(served.worker) < 900


def test_many_small_files_cannot_stand_for_too_many_pixels():
    kind = Model(random_linear((3, 16, 16), 10), scale="unit").input_kind
    with pytest.raises(InvalidInput, match="pixels in all"):
        kind.from_files([png(6300, 6300, "1")] * 11)


def test_a_paused_replica_holds_up_the_others_only_until_its_transaction_is_ended(party, database_url):
    owner, database = party(), ("--database", database_url)
    owner.register(digit_model(0))
    with (
        owner.start("gateway", "up", *database) as service,
        closing(schema.connect(owner.home, database_url)) as paused,
    ):
        api = owner.api(service.url, "customer", *database)
        with pytest.raises(Unavailable), paused.direct() as db:
            db.execute("UPDATE series SET rows = rows")
            assert scores(api, fresh_digits(5, 0)).shape == (5, 10)
            db.execute("SELECT 1")


def test_a_gateway_whose_store_is_locked_is_not_ready_and_does_not_hang(party):
    owner = party()
    owner.register(digit_model(0))
    with owner.start("gateway", "up") as service, closing(schema.connect(owner.home)) as paused:
        api, ready = owner.api(service.url), f"{service.url}/v2/health/ready"
        with paused.direct():
            with pytest.raises(Unavailable, match="503"):
                scores(api, fresh_digits(5, 0))
            assert requests.get(ready).status_code == 503
        eventually(lambda: requests.get(ready).ok)


def test_a_full_disk_is_not_ready(tmp_path, monkeypatch):
    database = schema.connect(Home(tmp_path))
    database.ping()
    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="nearly full"):
        patch.setattr(limits, "FREE_BYTES", shutil.disk_usage(tmp_path).total)
        database.ping()
    with pytest.raises(Unavailable, match="full"), database.direct() as db:
        db.execute("PRAGMA max_page_count = 1")
        db.execute("INSERT INTO unmarked VALUES (0, 0, x'00', zeroblob(1000000), 0)")
    with pytest.raises(Unavailable, match="full"):
        database.ping()


def test_a_new_files_folders_are_synced(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(
        os, "fsync", lambda handle: synced.append(Path(os.readlink(f"/proc/self/fd/{handle}")))
    )
    files.write(tmp_path / "new/key", b"secret")
    assert (synced[0], synced[-1]) == (tmp_path, tmp_path / "new")
    files.write_folder(tmp_path / "new/version", {"key": b"secret"})
    assert synced[-2:] == [tmp_path / "new/.new", tmp_path / "new"]


def test_metrics_leave_no_folder_behind_even_after_a_kill(party, tmp_path, monkeypatch):
    owner = party()
    owner.register(digit_model(0))
    monkeypatch.setenv("TMPDIR", scratch := tempfile.mkdtemp(dir=tmp_path))
    with owner.start("gateway", "up") as killed:
        (worker,) = processes.children(killed.process.pid)
        os.kill(killed.process.pid, signal.SIGKILL)
        eventually(lambda: not processes.peak_mib(worker))  # it follows its master
    (left,) = Path(scratch).glob("dawn-*")
    with owner.start("gateway", "up"):
        assert not left.exists() and len(list(Path(scratch).glob("dawn-*"))) == 1
    assert not list(Path(scratch).glob("dawn-*"))


def test_no_error_shows_the_upstreams_address(party):
    owner, model, failing = party(), Model(digit_model(0)), []
    owner.register(digit_model(0))

    def upstream(request, body):
        if failing:
            return failing[-1]
        given = json.loads(body)
        return 200, {}, {"predictions": model(np.float32(given.get("instances") or given["inputs"])).tolist()}

    with scripted(upstream) as url:
        described = owner.write("upstream.toml", f'url = "{url}"\nformat = "mlflow"')
        with owner.start("gateway", "up", "--upstream", described) as service:
            key = {"Authorization": owner.api(service.url).auth}
            for status, headers, shown in (
                (429, {"Retry-After": 7}, 429),
                (503, {"Retry-After": 7}, 429),
                (503, {}, 503),
            ):
                failing.append((status, headers, {}))
                reply = requests.post(f"{service.url}/invocations", json={"inputs": [[0] * 64]}, headers=key)
                assert reply.status_code == shown and "127.0.0.1" not in reply.text


def test_a_function_that_is_not_the_registered_model_is_refused_at_once(party):
    owner = party()
    owner.register(digit_model(0))
    with pytest.raises(InvalidInput, match="does not give the registered model's answers"):
        gateway.protect(Model(random_linear((64,), 10)), owner.home.path)
