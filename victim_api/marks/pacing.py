"""Hide the time that a new trigger takes, by making every other answer take as long."""

import random
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

_RECENT = 16
_FRESH_SECONDS = 5.0  # for which a delay is replayed however unusual it was
_UNUSUAL = 4  # times the lower quartile
_LONGEST = 1.0  # seconds; a stall is not hidden, since that would spread it to everyone


class Pacer:
    """Each wait is drawn from recent real delays, so both have one distribution and follow the load."""

    def __init__(self, first_guess: float) -> None:
        self._delays = deque([(first_guess, time.perf_counter())], maxlen=_RECENT)
        self._history, self.usual = deque([first_guess], maxlen=16 * _RECENT), first_guess
        self._oversleep = self._work = 0.0
        self._random, self._guard = random.Random(), threading.Lock()

    def record(self, delay: float) -> None:
        if delay <= _LONGEST:
            with self._guard:
                self._delays.append((delay, time.perf_counter()))
                self._history.append(delay)
                self.usual = sorted(self._history)[(len(self._history) - 1) // 4]

    def wait(self, started: float, early: float = 0.0) -> None:
        """Sleep until, on average, `early` seconds before a trigger begun at `started` would end."""
        stale, unusual = started - _FRESH_SECONDS, _UNUSUAL * self.usual
        delays = [delay for delay, when in tuple(self._delays) if when > stale or delay < unusual]
        end = started + self._random.choice(delays or [self.usual]) - early
        wake = max(end - self._oversleep, time.perf_counter())
        time.sleep(max(0, wake - time.perf_counter()))
        self._oversleep += (min(time.perf_counter() - wake, unusual) - self._oversleep) / 64

    @contextmanager
    def waiting(self, started: float) -> Iterator[None]:
        """Wait first, leaving the block the time that it usually takes."""
        self.wait(started, self._work)
        begun = time.perf_counter()
        yield
        self._work += (min(time.perf_counter() - begun, _UNUSUAL * self.usual) - self._work) / 64
