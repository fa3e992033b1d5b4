"""Put triggers to the suspect, each at most once, and turn its answers into payoffs.

A claimant chooses what to open after the draws. So a trigger's bytes and the reading of its answer owe
nothing to any other trigger.
"""

import math

import numpy as np

from dawn.outputs import labels
from dawn.schemes import fit
from dawn.schemes.interview import Interview
from dawn.schemes.marks import betting
from dawn.schemes.marks.logs import UNOPENED
from dawn.schemes.marks.openings import Opened
from dawn.schemes.scheme import Case
from dawn.schemes.transcript import Heard

_TRIGGERS_PER_DECOY = 4
_DECOY = -2
_BETS_AT_ONCE = 256


def bets(records: np.ndarray, drawn: np.ndarray, answer: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
    """The payoffs of a suspect that gave these classes and log-probabilities."""
    offered = records["candidates"].astype(int)
    shown = None if scores is None else np.take_along_axis(scores, offered, axis=1)
    weights = records["weights"].astype(float)
    return betting.payoffs(records["label"], offered, weights, records["scores"], drawn, answer, shown)


class Questioning:
    def __init__(self, interview: Interview, case: Case, opened: Opened, drawn: np.ndarray) -> None:
        self.interview, self.opened, self.drawn = interview, opened, drawn
        self.card, self._court = case.card, case.court
        self._names = {index: name for name, index in interview.labels.items()}
        # One row more than there are triggers: UNOPENED indexes it, and it pays nothing.
        self._payoffs = np.zeros((len(drawn) + 1, betting.BETS), np.float32)
        self.heard: dict[int, Heard] = {}
        self.asked, self.matched = np.zeros((2, len(drawn) + 1), bool)
        self.asked[UNOPENED] = True
        self.shown = 0

    @property
    def missing(self) -> int:
        return int(self.asked.sum()) - 1 - len(self.heard)

    def answered(self, members: np.ndarray) -> np.ndarray:
        return np.array([member for member in members.tolist() if member in self.heard], int)

    def sent(self, number: int) -> np.ndarray:
        """A trigger as it goes out."""
        return self.interview.perturbed(self.opened.inputs[number], self.opened.commitments[number])

    def payoffs(self, members: np.ndarray) -> np.ndarray:
        """For any array of log members. An unopened or unanswered one pays 0."""
        new = np.unique(members[~self.asked[members]])
        self.asked[new] = True
        decoys = max(0, math.ceil((self.asked.sum() - 1) / _TRIGGERS_PER_DECOY) - self.interview.decoys_sent)
        order = self.interview.random.permutation(np.concatenate([new, np.full(decoys, _DECOY)])).tolist()
        for start in range(0, len(order), _BETS_AT_ONCE):
            self._put(order[start : start + _BETS_AT_ONCE])
        return self._payoffs[members].astype(float)

    def misfit(self) -> str | None:
        given, interview = [heard.names[0] for heard in self.heard.values()], self.interview
        expected = self.opened.records["label"][list(self.heard)]
        return fit.misfit(
            given, expected, interview.labels, self.card.labels, interview.widths, interview.unmatched
        )

    def _put(self, order: list[int]) -> None:
        interview, numbers, read = self.interview, [], []
        for number in order:
            if interview.has_given_up:
                break
            if number == _DECOY:
                interview.ask_decoy()
                continue
            self.shown += 1
            asked_at = self._court.now()
            if answer := interview.ask(self.sent(number)):
                record = self.opened.records[number]
                offered = record["candidates"][record["weights"] > 0].tolist()
                self.heard[number] = Heard.of(
                    answer, asked_at, [self._names.get(candidate) for candidate in offered]
                )
                numbers.append(number)
                read.append(labels.translate(answer, interview.labels, len(self.card.labels)))
        if numbers:
            top, scores = map(np.concatenate, zip(*read, strict=True))
            self._payoffs[numbers] = bets(self.opened.records[numbers], self.drawn[numbers], top, scores)
            self.matched[numbers] = top == self.drawn[numbers]
