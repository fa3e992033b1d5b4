"""Answer concurrent requests together. A run of a small model costs little more for sixteen rows than one."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dawn.errors import InvalidInput
from dawn.inference.model import Model

_ROWS = 32
_VALUES = 1 << 17
_GATHER_SECONDS = 0.008
_CROWDED_SECONDS = 0.05  # after one request has had to wait for another
_QUICK = 0.002  # processor seconds for one row, below which Python and not the model is the limit


@dataclass(slots=True, eq=False)
class Job:
    """One request. The steps fill in its values, or its error."""

    client: str
    rows: np.ndarray
    values: Any = None
    error: BaseException | None = None
    arrived: float = field(default_factory=time.perf_counter)
    spare: float = 0.0  # seconds for which its answer would be held back anyway
    is_urgent: bool = False
    _woken: threading.Lock = field(default_factory=threading.Lock)
    _done: bool = False

    def result(self) -> np.ndarray:
        if self.error:
            raise self.error
        return self.values


Step = Callable[[list[Job]], None]


def fill(jobs: Sequence[Job], compute: Callable[[Sequence[Job]], np.ndarray]) -> None:
    """Share out the values that `compute` gives for all the rows. A bad row fails its own request alone."""
    try:
        share_out(jobs, compute(jobs))
    except InvalidInput as error:
        if len(jobs) == 1:
            jobs[0].error = error
        else:
            for job in jobs:
                fill([job], compute)


def share_out(jobs: Sequence[Job], values: np.ndarray) -> None:
    start = 0
    for job in jobs:
        job.values, start = values[start : start + len(job.rows)], start + len(job.rows)


def rows_of(jobs: Sequence[Job]) -> np.ndarray:
    return jobs[0].rows if len(jobs) == 1 else np.concatenate([job.rows for job in jobs])


def values_of(jobs: Sequence[Job]) -> np.ndarray:
    return jobs[0].values if len(jobs) == 1 else np.concatenate([job.values for job in jobs])


def by_client(jobs: Sequence[Job]) -> dict[str, list[Job]]:
    """Those that have not failed."""
    groups: dict[str, list[Job]] = {}
    for job in jobs:
        if not job.error:
            groups.setdefault(job.client, []).append(job)
    return groups


class Batcher:
    """The oldest request's thread does the work for all. A request on an idle server waits for nobody.

    Only `lanes` batches are at `work` at once, but any number may `finish`, which is where they wait for
    other machines.
    """

    def __init__(self, work: Step, finish: Step, most_rows: int, lanes: int) -> None:
        self._work, self._finish, self._most_rows, self._free = work, finish, most_rows, lanes
        self._waiting, self._guard = deque[Job](), threading.Lock()
        self._go, self._crowded_until = threading.Event(), 0.0

    def __call__(self, job: Job) -> np.ndarray:
        job._woken.acquire()
        with self._guard:
            if leads := self._free > 0:
                self._free -= 1
            else:
                self._waiting.append(job)
                self._crowded_until = job.arrived + _CROWDED_SECONDS
                if job.is_urgent or len(self._waiting) >= self._most_rows:
                    self._go.set()
        if not leads:
            job._woken.acquire()
        if not job._done:
            self._gather(job)
            self._lead(job)
        return job.result()

    def _gather(self, first: Job) -> None:
        """For as long as it has time to spare or, under load, as others keep coming."""
        with self._guard:
            self._go.clear()
            rows = len(first.rows) + len(self._waiting)
            if rows >= self._most_rows or first.is_urgent or any(job.is_urgent for job in self._waiting):
                return
        if first.spare:
            self._go.wait(first.arrived + first.spare - time.perf_counter())
        elif first.arrived < self._crowded_until:
            count, end = -1, time.perf_counter() + _GATHER_SECONDS
            while count < (count := len(self._waiting)) and time.perf_counter() < end:
                if self._go.wait(_GATHER_SECONDS / 8):
                    return

    def _lead(self, first: Job) -> None:
        jobs, rows = [first], len(first.rows)
        with self._guard:
            while self._waiting and (rows := rows + len(self._waiting[0].rows)) <= self._most_rows:
                jobs.append(self._waiting.popleft())
        try:
            try:
                self._work(jobs)
            finally:
                self._pass_the_lane()
            self._finish(jobs)
        except BaseException as error:
            for job in jobs:
                job.error = error
        for job in jobs[1:]:
            job._done = True
            job._woken.release()

    def _pass_the_lane(self) -> None:
        with self._guard:
            if self._waiting:
                self._waiting.popleft()._woken.release()
            else:
                self._free += 1


def sized_for(model: Model, threads: int) -> tuple[int, int]:
    """The most rows in a batch, and the lanes."""
    kind = model.input_kind
    most, lanes = min(_ROWS, _VALUES // kind.size), max(1, (os.cpu_count() or 1) // threads)
    if most < 2:
        return 1, lanes
    rows = kind.examples(8)
    try:
        together, started = model(rows), time.process_time()
        alone = np.concatenate([model(row[None]) for row in rows])
    except InvalidInput:
        return 1, lanes
    lanes = 1 if time.process_time() - started < _QUICK * len(rows) else lanes
    # A dynamically quantised model scales a batch as a whole, so one client's rows would sway another's.
    sways = (np.abs(together - alone).max(axis=1) > 1e-4 * np.abs(alone).max(axis=1)).any()
    return (1 if sways else most), lanes
