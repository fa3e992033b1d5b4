"""A million requests over two replicas on PostgreSQL, with kills, pauses and a change of key.

Every request holds one new row. The first replica is never killed, so that its memory can be followed.
"""

import asyncio
import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import count, cycle
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import uvloop

from benchmarks import processes, report
from benchmarks.kills import Supervised
from benchmarks.rig import Rig, rig
from dawn.inference.endpoint import Endpoint
from dawn.inference.formats import oip
from dawn.inference.remote import Remote
from dawn.outputs.answers import log_probabilities, near_tie
from experiments.digits import random_linear
from tests import peer_servers
from victim_api import calibration, clients, schema

_CONNECTIONS = 32  # to each replica
_PARTS = 20  # after each comes a fault, and a reading of memory and disk
_CLASSES = 10


class Traffic:
    def __init__(self, total: int, key: str) -> None:
        self.rows = np.random.default_rng(0).standard_normal((total, 16), np.float32)
        self.key, self.done, self.statuses = key, 0, Counter[str]()
        self.given, self.times = np.full(total, -1), np.zeros((total, 2))
        self._numbers = count()
        sample = oip.write_request("input", self.rows[:1], True)
        self._json = sample.body[: -self.rows[0].nbytes]
        headers = {**sample.headers, "Host": "gateway", "Content-Length": len(sample.body)}
        self._head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())

    async def connection(self, url: str) -> None:
        """A row is sent again until it is answered."""
        place, writer = urlsplit(url), None
        while (number := next(self._numbers)) < len(self.rows):
            while self.given[number] < 0:
                started = time.monotonic()
                try:
                    if writer is None:
                        reader, writer = await asyncio.open_connection(place.hostname, place.port)
                    head = (
                        f"POST /v2/models/model/infer HTTP/1.1\r\n{self._head}X-API-Key: {self.key}\r\n\r\n"
                    )
                    writer.write(head.encode() + self._json + self.rows[number].tobytes())
                    answer = (await reader.readuntil(b"\r\n\r\n")).lower()
                    body = await reader.readexactly(int(answer.split(b"\ncontent-length: ")[1].split()[0]))
                    status = answer[9:12].decode()
                except (OSError, asyncio.IncompleteReadError):
                    writer, status = None, "no connection"
                self.statuses[status] += 1
                if status == "200":
                    self.given[number] = np.frombuffer(body[-4 * _CLASSES :], np.float32).argmax()
                    self.times[number], self.done = (started, time.monotonic() - started), self.done + 1
                else:
                    await asyncio.sleep(0.5)

    def median_seconds(self, start: float, end: float) -> float:
        return float(np.median(self.times[(start < self.times[:, 0]) & (self.times[:, 0] < end), 1]))


def _pause(pid: int, seconds: float) -> None:
    os.kill(pid, signal.SIGSTOP)
    time.sleep(seconds)
    os.kill(pid, signal.SIGCONT)


def run(stand: Rig, stack: ExitStack, total: int) -> dict[str, Any]:
    url = stack.enter_context(peer_servers.postgres()).create("gateway")
    (file := stand.folder / "model.onnx").write_bytes(random_linear((16,), _CLASSES))
    home, registration, _ = stand.owner(file, None, calibration.Choice(noise=0.01))
    database, memo_rows = stack.enter_context(closing(schema.connect(home, url))), total // 10
    command = ("gateway", "up", "--workers", 1, "--database", url, "--memo-rows", memo_rows)
    steady, shaky = (Supervised(stack, home, *command) for _ in range(2))
    traffic, (worker,) = (
        Traffic(total, clients.add(database, "client")),
        processes.children(steady.service.process.pid),
    )
    readings, regions, faults, stalls = [], [], Counter[str](), []

    def stall() -> None:
        started = time.monotonic()
        _pause(processes.children(stand.judge.process.pid)[0], 3)
        stalls.append((started, time.monotonic()))

    def rotate() -> None:
        key, _ = clients.rotate(database, "client", 10)
        time.sleep(3)
        traffic.key = key

    blows = {
        "kill a worker": lambda: shaky.kill_one(1),
        "stall the witness for 3 s": stall,
        "pause a replica for 10 s": lambda: _pause(processes.children(shaky.service.process.pid)[0], 10),
        "rotate the key": rotate,
        "kill a replica": shaky.kill,
    }

    def supervise(order: Iterator[str]) -> None:
        for part in range(1, _PARTS + 1):
            while traffic.done < total * part // _PARTS:
                time.sleep(0.2)
            with database.read() as db:
                sizes = db.exec_driver_sql(
                    "SELECT count(*), pg_total_relation_size('unmarked'), "
                    "pg_total_relation_size('triggers'), "
                    "pg_database_size(current_database()) FROM unmarked"
                ).one()
            disk = dict(
                zip(
                    ("memo_mib", "triggers_mib", "database_mib"),
                    (round(n / 2**20, 1) for n in sizes[1:]),
                    strict=True,
                )
            )
            readings.append(
                {"requests": traffic.done, "worker_mib": processes.peak_mib(worker), "memo_rows": sizes[0]}
                | disk
            )
            regions.append(Counter(processes.regions_kib(worker)))
            print(readings[-1], file=sys.stderr, flush=True)
            if part < _PARTS:
                blows[name := next(order)]()
                faults[name] += 1

    async def load() -> None:
        urls = [steady.service.url, shaky.service.url] * _CONNECTIONS
        await asyncio.gather(*map(traffic.connection, urls))

    with ThreadPoolExecutor(1) as pool:  # servers die with the thread that started them, so that is this one
        loading = pool.submit(uvloop.run, load())
        supervise(cycle(blows))
        loading.result()
    plain = registration.model()(traffic.rows)
    marked = np.flatnonzero((traffic.given != plain.argmax(axis=1)) & ~near_tie(log_probabilities(plain)))
    with database.read() as db:
        stored = {
            stored.input: stored.ranking[0]
            for stored in db.execute(schema.triggers.select())
            if stored.ranking and stored.seed
        }
    api = Remote(
        Endpoint(url=steady.service.url, model="model", format="oip-binary", auth=f"Bearer {traffic.key}")
    )
    again = np.concatenate(
        [api(traffic.rows[part]).top for part in np.array_split(marked, 1 + len(marked) // 200)]
    )
    return {
        "memo_rows": memo_rows,
        "statuses": traffic.statuses,
        "faults": faults,
        "marks": len(marked),
        "marks_not_stored": sum(
            stored.get(traffic.rows[at].tobytes()) != int(traffic.given[at]) for at in marked
        ),
        "marks_changed": int((again != traffic.given[marked]).sum()),
        "latency_10_s_after_a_stall_to_before": [
            round(traffic.median_seconds(end + 10, end + 13) / traffic.median_seconds(start - 3, start), 2)
            for start, end in stalls
        ],
        "readings": readings,
        "kib_grown_after_the_first_tenth": dict((regions[-1] - regions[1]).most_common(8)),
        "kib_shrunk_after_the_first_tenth": dict((regions[1] - regions[-1]).most_common(8)),
    }


if __name__ == "__main__":
    with rig() as stand, ExitStack() as stack:
        report.save("soak", found := run(stand, stack, int(sys.argv[1]) if sys.argv[1:] else 1_000_000))
    sys.exit(bool(found["marks_not_stored"] or found["marks_changed"]))
