"""Put triggers to the suspect, each at most once, and turn its answers into payoffs.

A claimant chooses what to open after the draws. So a trigger's bytes and the reading of its answer owe
nothing to any other trigger.
"""

import math

import numpy as np

from dawn import limits
from dawn.errors import InvalidInput
from dawn.inputs.mapping import ANY_KEY
from dawn.outputs import labels
from dawn.outputs.answers import FLOOR
from dawn.schemes import fit
from dawn.schemes.court import Loaded
from dawn.schemes.interview import Interview
from dawn.schemes.marks import betting, response
from dawn.schemes.marks.logs import UNOPENED
from dawn.schemes.marks.openings import Opened
from dawn.schemes.scheme import Case
from dawn.schemes.transcript import Heard

_TRIGGERS_PER_DECOY = 4
_DECOY = -2
_BETS_AT_ONCE = 256
_TRIED_FOR_REACH, _WITHIN_REACH = 100, 0.8
_SAME_LABELS, _SAME_SCORES = 0.8, 0.995
_BOTH_RIGHT = 1 / 4
_SHOWING_SCORES = 0.5  # the share of the answers, for their scores to be compared


def bets(records: np.ndarray, drawn: np.ndarray, answer: np.ndarray, scores: np.ndarray | None) -> np.ndarray:
    """The payoffs of a suspect that gave these classes and log-probabilities."""
    offered = records["candidates"].astype(int)
    shown = None if scores is None else np.take_along_axis(scores, offered, axis=1)
    weights = records["weights"].astype(float)
    return betting.payoffs(records["label"], offered, weights, records["scores"], drawn, answer, shown)


