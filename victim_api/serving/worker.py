"""One worker of a gateway: the model, the schemes that protect it, and the routes. Make it after a fork."""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from time import perf_counter
from typing import Any

import numpy as np
import sqlalchemy as sa
from flask import Flask, request
from threadpoolctl import threadpool_limits

from dawn.errors import InvalidInput
from dawn.inference import onnx_file
from dawn.outputs.classes import ClassScores
from dawn.schemes.registry import SCHEMES
from dawn.schemes.scheme import Protection
from dawn.service import bridge, logs, processes
from victim_api import accusations, copying, erasure, registry, schema
from victim_api.clients import Gate, name_digest
from victim_api.intake import models, scores
from victim_api.judge_client import JudgeClient
from victim_api.marks.service import MarkingService
from victim_api.serving import backends, batches, metrics, operator_routes, routes
from victim_api.serving.access import Access
from victim_api.serving.backends import Backend
from victim_api.serving.batches import Batcher, Job
from victim_api.serving.express import Express
from victim_api.settings import Settings
from victim_api.tally import UsageTally
from victim_api.tint import exhibits
from victim_api.tint.guard import Guard
from victim_api.witness import Witness


class GatewayWorker:
    """It is the `GatewayContext` that each scheme is offered."""

    def __init__(self, settings: Settings, function: Backend | None = None) -> None:
        if function is None:  # otherwise the process, and its settings, are the user's
            threadpool_limits(1, "blas")  # after each sketch its idle threads would spin, and slow the model
        self._settings = settings
        self._registration = registration = registry.current(settings.home, settings.model)
        self._table_version = exhibits.table_version(registration)
        self.card, self.kept = registration.card, registration.kept
        self.pseudonym = self._table_version.pseudonym
        self._model = model = registration.model(settings.threads)
        self.tokenize = model.tokenize
        if cause := models.contradiction(model, registration.file()):
            raise InvalidInput(f"this version cannot be served, since {cause}")
        scores.refuse_tags(model, onnx_file.parse(registration.file()).graph)
        self.served = backends.served_model(
            model,
            registration.file(),
            registration.name,
            registration.version,
            self.card.labels,
            settings.show,
        )
        self._backend: Backend = model
        if settings.upstream:
            self._backend, self.served = backends.proxy(settings.upstream, model, self.served)
        elif function:
            self._backend = backends.function(function, model)
            backends.check_agreement(self._backend, model, settings.show != "labels")

        # Another's server or function is called in the request's thread, and never with two clients' rows.
        self._is_foreign = bool(settings.upstream or function)
        if self._is_foreign:
            self._backend = backends.row_by_row_unless_independent(self._backend, model)
        self._most_rows, lanes = (1, 1) if self._is_foreign else batches.sized_for(model, settings.threads)
        self._batcher = Batcher(self._score, self._protect, self._most_rows, lanes)
        shown = self.served.output
        self._shows_scores = not isinstance(shown, ClassScores) or bool(
            shown.scores_output and settings.top != 1
        )
        self._database = schema.connect(settings.home, settings.database)
        self._guard = Guard(settings.home, self._database, registration, model)
        self._gate, self._metrics = Gate(self._database), metrics.Metrics()
        self._access = Access(settings, self._gate)
        self._marking: MarkingService | None = None
        self._tally, self._protections = (
            UsageTally(self._database, registration.commitment),
            list[Protection](),
        )
        self._watch = copying.Watch(
            self._database, registration.commitment, model.input_kind, not self.card.labels
        )
        for scheme in SCHEMES:
            self._protections += filter(None, [scheme.protection(self)])

    def foreign_answers(self) -> np.ndarray | None:
        if not self._is_foreign:
            return None
        return np.concatenate([self._backend(row[None]) for row in self.card.input_kind.examples()])

    def draw(self, log: bytes, content: bytes) -> bytes:
        return self._witness.table(log, content)

    def client_number(self, client: str) -> bytes:
        return self._table_version.client_number(name_digest(client))

    @cached_property
    def _witness(self) -> Witness:
        return Witness(JudgeClient(self._settings.home), self._table_version)

    def marker(self) -> Protection | None:
        if self._protections and not self._needs_marks():
            return None
        if not self.card.labels:
            raise InvalidInput("without labels there are no marks: run `dawn protect`, and give no rate")
        is_served = not (self._is_foreign or self._protections or self._most_rows > 1)
        parts = (self._registration, self._database, self._metrics, self._gate.throttle, self._model)
        self._marking = MarkingService(self._settings, *parts, is_served, self._tally)
        return self._marking

    def _needs_marks(self) -> bool:
        """Beside another scheme. Labels carry little else, and marks that vanish give themselves away."""
        with self._database.read() as db:
            marked = db.scalar(sa.select(schema.series.c.triggers).filter_by(id=self._registration.series))
        return bool(self._settings.rate or marked or not self._shows_scores)

    def start(self) -> Flask:
        self._guard.tell_replicas()
        processes.every(1, self._guard.ask_replicas)
        self._tally.start()
        processes.every(1, self._watch.note_habits)
        if self._marking:
            self._marking.start()
        if self._settings.retain_days:
            self.erase_old_triggers()
            processes.every(3600, self.erase_old_triggers)
        app = routes.create_app(
            self.served, self._predict, self._identify, self._check_ready, self._settings.origins
        )
        parts = self._access, self._settings.home, self._database, self._registration
        operator_routes.add(app, *parts, self._metrics, self._check_ready)
        accusations.add_routes(app, self._settings.home)
        fail = partial(operator_routes.failure, self._metrics)
        app.register_error_handler(Exception, lambda error: fail(request.environ, error))
        app.extensions[bridge.EXPRESS] = Express(self.served, self._batcher, self._admit, self._job_of, fail)
        return app

    def _predict(self, client: str, rows: np.ndarray) -> np.ndarray:
        self._gate.quotas.spend(client, len(rows))
        return (self._batcher.alone if self._is_foreign else self._batcher)(self._job_of(client, rows))

    def _job_of(self, client: str, rows: np.ndarray) -> Job:
        job = Job(client, rows)
        if self._marking and self._most_rows > 1:
            self._marking.schedule(job)
        return job

    def _score(self, jobs: list[Job]) -> None:
        self._check_tint()
        batches.fill(jobs, lambda some: self._backend(batches.rows_of(some)))

    def _protect(self, jobs: list[Job]) -> None:
        for own in batches.by_client(jobs).values():
            batches.fill(own, self._for_one_client)
        if self._marking and jobs:
            self._marking.apply_all(jobs)
        for client, own in batches.by_client(jobs).items():
            self._tally.add(client, "queries", count := sum(len(job.rows) for job in own))
            self._metrics.rows.inc(count)
            for job in own:
                self._metrics.seconds.observe(perf_counter() - job.arrived)

    def _for_one_client(self, jobs: Sequence[Job]) -> np.ndarray:
        client, rows, values = jobs[0].client, batches.rows_of(jobs), batches.values_of(jobs)
        if not self.served.output.are_numbers:  # those show neither how sure the model is, nor what is near
            self._watch.see(client, rows, values)
        for protection in self._protections:
            if protection is not self._marking:
                values = protection.apply(client, rows, values)
        return values

    def _identify(self) -> str:
        client = request.environ[logs.CLIENT] = self._access.client()
        return client

    def _admit(self, environ: dict[str, Any]) -> str | None:
        if client := self._access.known_client(environ):
            environ[logs.CLIENT] = client
        return client

    def _check_tint(self) -> None:
        self._guard.check(has_table=self._marking is not None and self._marking.has_table)

    def _check_ready(self) -> None:
        self._check_tint()
        if self._marking:
            self._marking.check_ready()
        self._database.ping()

    def erase_old_triggers(self) -> None:
        erasure.erase(self._database, erasure.older_than(self._settings.retain_days or math.inf))
