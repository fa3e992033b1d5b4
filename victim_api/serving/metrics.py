"""Prometheus metrics. They count marks, so only the operator may read them."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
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

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


class Metrics:
    def __init__(self) -> None:
        self._registry = own = CollectorRegistry()
        self.rows = Counter("dawn_rows", "Rows answered.", registry=own)
        self.marked = Counter("dawn_marked_rows", "Rows answered with a mark.", registry=own)
        self.errors = Counter("dawn_errors", "Requests that failed.", ["status"], registry=own)
        self.seconds = Histogram("dawn_predict_seconds", "Time to score and mark a request.", registry=own)
        self.witness_up = Gauge(
            "dawn_witness_up", "Whether new marks can be made.", registry=own, multiprocess_mode="mostrecent"
        )

    def render(self) -> bytes:
        if _FOLDER not in os.environ:
            return generate_latest(self._registry)
        merged = CollectorRegistry()
        multiprocess.MultiProcessCollector(merged)
        return generate_latest(merged)


@contextmanager
def shared_by_workers() -> Iterator[None]:
    folder, parent = tempfile.mkdtemp(prefix="dawn-metrics-"), os.getpid()
    os.environ[_FOLDER] = folder
    values.ValueClass = values.get_value_class()  # the library chose when it was imported
    try:
        yield
    finally:
        if os.getpid() == parent:  # a forked worker leaves through here too
            del os.environ[_FOLDER]
            values.ValueClass = values.get_value_class()
            rmtree(folder, ignore_errors=True)
