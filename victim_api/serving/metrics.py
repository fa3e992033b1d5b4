"""Prometheus metrics. They count marks, so only the operator may read them."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from heapq import nlargest
from pathlib import Path
from shutil import rmtree

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
    values,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from victim_api.copying import Signal

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_PREFIX = "dawn-gateway-metrics-"
_CLIENTS_SHOWN = 100


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        self.rows = Counter("dawn_rows", "Rows answered.", registry=own)
        self.marked = Counter("dawn_marked_rows", "Rows answered with a mark.", registry=own)
        self.errors = Counter("dawn_errors", "Requests that failed.", ["status"], registry=own)
        self.seconds = Histogram("dawn_predict_seconds", "Time to score and mark a request.", registry=own)

    @cached_property
    def witness_up(self) -> Gauge:
        """It appears once it is used, so a gateway that makes no marks raises no alert for the witness."""
        about = "Whether new marks can be made."
        return Gauge("dawn_witness_up", about, registry=self._registry, multiprocess_mode="mostrecent")

    def render(self, signals: dict[str, Signal] | None) -> bytes:
        """There are no `signals` while the gateway is not ready."""
        shown = CollectorRegistry()
        if _FOLDER in os.environ:
            multiprocess.MultiProcessCollector(shown)
        else:
            shown.register(self._registry)
        shown.register(_Present(signals))
        return generate_latest(shown)


@dataclass(eq=False)
class _Present(Collector):
    signals: dict[str, Signal] | None

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily(
            "dawn_ready", "Whether the gateway can answer.", int(self.signals is not None)
        )
        copying = GaugeMetricFamily("dawn_copying_signal", "From 0 to 1; see operations.", labels=["client"])
        for client, signal in nlargest(_CLIENTS_SHOWN, (self.signals or {}).items(), lambda p: p[1].strength):
            copying.add_metric([client], signal.strength)
        yield copying


@contextmanager
def shared_by_workers() -> Iterator[None]:
    _remove_abandoned()
    folder, parent = tempfile.mkdtemp(prefix=f".{_PREFIX}"), os.getpid()
    fcntl.flock(held := os.open(folder, os.O_RDONLY), fcntl.LOCK_SH)  # until the last worker has ended
    os.rename(folder, folder := folder.replace(f".{_PREFIX}", _PREFIX))
    os.environ[_FOLDER] = folder
    values.ValueClass = values.get_value_class()  # the library chose when it was imported
    try:
        yield
    finally:
        if os.getpid() == parent:  # a forked worker leaves through here too
            del os.environ[_FOLDER]
            values.ValueClass = values.get_value_class()
            rmtree(folder, ignore_errors=True)
            os.close(held)


def _remove_abandoned() -> None:
    """The folders of gateways that were killed."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError), ExitStack() as stack:
            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            rmtree(folder)
