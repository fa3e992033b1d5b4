"""Answer concurrent requests together. A run of a small model costs little more for sixteen rows than one."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from dawn.errors import InvalidInput
from dawn.inference.model import Model

_ROWS = 32
_THREADS = 64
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
    """A request on an idle server waits for nobody.

    Only `lanes` batches are at `work` at once, but any number may `finish`, which is where they wait for
    other machines.
    """

    def __init__(self, work: Step, finish: Step, most_rows: int, lanes: int) -> None:
        self._work, self._finish, self.most_rows, self._free = work, finish, most_rows, lanes
        self._waiting, self._guard = deque[tuple[Job, Callable[[], object]]](), threading.Lock()
        self._go, self._crowded_until = threading.Event(), 0.0
        self._threads = ThreadPoolExecutor(_THREADS + lanes)

    def __call__(self, job: Job) -> np.ndarray:
        (done := threading.Lock()).acquire()
        self.submit(job, done.release)
        done.acquire()
        return job.result()

    def alone(self, job: Job) -> np.ndarray:
        """In the caller's own thread."""
        self._work([job])
        self._finish([] if job.error else [job])
        return job.result()

    def submit(self, job: Job, on_done: Callable[[], object]) -> None:
        with self._guard:
            self._waiting.append((job, on_done))
            if len(self._waiting) > 1 or not self._free:
                self._crowded_until = job.arrived + _CROWDED_SECONDS
            if job.is_urgent or len(self._waiting) >= self.most_rows:
                self._go.set()
            if self._free:
                self._free -= 1
                self._threads.submit(self._lead)

    def _lead(self) -> None:
        self._gather()
        taken, rows = list[tuple[Job, Callable[[], object]]](), 0
        with self._guard:
            while self._waiting and (
                (rows := rows + len(self._waiting[0][0].rows)) <= self.most_rows or not taken
            ):
                taken.append(self._waiting.popleft())
        jobs = [job for job, _ in taken]
        self._attempt(self._work, jobs)
        with self._guard:
            if self._waiting:
                self._threads.submit(self._lead)
            else:
                self._free += 1
        self._attempt(self._finish, [job for job in jobs if not job.error])
        for _, on_done in taken:
            on_done()

    @staticmethod
    def _attempt(step: Step, jobs: list[Job]) -> None:
        try:
            if jobs:
                step(jobs)
        except BaseException as error:
            for job in jobs:
                job.error = error

    def _gather(self) -> None:
        """For as long as the first has time to spare or, under load, as others keep coming."""
        with self._guard:
            self._go.clear()
            jobs = [job for job, _ in islice(self._waiting, self.most_rows)]
        if (
            not jobs
            or sum(len(job.rows) for job in jobs) >= self.most_rows
            or any(job.is_urgent for job in jobs)
        ):
            return
        if jobs[0].spare:
            self._go.wait(jobs[0].arrived + jobs[0].spare - time.perf_counter())
        elif jobs[0].arrived < self._crowded_until:
            count, end = -1, time.perf_counter() + _GATHER_SECONDS
            while count < (count := len(self._waiting)) and time.perf_counter() < end:
                if self._go.wait(_GATHER_SECONDS / 8):
                    return


def sized_for(model: Model, threads: int) -> tuple[int, int]:
    """The most rows in a batch, and the lanes."""
    kind = model.input_kind
    most, lanes = min(_ROWS, _VALUES // kind.size), max(1, (os.cpu_count() or 1) // threads)
    if most < 2 or not model.are_rows_independent():
        return 1, lanes
    rows, started = kind.examples(8), time.process_time()
    try:
        for row in rows:
            model(row[None])
    except InvalidInput:
        return 1, lanes
    return most, 1 if time.process_time() - started < _QUICK * len(rows) else lanes
