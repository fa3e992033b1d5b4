"""Marks in a running gateway: the marker, and its chores in the background."""

import time
from collections.abc import Callable
from statistics import fmean

import numpy as np

from dawn.errors import DawnError, Throttled, Unavailable
from dawn.service import processes
from dawn.service.database import Database
from dawn.service.faults import log
from victim_api import watermarks
from victim_api.judge_client import JudgeClient
from victim_api.marks import losses
from victim_api.marks.draws import WitnessLink
from victim_api.marks.marker import Marker
from victim_api.registry import Registration
from victim_api.serving import batches
from victim_api.serving.batches import Job
from victim_api.serving.metrics import Metrics
from victim_api.settings import Settings
from victim_api.tally import UsageTally

_STUCK_SECONDS = 3.5


class MarkingService:
    def __init__(
        self,
        settings: Settings,
        registration: Registration,
        database: Database,
        metrics: Metrics,
        throttle: Callable[[str, float], None],
        registered: Callable[[np.ndarray], np.ndarray],
        is_served: bool,
        tally: UsageTally,
    ) -> None:
        self._settings, self._registration, self._database = settings, registration, database
        self._metrics, self._compared = metrics, False
        witnessed = settings.grade == "witnessed"
        self._witness = WitnessLink(JudgeClient(settings.home), registration) if witnessed else None
        self._marker = Marker(
            settings, registration, database, self._witness, throttle, registered, is_served, tally
        )

    def apply(self, client: str, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        self.apply_all([job := Job(client, rows, values)])
        return job.result()

    def schedule(self, job: Job) -> None:
        """An answer that will be held back can spend most of that time waiting for others to join it."""
        if self._settings.hide_latency:
            job.is_urgent, job.spare = self._marker.selects_any(job.rows), self._marker.pacer.usual * 0.6

    def apply_all(self, jobs: list[Job]) -> None:
        groups = batches.by_client(jobs)
        asked = [(client, batches.rows_of(own), batches.values_of(own)) for client, own in groups.items()]
        # A trigger's time counts from its own arrival, and a wait that imitates it from the batch's mean.
        started = (
            fmean(job.arrived for job in [job for job in jobs if job.is_urgent] or jobs)
            if jobs[0].spare
            else None
        )
        for own, result in zip(
            groups.values(), self._marker.mark_all(asked, started) if asked else (), strict=True
        ):
            if isinstance(result, Throttled):
                for job in own:
                    job.error = result
                continue
            if result[1]:
                batches.share_out(own, result[0])
                self._metrics.marked.inc(result[1])

    @property
    def has_table(self) -> bool:
        return self._marker.lost.has_table

    def check_ready(self) -> None:
        if time.monotonic() - self._wrote > _STUCK_SECONDS:
            raise Unavailable("the store of triggers takes no writes")

    def watch_store(self) -> None:
        self._marker.check_store()
        self._wrote = time.monotonic()

    def start(self) -> None:
        try:
            self.watch_witness()
        except DawnError as error:
            log.warning("new answers are unmarked, since %s", error)
        processes.every(1, self.watch_witness)
        self._wrote = time.monotonic()
        processes.every(1, self.watch_store)
        if self._settings.commit_seconds:
            processes.every(self._settings.commit_seconds, self.commit_watermarks)

    def watch_witness(self) -> None:
        try:
            if self._witness:
                self._witness.reconnect()
                if not self._compared:
                    self._marker.lost = losses.find(self._database, self._registration, self._witness)
                    self._compared = True
                    if lost := len(self._marker.lost.commitments):
                        log.warning("%s", losses.warning(lost))
        finally:
            self._metrics.witness_up.set(not (self._witness and self._witness.trouble))

    def commit_watermarks(self) -> None:
        watermarks.commit(self._settings.home, self._database, self._registration.name)
