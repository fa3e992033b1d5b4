"""Turn a model's scores into the gateway's answer.

- A trigger is in the database before the witness hears of it, and its mark before the client does.
- A trigger leaves `pending` once, so whoever settles it first decides for every replica.
- If the witness is down the answer is unmarked, and stays so. If the database is, there is no answer.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from time import perf_counter

import numpy as np

from dawn.errors import InvalidInput, Throttled, Unavailable
from dawn.outputs.answers import log_probabilities
from dawn.schemes.marks import marking
from dawn.schemes.marks.rankings import Rankings, rearrange
from dawn.schemes.marks.records import drawn_class, new_record, record_type
from dawn.service.database import Database
from dawn.service.groups import Grouped
from victim_api.marks.draws import WitnessLink, by_log
from victim_api.marks.losses import Lost
from victim_api.marks.pacing import Pacer
from victim_api.marks.store import Store
from victim_api.marks.trigger import Draw, Outcome, Trigger
from victim_api.registry import Registration
from victim_api.settings import RATE, Settings
from victim_api.tally import UsageTally

Marked = tuple[np.ndarray, int]  # the scores to answer with, and how many rows carry a mark


class Marker:
    def __init__(
        self,
        settings: Settings,
        registration: Registration,
        database: Database,
        witness: WitnessLink | None,
        throttle: Callable[[str, float], None],
        registered: Callable[[np.ndarray], np.ndarray],
        is_served: bool = True,
        tally: UsageTally | None = None,
    ) -> None:
        """`registered` runs the registered model. Unless it `is_served`, the scores come from elsewhere."""
        self._settings, self._registration = settings, registration
        self._witness, self._throttle, self._registered = witness, throttle, registered
        self._is_served, self.lost = is_served, Lost()
        self._layout = record_type(len(registration.card.labels))
        self.pacer, self._input = Pacer(0.01 if witness else 0.003), registration.card.input_kind
        self._store = Store(database, registration, settings.rate or RATE, settings.memo_rows, settings.dry)
        self.rankings, self.check_store = Rankings(), self._store.check
        self._settle_in_groups = Grouped(self._settle_all)
        self.selects_any = self._store.selects_any
        self.tally = tally or UsageTally(database, registration.commitment)

    def mark(self, client: str, rows: np.ndarray, scores: np.ndarray) -> Marked:
        (result,) = self.mark_all([(client, rows, scores)])
        if isinstance(result, Throttled):
            raise result
        return result

    def mark_all(
        self, asked: list[tuple[str, np.ndarray, np.ndarray]], started: float | None = None
    ) -> list[Marked | Throttled]:
        """For several clients' rows and scores at once. All their answers take the same time."""
        made, hide, started = list[int](), self._settings.hide_latency, started or perf_counter()
        jobs = [
            self._store.submit(client, rows, partial(self._create, client, rows, scores, made))
            for client, rows, scores in asked
        ]
        selected, results = any(job.selected for job in jobs), list[Marked | Throttled]()
        # Waiting first lets one round decide all the requests that arrive meanwhile.
        with self.pacer.waiting(started) if hide and not selected else nullcontext():
            for job, (_, _, scores) in zip(jobs, asked, strict=True):
                self._store.decide(job)
                results.append(self._apply(job.found, scores) if job.found else (scores, 0))
                self.rankings.observe(scores[0])
        if made and any(isinstance(result, tuple) and result[1] for result in results):
            self.pacer.record(perf_counter() - started)
        elif hide and selected:
            self.pacer.wait(started)
        return results

    def _apply(self, found: dict[int, Trigger], scores: np.ndarray) -> Marked | Throttled:
        settled = self._settle([trigger for trigger in found.values() if trigger.outcome.state == "pending"])
        if any(outcome.state == "refused" for outcome in settled.values()):
            return Throttled("try again shortly", 1)
        answer, marked = scores.copy(), 0
        for row, trigger in found.items():
            if ranking := settled.get(trigger.number, trigger.outcome).ranking:
                answer[row] = rearrange(scores[row], np.frombuffer(ranking, "<u2").tolist())
                marked += 1
        return answer, marked

    def _create(
        self, client: str, rows: np.ndarray, scores: np.ndarray, made: list[int], row: int, number: int
    ) -> Trigger | None:
        registration, settings, own = self._registration, self._settings, scores[row : row + 1]
        try:
            # Alone, as the judge will run it: a client could sway a quantised model with its other rows.
            alone = own if self._is_served and len(rows) == 1 else self._registered(rows[row : row + 1])
            own = log_probabilities(alone)[0]
        except InvalidInput:
            return None
        if not marking.may_mark(own, scores[row]):
            return None
        if settings.dry or (self._witness and self._witness.trouble):
            self.tally.add(client, "dry" if settings.dry else "unwitnessed")
            return None
        canonical = self._input.to_bytes(rows[row])

        def record_for(name: str) -> bytes:
            return new_record(
                registration.pseudonym(name), canonical, own, settings.top, registration.key
            ).tobytes()

        record = record_for(first := self.lost.first_recipient(registration, record_for) or client)
        made.append(row)
        outcome = Outcome("pending")
        if not self._witness:
            outcome = self._marked(record, Draw(marking.self_attested_draw(registration.key, canonical)))
        return Trigger(number, registration.commitment, first, settings.grade, record, canonical, outcome)

    def _marked(self, packed: bytes, draw: Draw) -> Outcome:
        record = np.frombuffer(packed, self._layout)[0]
        ranking = self.rankings.for_mark(record, draw.value, drawn_class(record, draw.value))
        return Outcome("marked", draw, np.array(ranking, "<u2").tobytes())

    def _settle(self, pending: list[Trigger]) -> dict[int, Outcome]:
        return self._settle_in_groups(pending) if pending else {}

    def _settle_all(self, waiting: list[list[Trigger]]) -> list[dict[int, Outcome]]:
        """Requests that wait at the same time share their calls to the witness, and one write."""
        outcomes: dict[int, Outcome] = {}
        for group in by_log(list({trigger.number: trigger for own in waiting for trigger in own}.values())):
            drawn, wait = self._outcomes(group)
            outcomes |= {trigger.number: outcome for trigger, outcome in zip(group, drawn, strict=True)}
            if wait:
                self._throttle(group[0].client, wait)
        settled = self._store.settle(outcomes)
        return [{trigger.number: settled[trigger.number] for trigger in own} for own in waiting]

    def _outcomes(self, group: list[Trigger]) -> tuple[list[Outcome], float]:
        try:
            if self._witness is None or self._witness.trouble:
                raise Unavailable
            draws, wait = self._witness.draw(group)
        except Throttled as error:
            return [Outcome("refused")] * len(group), error.seconds
        except Unavailable:
            self.tally.add(group[0].client, "unwitnessed", len(group))
            return [Outcome("withheld")] * len(group), 0
        return [self._marked(trigger.record, draw) for trigger, draw in zip(group, draws, strict=True)], wait
