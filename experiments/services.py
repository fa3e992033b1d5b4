"""Run the `dawn` command's servers as child processes."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from dawn.errors import ReplyLost, Unavailable, Unreached
from dawn.inference import http
from dawn.service import processes

DAWN = [sys.executable, "-m", "dawn_cli"]


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen
    ready: dict[str, Any]  # what it printed once it was up

    @property
    def url(self) -> str:
        return self.ready.get("url") or self.ready["rpc"]


@contextmanager
def started(home: Path, *arguments: object, port: int = 0, log: IO | None = None) -> Iterator[Service]:
    command = [*DAWN, *map(str, arguments), "--home", str(home), "--port", str(port), "--json"]
    with processes.child(command, stdout=subprocess.PIPE, stderr=log) as process:
        assert process.stdout is not None
        ready = json.loads(process.stdout.readline() or '{"error": "it stopped without a word"}')
        if "error" in ready:
            raise Unavailable(f"dawn {arguments[0]} did not start: {ready['error']}")
        if "url" in ready:
            with suppress(ReplyLost, Unreached):  # whose certificate we need not know
                http.request("GET", ready["url"], seconds=120)  # answered once a worker is up
        yield Service(process, ready)
