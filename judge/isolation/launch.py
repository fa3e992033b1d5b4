"""Start a worker, time it, and make sure that it ends."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from typing import TypeVar

from dawn import limits
from dawn.errors import InvalidInput, Unavailable
from judge.isolation import sandbox
from judge.isolation.calls import Confined
from judge.isolation.channel import Channel, Closed
from judge.settings import Settings

T = TypeVar("T")


class OutOfTime(Exception):
    """The worker used up its time and was killed."""


class SandboxedProcess:
    def __init__(self, process: subprocess.Popen, channel: Channel, seconds: float) -> None:
        self.channel, self._process, self._left = channel, process, seconds

    def receive(self, *kinds: type[T]) -> T:
        """Only the time spent waiting here counts against the worker, not that of the suspect."""
        started, timer = time.monotonic(), threading.Timer(self._left, self.kill)
        timer.start()
        try:
            return self.channel.receive(*kinds)
        except Closed:
            if time.monotonic() - started >= self._left:
                raise OutOfTime from None
            raise
        finally:
            timer.cancel()
            self._left -= time.monotonic() - started

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)


@contextmanager
def worker(settings: Settings) -> Iterator[SandboxedProcess]:
    ours, theirs = Pipe()
    limits_ = [str(theirs.fileno()), str(settings.worker_bytes), str(settings.worker_seconds)]
    mode = "unconfined" if settings.unsafe_no_sandbox else "confined"
    # A bare environment: ours may hold the database's password.
    kept = {
        name: os.environ[name] for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH") if name in os.environ
    }
    with (
        ours,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "judge.isolation.worker", *limits_, mode],
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            env=kept | {"OPENBLAS_NUM_THREADS": "1"},
            start_new_session=True,
        ) as process,
    ):
        theirs.close()
        started = SandboxedProcess(
            process,
            Channel(ours, limits.FILING_BYTES + limits.TRANSCRIPT_BYTES),
            settings.worker_seconds + 30,
        )
        try:
            started.receive(Confined)
            yield started
        finally:
            started.kill()


def check(settings: Settings) -> None:
    if any(
        settings.home.path.resolve().is_relative_to(os.path.realpath(path)) for path in sandbox.readable()
    ):
        raise InvalidInput(
            "the home lies among Python's libraries, which workers can read: use another --home"
        )
    try:
        with worker(settings):
            return
    except Unavailable as error:
        raise InvalidInput(f"{error}; to run without isolation, give --unsafe-no-sandbox") from None
    except (Closed, OutOfTime):
        raise InvalidInput("a worker cannot start: is --worker-memory too low?") from None
