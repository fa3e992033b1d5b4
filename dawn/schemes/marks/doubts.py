"""An API is cleared of marks only if a reseller would have been convicted. None of this can convict."""

import math

import numpy as np

from dawn import charges, limits
from dawn.errors import InvalidInput
from dawn.inputs.mapping import ANY_KEY
from dawn.outputs.answers import FLOOR
from dawn.schemes.court import Loaded
from dawn.schemes.interview import HINT
from dawn.schemes.marks import betting, response
from dawn.schemes.marks.logs import UNOPENED, Log
from dawn.schemes.marks.questioning import Questioning, bets
from dawn.verdict import LogResult

_TRIED_FOR_REACH, _WITHIN_REACH = 100, 0.8
_SAME_LABELS, _SAME_SCORES = 0.8, 0.995
_BOTH_RIGHT = 1 / 4
_SHOWING_SCORES = 0.5  # the share of the answers, for their scores to be compared


def about(
    ranked: list[tuple[Log, LogResult]], questioning: Questioning, victim: Loaded, threshold: float
) -> str | None:
    """Why the suspect is not cleared, though the evidence fell short."""
    if not (whole := [log for log, result in ranked if result.state != "dropped"]):
        return "the sweep dropped every log before its end"
    fullest = max(whole, key=lambda log: int((log.members != UNOPENED).sum()))
    if _most_bits(questioning, fullest.members) - fullest.charge < threshold:
        withheld, length = int((fullest.members == UNOPENED).sum()), len(fullest.members)
        lacking = (
            f"withheld {withheld:,} of its {length:,} marks" if withheld else f"has only {length:,} marks"
        )
        lacking += " in the fullest log that was tested to its end" * (len(whole) < len(ranked))
        return f"the claimant {lacking}, so not even an API that repeats every mark shown could be convicted"
    # Among many logs one will be lucky, so the bar rises with their number.
    if max(result.bits + result.charge for _, result in ranked) >= charges.UNCLEARED + math.log2(len(ranked)):
        return "the answers follow the marks, but too faintly to convict"
    if not _are_marks_within_reach(questioning, victim, fullest.members):
        return "the claimant's gateway marks no near copy of a trigger, so a reseller would show no marks"
    if bits_for_true_labels(questioning) < charges.UNCLEARED:
        return (
            "the answers agree too little with the claimant's model, or are too few for its classes, to rule "
            f"out a reseller with a threshold of its own, or with classes in another order ({HINT})"
        )
    if not shows_scores(questioning):
        return "the API shows little but labels or a few scores, and a reseller could have put those right"
    if gives_unmarked_answers(questioning):
        return (
            "the answers are like those of the claimant's model without its marks, as a reseller's could be"
        )
    if _do_marks_hint_at_the_label(questioning):
        return "these marks move only the likeliest classes, so a reseller could put them right from the rest"
    if may_pass_marks_on(questioning):
        return response.POSSIBLE
    return None


def bits_for_true_labels(questioning: Questioning) -> float:
    """The evidence that the answers are no marks that a reseller has read in its own way.

    A mark shows a drawn class and the model's scores, in random places. Of two triggers for which those
    are alike, no reworking can tell which is which. So if their true labels differ, it gets both right a
    quarter of the time at most. This is Chernoff's bound for so many such pairs.
    """
    records = questioning.opened.records[heard := list(questioning.heard)]
    true = records["label"]
    is_right = true == _labels_given(questioning)
    is_other = (records["weights"] > 0) & (records["candidates"] != true[:, None])
    runner_up = np.where(is_other, records["scores"], FLOOR).max(axis=1)
    both_right = is_right[_pairs(questioning.drawn[heard], runner_up, true)].all(axis=1)
    if both_right.sum() <= _BOTH_RIGHT * len(both_right):
        return 0.0
    shares = (both_right.mean(), _BOTH_RIGHT), (1 - both_right.mean(), 1 - _BOTH_RIGHT)
    return len(both_right) * sum(share * math.log2(share / usual) for share, usual in shares if share)


def _labels_given(questioning: Questioning) -> list[int]:
    """The claimant's class that each answer puts first."""
    return [questioning.interview.labels[answer.names[0]] for answer in questioning.heard.values()]


