"""Kill the chain, the judge, its workers and the gateway at random, under load, and count what is lost."""

import os
import random
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks import report
from benchmarks.processes import children, descendants
from dawn import protocol, verdict
from dawn.errors import DawnError
from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.service.home import Home
from experiments import services, zoo
from ledger.board import Board
from tests import peer_servers
from victim_api import cases, clients, judge_client, registry, schema
from victim_api.owner_scheme import Accusation, Scope

TARGETS = ("worker", "judge", "judge's server process", "gateway", "gateway's server process", "chain")


class Supervised:
    """A server that comes back on the same port."""

    def __init__(self, stack: ExitStack, home: Home, *arguments: object) -> None:
        self._stack, self._home, self._command, self._port = (
            stack,
            home.path,
            arguments,
            peer_servers.free_port(),
        )
        self._start()

    def kill(self) -> None:
        for pid in [self.service.process.pid, *descendants(self.service.process.pid)]:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.service.process.wait()
        self._start()

    def kill_one(self, depth: int) -> None:
        """Wait for a process so many generations down, and kill it alone."""
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            found = [self.service.process.pid]
            for _ in range(depth):
                found = [child for pid in found for child in children(pid)]
            with suppress(IndexError, ProcessLookupError):
                return os.kill(found[0], signal.SIGKILL)
            time.sleep(0.05)
        raise TimeoutError(f"{self._command[0]} started no process to kill: it is stuck")

    def _start(self) -> None:
        self.service = self._stack.enter_context(
            services.started(self._home, *self._command, port=self._port)
        )


class Traffic:
    """Queries, draws and claims. It keeps whatever was acknowledged."""

    def __init__(self, stack: ExitStack, owner: Home, gateway: str, suspect: Suspect) -> None:
        self._owner, self._suspect, self._judge = owner, suspect, judge_client.JudgeClient(owner)
        self._store = stack.enter_context(closing(schema.connect(owner)))
        key = clients.add(self._store, "client")
        self._api = Remote(Suspect(url=gateway, model="victim", format="oip-binary", auth=f"Bearer {key}"))
        self._judge.enrol(registry.versions(owner, "other")[0].commitment, "token")
        self._unasked = iter(np.split(zoo.mnist().x_train, 15_000))
        self._answers: list[tuple[np.ndarray, np.ndarray]] = []
        self._draws: list[tuple[protocol.DrawRequest, protocol.Draws]] = []
        self._cases: list[str] = []

    def query(self) -> None:
        rows = next(self._unasked)
        self._answers.append((rows, self._api(rows).top))

    def draw(self) -> None:
        wanted = protocol.DrawRequest(client="0" * 32, commitments=[os.urandom(32).hex()])
        self._draws.append((wanted, self._judge.draw("token", wanted)))

    def claim(self) -> None:
        if not self._cases or self._judge.view(self._cases[-1]).verdict:
            self._cases.append(
                next(
                    cases.claims(
                        self._owner, self._store, Accusation(self._suspect, Scope(["client"])), "victim"
                    )
                ).case
            )

    def losses(self) -> dict[str, Any]:
        rows, given = map(np.concatenate, zip(*self._answers, strict=True))
        again = np.concatenate([self._api(rows[at : at + 256]).top for at in range(0, len(rows), 256)])
        marked = given != registry.versions(self._owner, "victim")[0].model()(rows).argmax(axis=1)
        with self._store.read() as db:
            stored = {stored.input for stored in db.execute(schema.triggers.select()) if stored.seed}
        envelopes = [self._judge.wait(case).verdict for case in self._cases]
        decided = [
            verdict.verify(envelope, self._judge.identity.signing_key) for envelope in envelopes if envelope
        ]
        return {
            "acknowledged": {
                "answers": len(rows),
                "triggers": int(marked.sum()),
                "draws": len(self._draws),
                "cases": len(self._cases),
            },
            "outcomes": Counter(verdict.outcome for verdict, _ in decided),
            "lost": {
                "answers": int((again != given).sum()),
                "triggers": sum(row.tobytes() not in stored for row in rows[marked]),
                "draws": sum(
                    self._judge.draw("token", wanted).draws != got.draws for wanted, got in self._draws
                ),
                "verdicts": len(self._cases) - self._on_board([digest for _, digest in decided]),
            },
        }

    def _on_board(self, digests: list[bytes]) -> int:
        """The judge notices within a minute that a killed chain has lost a verdict."""
        board, judge, deadline = Board.of(self._owner), self._judge.identity.address, time.monotonic() + 90
        while True:
            block = board.confirmed_block().number
            found = sum(board.verdict(judge, digest, block) is not None for digest in digests)
            if found == len(digests) or time.monotonic() > deadline:
                return found
            time.sleep(2)


def run(folder: Path, kills: int, seed: int = 0) -> dict[str, Any]:
    court, owner, chance, stop = (
        Home(folder / "court"),
        Home(folder / "owner"),
        random.Random(seed),
        threading.Event(),
    )

    def keep(action: Callable[[], None]) -> None:
        while not stop.wait(0.2):
            with suppress(DawnError):
                action()

    with ExitStack() as stack:
        chain = Supervised(stack, court, "chain", "up")
        judge = Supervised(stack, court, "judge", "up", "--allow", "127.0.0.1", "--hourly-cases", 10_000)
        judge_client.join(owner, court.judge)
        registry.register(owner, zoo.onnx("victim"), scale="signed")
        registry.register(owner, zoo.onnx("forger"), "other")
        gateway = Supervised(
            stack, owner, "gateway", "up", "--model", "victim", "--rate", 0.2, "--workers", 1
        )
        rival = stack.enter_context(
            services.started(court.path, "serve", zoo.onnx("rival-mlp"), "--workers", 1)
        )
        traffic = Traffic(
            stack, owner, gateway.service.url, Suspect(url=rival.url, model="rival-mlp", format="oip-binary")
        )
        threads = [
            threading.Thread(target=keep, args=[task])
            for task in (traffic.query, traffic.draw, traffic.claim)
        ]
        for thread in threads:
            thread.start()
        stack.callback(stop.set)
        blows: list[Callable[[], None]] = [
            lambda: judge.kill_one(chance.choice([2, 3])),
            judge.kill,
            lambda: judge.kill_one(1),
            gateway.kill,
            lambda: gateway.kill_one(1),
            chain.kill,
        ]
        order = [number % len(blows) for number in range(kills)]
        chance.shuffle(order)
        for number in order:
            time.sleep(chance.uniform(0, 4))
            blows[number]()
        stop.set()
        for thread in threads:
            thread.join()
        return {"kills": Counter(TARGETS[number] for number in order)} | traffic.losses()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        report.save("kills", found := run(Path(scratch), 100))
    sys.exit(any(found["lost"].values()))
