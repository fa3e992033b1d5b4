"""Hide the time that a new trigger takes, by making every other answer take as long.

Since all answers pay that time, it must be short even under load. So while a trigger is being made,
new requests give way to it, and it does not queue behind them for the interpreter at every step.
"""

import random
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

_RIGHT_OF_WAY = 0.02  # seconds at most, so that a slow witness does not stop the worker


class Pacer:
    """Each wait is drawn from recent real delays, so both have one distribution and follow the load."""

    def __init__(self, first_guess: float) -> None:
        self._delays = deque([first_guess], maxlen=16)
        self._oversleep = self._work = self._hurry_until = 0.0
        self._random, self._clear = random.Random(), threading.Event()

    def hurry(self) -> None:
        self._clear.clear()
        self._hurry_until = time.perf_counter() + _RIGHT_OF_WAY

    def give_way(self) -> None:
        if (left := self._hurry_until - time.perf_counter()) > 0:
            self._clear.wait(left)

    def relax(self) -> None:
        self._clear.set()

    def record(self, delay: float) -> None:
        self._delays.append(delay)

    def wait(self, started: float, early: float = 0.0) -> None:
        """Sleep until, on average, `early` seconds before a trigger begun at `started` would end."""
        end = started + self._random.choice(self._delays) - early
        wake = max(end - self._oversleep, time.perf_counter())
        time.sleep(max(0, wake - time.perf_counter()))
        self._oversleep += (time.perf_counter() - wake - self._oversleep) / 64

    @contextmanager
    def waiting(self, started: float) -> Iterator[None]:
        """Wait first, leaving the block the time that it usually takes."""
        self.wait(started, self._work)
        begun = time.perf_counter()
        yield
        self._work += (time.perf_counter() - begun - self._work) / 64