def _pairs(drawn: np.ndarray, runner_up: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Of triggers with one drawn class, neighbouring scores and two true labels. None is in two pairs."""
    order = np.lexsort((runner_up, drawn))
    starts: list[int] = []
    for place in np.flatnonzero((np.diff(drawn[order]) == 0) & (np.diff(true[order]) != 0)).tolist():
        if not starts or place > starts[-1] + 1:
            starts.append(place)
    return order[np.array(starts, int)[:, None] + [0, 1]]


def _most_bits(questioning: Questioning, members: np.ndarray) -> float:
    """What a log would count before charges, against a suspect that repeats every mark that is opened."""
    members = members[: limits.LOG_TRIGGERS]
    paid, shown = np.zeros((len(members), betting.BETS)), members[members != UNOPENED]
    drawn = questioning.drawn[shown]
    paid[members != UNOPENED] = bets(questioning.opened.records[shown], drawn, drawn, None)
    return float(betting.curve(paid).max(initial=0))


def _are_marks_within_reach(questioning: Questioning, model: Loaded, members: np.ndarray) -> bool:
    """Whether the claimant's own gateway would know a log's triggers, as a reseller would relay them."""
    card, some = questioning.card, questioning.answered(members)[:_TRIED_FOR_REACH].tolist()
    kind, wanted = card.input_kind, questioning.interview.preparation
    try:
        mapping = kind.mapping(ANY_KEY, card.mapping, model.hidden)
        relayed = (kind.relayed(questioning.sent(number), wanted) for number in some)
        known = sum(map(mapping.are_copies, relayed, questioning.opened.inputs[some]))
    except InvalidInput:
        return False
    return known >= _WITHIN_REACH * len(some)


def shows_scores(questioning: Questioning) -> bool:
    """Whether the answers rank most of a trigger's candidates. The first score is the same in a mark.

    A reseller that rules some classes out, or gives them all one score, hides the marks that fall there.
    """
    is_binary = len(questioning.card.labels) == 2
    scored = sum(
        is_binary
        or len(set(answer.candidates) - {answer.probabilities[0]}) > max(1, len(answer.candidates) / 2)
        for answer in questioning.heard.values()
        if answer.probabilities
    )
    return scored >= _SHOWING_SCORES * len(questioning.heard)


def may_pass_marks_on(questioning: Questioning) -> bool:
    """For answers of which most have scores."""
    scored = {number: answer for number, answer in questioning.heard.items() if answer.probabilities}
    records, drawn = questioning.opened.records[list(scored)], questioning.drawn[list(scored)]
    given = np.zeros(records["weights"].shape)
    given[records["weights"] > 0] = np.concatenate([answer.candidates for answer in scored.values()])
    return not response.is_ruled_out(records, drawn, given)


def _do_marks_hint_at_the_label(questioning: Questioning) -> bool:
    """By their classes. A mark that is drawn among all the other classes does not.

    Otherwise the drawn class is akin to the true one, and the unlikely classes keep their order.
    """
    candidates = (questioning.opened.records["weights"][list(questioning.heard)] > 0).sum(axis=1)
    return bool(candidates.min() < len(questioning.card.labels) - 1)


def gives_unmarked_answers(questioning: Questioning) -> bool:
    """Whether the suspect may answer as the claimant's gateway does to an input that it does not mark."""
    heard = np.array(list(questioning.heard))
    same = heard[questioning.opened.records["label"][heard] == _labels_given(questioning)].tolist()
    if len(same) <= _SAME_LABELS * len(heard):  # the gateway may have marked some of them anew
        return False
    compared = list(filter(None, (_both_scores(questioning, number) for number in same)))
    if len(compared) < _SHOWING_SCORES * len(same):
        return True
    own, theirs = map(np.concatenate, zip(*compared, strict=True))
    return bool(own @ theirs >= _SAME_SCORES * np.linalg.norm(own) * np.linalg.norm(theirs))


def _both_scores(questioning: Questioning, number: int) -> tuple[np.ndarray, np.ndarray] | None:
    """The victim's and the suspect's centred log-scores, if both show two of a trigger's candidates."""
    if (answer := questioning.heard[number]).probabilities is None:
        return None
    record, chances = questioning.opened.records[number], np.array(answer.candidates)
    own = record["scores"][record["weights"] > 0][: len(chances)].astype(float)
    if (is_shown := (chances > math.exp(FLOOR)) & (own > FLOOR)).sum() < 2:
        return None
    own, theirs = own[is_shown], np.log(chances[is_shown])
    return own - own.mean(), theirs - theirs.mean()
