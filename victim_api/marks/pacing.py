"""Hide the time that a new trigger takes, by making every other answer take as long."""

import random
import time
from collections import deque


class Pacer:
    """Each wait is drawn from recent real delays, so both have one distribution and follow the load."""

    def __init__(self, first_guess: float) -> None:
        self._delays = deque([first_guess], maxlen=16)
        self._oversleep = 0.0
        self._random = random.Random()

    def record(self, delay: float) -> None:
        self._delays.append(delay)

    def wait(self, spent: float) -> None:
        wanted = self._random.choice(self._delays) - spent - self._oversleep
        if wanted > 0:
            started = time.perf_counter()
            time.sleep(wanted)
            late = time.perf_counter() - started - wanted
            self._oversleep += (late - self._oversleep) / 64
        else:
            self._oversleep *= 63 / 64
