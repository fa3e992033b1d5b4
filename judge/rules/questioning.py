"""Put triggers to the suspect, each at most once, and turn its answers into payoffs."""

import math
import sys
from collections.abc import Iterator

import numpy as np

from dawn import evidence, limits
from dawn.commitments import ModelCard
from dawn.errors import Unavailable
from dawn.inference.answers import Answers, log_probabilities
from dawn.inference.suspect import UPLOADS, Suspect
from judge.rules import labels
from judge.rules.court import Court
from judge.rules.disguise import Disguise
from judge.rules.logs import UNOPENED
from judge.rules.openings import Opened
from judge.rules.transcript import KEPT_SCORES, Heard

_TRIGGERS_PER_DECOY = 4
_GIVE_UP = 8  # batches in a row that went unanswered
_DECOY = -2


def bets(records: np.ndarray, drawn: np.ndarray, answer: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
    """The payoffs of a suspect that gave these classes and log-probabilities."""
    offered = records["candidates"].astype(int)
    shown = None if scores is None else np.take_along_axis(scores, offered, axis=1)
    weights = records["weights"].astype(float)
    return evidence.payoffs(records["label"], offered, weights, records["scores"], drawn, answer, shown)


class Questioning:
    def __init__(
        self, suspect: Suspect, card: ModelCard, opened: Opened, drawn: np.ndarray, court: Court
    ) -> None:
        self._suspect, self._card, self._court = suspect, card, court
        self._records, self._drawn = opened.records, drawn
        self._reference = court.reference(card)
        self._disguise = Disguise(opened.inputs, self._reference)
        self._batch = 1 if suspect.format in UPLOADS else suspect.batch
        self._capacity = min(limits.RECORDED_ANSWERS, limits.TRANSCRIPT_BYTES // opened.inputs[0].nbytes)
        # One row more than there are triggers: UNOPENED indexes it, and it pays nothing.
        self._payoffs = np.zeros((len(drawn) + 1, evidence.BETS), np.float32)
        self._heard: dict[int, Heard] = {}
        self._decoys: list[tuple[np.ndarray, Heard]] = []
        self._failures = self._decoys_sent = 0
        self._map: labels.LabelMap = {}
        self.asked, self.matched = np.zeros((2, len(drawn) + 1), bool)
        self.asked[UNOPENED] = True
        self.queries = self.shown = 0
        self.cause = ""  # why the last batch went unanswered

    @property
    def missing(self) -> int:
        return int(self.asked.sum()) - 1 - len(self._heard)

    @property
    def given_up(self) -> bool:
        return self._failures >= _GIVE_UP

    def answered(self, members: np.ndarray) -> np.ndarray:
        return np.array([member for member in members.tolist() if member in self._heard], int)

    def dry_run(self) -> None:
        """Make sure of the API and its labels before any trigger is shown. Raises Unavailable."""
        try:
            answers = self._ask(self._disguise.blanks()[: self._batch])
        except Unavailable:  # it may refuse implausible rows
            if not len(self._reference):
                raise
            answers = self._ask(self._disguise.decoys(1))
        if self._suspect.label_matching == "names":
            self._map = labels.by_name(self._card.labels)
        elif self._suspect.label_matching == "index":
            self._map = labels.by_index(len(self._card.labels))
        if not any(name in self._map for name in answers.names) and self._suspect.label_matching != "derived":
            raise Unavailable(
                f"the suspect's labels do not match the model's by {self._suspect.label_matching}: "
                'set labels = "index", "names" or "derived"'
            )

    def derive_labels(self, rows: np.ndarray, victim: np.ndarray) -> None:
        batches = (self._ask(rows[at : at + self._batch]) for at in range(0, len(rows), self._batch))
        named = [answers.names[top] for answers in batches for top in answers.top]
        self._map = labels.derive(named, victim.tolist())

    def payoffs(self, members: np.ndarray) -> np.ndarray:
        """For any array of log members. An unopened or unanswered one pays 0."""
        new = np.unique(members[~self.asked[members]])
        self.asked[new] = True
        decoys = math.ceil((self.asked.sum() - 1) / _TRIGGERS_PER_DECOY) - self._decoys_sent
        self._decoys_sent += decoys
        order = self._disguise.random.permutation(np.concatenate([new, np.full(decoys, _DECOY)]))
        for start in range(0, len(order), self._batch):
            if not self.given_up:
                batch = order[start : start + self._batch]
                self.shown += int((batch != _DECOY).sum())
                rows = [
                    self._disguise.decoys(1)[0] if n == _DECOY else self._disguise.perturbed(n) for n in batch
                ]
                self._put(batch, np.stack(rows))
        return self._payoffs[members].astype(float)

    def transcript(self, decisive: np.ndarray) -> tuple[list[Heard], np.ndarray]:
        """The decoys, then as many triggers as fit: first the marks that the suspect repeated."""
        decisive = self.answered(decisive)
        ranked = [*decisive[self.matched[decisive]].tolist(), *decisive.tolist(), *self._heard]
        chosen = list(dict.fromkeys(ranked))[: self._capacity - len(self._decoys)]
        pairs = self._decoys + [(self._disguise.perturbed(number), self._heard[number]) for number in chosen]
        return [heard for _, heard in pairs], np.stack([row for row, _ in pairs])

    def _ask(self, rows: np.ndarray) -> Answers:
        self.queries += len(rows)
        return self._court.ask(self._suspect, self._suspect.prepare(rows, self._card.input))

    def _put(self, batch: np.ndarray, rows: np.ndarray) -> None:
        try:
            answers = self._ask(rows)
        except Unavailable as error:
            self._failures, self.cause = self._failures + 1, str(error)
            if len(batch) > 1:  # so that one refused row does not cost its neighbours
                for half in (slice(len(batch) // 2), slice(len(batch) // 2, None)):
                    if not self.given_up:
                        self._put(batch[half], rows[half])
            return
        self._failures = 0
        for number, row, heard in zip(batch.tolist(), rows, _summaries(answers), strict=True):
            if number != _DECOY:
                self._heard[number] = heard
            elif len(self._decoys) < self._capacity // _TRIGGERS_PER_DECOY:
                self._decoys.append((row.copy(), heard))
        real = batch != _DECOY
        numbers = batch[real]
        top, scores = labels.translate(answers, self._map, len(self._card.labels))
        scores = None if scores is None else scores[real]
        self._payoffs[numbers] = bets(self._records[numbers], self._drawn[numbers], top[real], scores)
        self.matched[numbers] = top[real] == self._drawn[numbers]


def _summaries(answers: Answers) -> Iterator[Heard]:
    best = np.argsort(-answers.scores, axis=1, kind="stable")[:, : KEPT_SCORES if answers.scored else 1]
    for row, logs, order in zip(answers.scores, log_probabilities(answers.scores), best, strict=True):
        shown = order[np.isfinite(row[order]) & (row[order] != 0) | (order == order[0])]
        names = tuple(sys.intern(answers.names[column]) for column in shown)
        yield Heard(names, tuple(np.exp(logs[shown]).tolist()) if answers.scored else None)