def _pairs(drawn: np.ndarray, runner_up: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Of triggers with one drawn class, neighbouring scores and two true labels. None is in two pairs."""
    order = np.lexsort((runner_up, drawn))
    starts: list[int] = []
    for place in np.flatnonzero((np.diff(drawn[order]) == 0) & (np.diff(true[order]) != 0)).tolist():
        if not starts or place > starts[-1] + 1:
            starts.append(place)
    return order[np.array(starts, int)[:, None] + [0, 1]]


class Questioning:
    def __init__(self, interview: Interview, case: Case, opened: Opened, drawn: np.ndarray) -> None:
        self.interview, self._case, self._opened, self.drawn = interview, case, opened, drawn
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
        return self.interview.perturbed(self._opened.inputs[number], self._opened.commitments[number])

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
        expected = self._opened.records["label"][list(self.heard)]
        return fit.misfit(given, expected, interview.labels, self._case.card.labels, interview.widths)

    def bits_for_true_labels(self) -> float:
        """The evidence that the answers are no marks that a reseller has read in its own way.

        A mark shows a drawn class and the model's scores, in random places. Of two triggers for which those
        are alike, no reworking can tell which is which. So if their true labels differ, it gets both right a
        quarter of the time at most. This is Chernoff's bound for so many such pairs.
        """
        records = self._opened.records[heard := list(self.heard)]
        true = records["label"]
        is_right = true == [self.interview.labels[answer.names[0]] for answer in self.heard.values()]
        is_other = (records["weights"] > 0) & (records["candidates"] != true[:, None])
        runner_up = np.where(is_other, records["scores"], FLOOR).max(axis=1)
        both_right = is_right[_pairs(self.drawn[heard], runner_up, true)].all(axis=1)
        if both_right.sum() <= _BOTH_RIGHT * len(both_right):
            return 0.0
        shares = (both_right.mean(), _BOTH_RIGHT), (1 - both_right.mean(), 1 - _BOTH_RIGHT)
        return len(both_right) * sum(share * math.log2(share / usual) for share, usual in shares if share)

    def most_bits(self, members: np.ndarray) -> float:
        """What a log would count before charges, against a suspect that repeats every mark that is opened."""
        members = members[: limits.LOG_TRIGGERS]
        paid, shown = np.zeros((len(members), betting.BETS)), members[members != UNOPENED]
        paid[members != UNOPENED] = bets(
            self._opened.records[shown], self.drawn[shown], self.drawn[shown], None
        )
        return float(betting.curve(paid).max(initial=0))

    def are_marks_within_reach(self, model: Loaded, members: np.ndarray) -> bool:
        """Whether the claimant's own gateway would know a log's triggers, as a reseller would relay them."""
        card, some = self._case.card, self.answered(members)[:_TRIED_FOR_REACH].tolist()
        kind, wanted = card.input_kind, self.interview.preparation
        try:
            mapping = kind.mapping(ANY_KEY, card.mapping, model.hidden)
            known = sum(
                mapping.are_copies(kind.relayed(self.sent(number), wanted), self._opened.inputs[number])
                for number in some
            )
        except InvalidInput:
            return False
        return known >= _WITHIN_REACH * len(some)

    def shows_scores(self) -> bool:
        """Whether the answers rank most of a trigger's candidates. The first score is the same in a mark.

        A reseller that rules some classes out, or gives them all one score, hides the marks that fall there.
        """
        is_binary = len(self._case.card.labels) == 2
        scored = sum(
            is_binary
            or len(set(answer.candidates) - {answer.probabilities[0]}) > max(1, len(answer.candidates) / 2)
            for answer in self.heard.values()
            if answer.probabilities
        )
        return scored >= _SHOWING_SCORES * len(self.heard)

    def may_pass_marks_on(self) -> bool:
        """For answers of which most have scores."""
        scored = [number for number, answer in self.heard.items() if answer.probabilities]
        records = self._opened.records[scored]
        given = np.zeros(records["weights"].shape)
        given[records["weights"] > 0] = np.concatenate([self.heard[number].candidates for number in scored])
        return not response.is_ruled_out(records, self.drawn[scored], given)

    def do_marks_hint_at_the_label(self) -> bool:
        """By their classes. A mark that is drawn among all the other classes does not.

        Otherwise the drawn class is akin to the true one, and the unlikely classes keep their order.
        """
        candidates = (self._opened.records["weights"][list(self.heard)] > 0).sum(axis=1)
        return bool(candidates.min() < len(self._case.card.labels) - 1)

    def gives_unmarked_answers(self) -> bool:
        """Whether the suspect may answer as the claimant's gateway does to an input that it does not mark."""
        labelled = {
            number: self.interview.labels.get(answer.names[0]) for number, answer in self.heard.items()
        }
        same = [
            number for number, label in labelled.items() if label == self._opened.records["label"][number]
        ]
        if len(same) <= _SAME_LABELS * len(self.heard):  # the gateway may have marked some of them anew
            return False
        compared = list(filter(None, map(self._both_scores, same)))
        if len(compared) < _SHOWING_SCORES * len(same):
            return True
        own, theirs = map(np.concatenate, zip(*compared, strict=True))
        return bool(own @ theirs >= _SAME_SCORES * np.linalg.norm(own) * np.linalg.norm(theirs))

    def _both_scores(self, number: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The victim's and the suspect's centred log-scores, if both show two of a trigger's candidates."""
        if (answer := self.heard[number]).probabilities is None:
            return None
        record, chances = self._opened.records[number], np.array(answer.candidates)
        own = record["scores"][record["weights"] > 0][: len(chances)].astype(float)
        if (is_shown := (chances > math.exp(FLOOR)) & (own > FLOOR)).sum() < 2:
            return None
        own, theirs = own[is_shown], np.log(chances[is_shown])
        return own - own.mean(), theirs - theirs.mean()

    def _put(self, order: list[int]) -> None:
        interview, numbers, read = self.interview, [], []
        for number in order:
            if interview.has_given_up:
                break
            if number == _DECOY:
                interview.ask_decoy()
                continue
            self.shown += 1
            asked_at = self._case.court.now()
            if answer := interview.ask(self.sent(number)):
                record = self._opened.records[number]
                offered = record["candidates"][record["weights"] > 0].tolist()
                self.heard[number] = Heard.of(
                    answer, asked_at, [self._names.get(candidate) for candidate in offered]
                )
                numbers.append(number)
                read.append(labels.translate(answer, interview.labels, len(self._case.card.labels)))
        if numbers:
            top, scores = map(np.concatenate, zip(*read, strict=True))
            self._payoffs[numbers] = bets(self._opened.records[numbers], self.drawn[numbers], top, scores)
            self.matched[numbers] = top == self.drawn[numbers]
