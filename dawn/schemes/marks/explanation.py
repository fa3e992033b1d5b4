"""How much of a hearing the accused's model, with its own gateway's marks, accounts for.

A hearing stops as soon as a log reaches the threshold, so taking any one row out would leave the rest
short, and some rows agree with any model by chance. So the model must give nearly all of the answers, and
leave only a small part of each log's evidence unexplained. An honest accused leaves none.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dawn import inputs
from dawn.outputs import labels
from dawn.outputs.answers import FLOOR
from dawn.schemes import reproduction, transcript
from dawn.schemes.marks import betting
from dawn.schemes.marks.records import read_records
from dawn.schemes.marks.stakes import MarksTranscript
from dawn.schemes.nearness import has_near_mark
from dawn.schemes.replay import IN_MODEL, EvidenceShares, Explanation, Replay, Rerun, Source, allowance
from dawn.schemes.transcript import Heard, Recording

_UNSHOWN = "the accused does not show all the marks of its own gateway, and those may explain the answers"
_UNMATCHED = "the accused's model does not give the answers, but its own gateway marked some of those inputs"
_CUT = "the hearing counted more triggers than it could record, so the part of marks is not known"
_PICKED = "the API served only some of the accused's marks, and may have picked the lucky ones"
_IN_THE_ORDER = "the evidence lies in how the accused's marks rank the other classes, which no witness draws"
_IN_THE_CANDIDATES = (
    "the accused's marks were drawn among classes that its model chose, which may hold a copy"
)
_IN_THE_MODEL = "much of the evidence goes with the accused's marks, but its model follows the draws too"
_IN_THE_MAPPING = (
    "the accused's marks were not plainly drawn for these inputs, so its mapping may hold a copy"
)
_OWN_BITS = 10  # which an independent model has once in a thousand times
_NOT_ITS_OWN = "the accused's model lacks the evidence, and its own gateway marked some of those inputs"
_UNSERVED = 0.1  # as a share of the marks that were served. An honest gateway's index may miss a few.


def explain(recording: Recording, replay: Replay, readings: Sequence[labels.LabelMap]) -> Explanation:
    """Marks excuse or condemn the accused only if the judge sees all of them, and all of the evidence."""
    heard = recording.read(MarksTranscript)
    tallies = [tally(recording, replay, reading) for reading in readings]
    found = Explanation.by_best(tallies, heard)
    holding, is_later = [own for own in tallies if own.holds], not replay.is_original
    would_lose = not found.gives_answers or (is_later and found.is_in_model)
    if would_lose and replay.has_unopened_marks:
        return Explanation.undecidable(_UNSHOWN)
    if not found.gives_answers and replay.may_be_framed:
        return Explanation.undecidable(_UNMATCHED)
    if would_lose and replay.may_be_framed and any(own.in_every_row < IN_MODEL for own in holding):
        return Explanation.undecidable(_NOT_ITS_OWN)
    if not (found.gives_answers and replay.marks):
        return found
    if is_later and heard.is_cut(transcript.capacity(inputs.of(heard.input))):
        return Explanation.undecidable(_CUT)
    if found.is_in_model:
        return found
    if not any(_serves_its_marks(replay, reading) for reading in readings):
        return Explanation.undecidable(_PICKED)
    if not any(own.drawn >= IN_MODEL for own in holding):
        return Explanation.undecidable(_IN_THE_ORDER)
    if is_later and (doubt := _may_hide_a_copy(recording, replay, holding)):
        return Explanation.undecidable(doubt)
    return found


def _may_hide_a_copy(recording: Recording, replay: Replay, holding: list[EvidenceShares]) -> str | None:
    """A model that came after the claimant's could hold a copy in anything that it commits."""
    if any(again.mark and not again.mark.offers_every_class for again in replay.reruns):
        return _IN_THE_CANDIDATES
    if any(own.own_bits >= _OWN_BITS for own in holding):
        return _IN_THE_MODEL
    is_near = has_near_mark(recording, replay)
    if not any(
        is_near[np.array(own.sources) == Source.MARK].sum()
        >= (1 - _UNSERVED) * own.sources.count(Source.MARK)
        for own in holding
    ):
        return _IN_THE_MAPPING
    return None


def _serves_its_marks(replay: Replay, reading: labels.LabelMap) -> bool:
    """A draw is fair, but choosing afterwards which draws to serve is not."""
    is_served = [
        reproduction.may_be_first(
            again.mark.drawn, again.scores, answer, [reading.get(name, -1) for name in answer.names]
        )
        for answer, again in zip(replay.heard.answers, replay.reruns, strict=True)
        if again.mark and again.scores is not None and again.mark.source(answer) is Source.MARK
    ]
    return is_served.count(False) <= _UNSERVED * is_served.count(True)


def tally(recording: Recording, replay: Replay, reading: labels.LabelMap) -> EvidenceShares:
    """`reading` takes the API's labels to the accused's classes."""
    heard = recording.read(MarksTranscript)
    records = read_records(recording.more.get("records", b""), heard.classes)
    own_class = {index: reading[name] for name, index in heard.labels.items() if name in reading}
    # Without the gaps, a claimant who hides its lost bets would leave an innocent model holding the won ones.
    total, unmarked, plain, drawn, in_every_row = np.array([heard.gaps] * 5, float)
    unexplained, unknown = np.zeros((2, len(heard.strategies)))
    sources, own_payoffs = [], [list[np.ndarray]() for _ in heard.strategies]
    for at, (answer, again) in enumerate(zip(heard.answers, replay.reruns, strict=True)):
        slots = _slots(records[at], own_class) if at < len(records) else {}
        sources.append(source := replay.source(at, reading, slots))
        if at >= len(records):
            continue
        stake = heard.stakes[at]
        total[stake.log] += stake.weight * stake.gain
        unexplained[stake.log] += stake.weight * stake.gain * (source in (Source.OTHER, Source.LATE_MARK))
        unknown[stake.log] += stake.weight * stake.gain * (source is Source.UNKNOWN)
        paid = partial(_payoffs, records[at : at + 1], stake.drawn, answer, slots, own_class)
        own_payoffs[stake.log].append(np.zeros(betting.BETS) if again.plain is None else paid(again.plain))
        bet, share = heard.strategies[stake.log]
        for sums, scores, differs in (
            (unmarked, again.scores, source is Source.MARK),
            (plain, again.plain, source is Source.MARK or (source is Source.MODEL and replay.change)),
            (drawn, _with_draw_alone(again), source is Source.MARK),
            (in_every_row, again.scores, source is not Source.MODEL),
        ):
            gain = stake.gain
            if differs and scores is not None:
                gain = np.log2(1 - share + share * paid(scores)[bet])
            sums[stake.log] += stake.weight * gain
    if not heard.stakes:  # version 1 does not say where the evidence lies, so hardly any answer may differ
        return EvidenceShares(sources, 1, 0, sources.count(Source.UNKNOWN) / len(sources), 1, 1)
    shares = (
        float((part / np.maximum(total, 1)).max())
        for part in (unexplained, unknown, unmarked, plain, drawn, in_every_row)
    )
    own_bits = max(map(_counted_afresh, own_payoffs, heard.gaps, heard.strategies))
    return replace(EvidenceShares(sources, allowance(sources), *shares), own_bits=own_bits)


def _counted_afresh(payoffs: list[np.ndarray], lost_on_gaps: float, strategy: tuple[int, float]) -> float:
    """With every strategy, since the one that suited the marked answers may be too bold for the model's own.

    A recording lists its triggers by their gains, so they are shuffled, with the gaps among them.
    """
    gaps = np.zeros((round(lost_on_gaps / math.log2(1 - strategy[1])), betting.BETS))
    shuffled = np.random.default_rng(0).permutation(np.vstack([*payoffs, gaps]))
    return float(betting.curve(shuffled)[-1]) if len(shuffled) else 0.0


def _with_draw_alone(again: Rerun) -> np.ndarray | None:
    """The model's scores with a mark's drawn class first, and the other classes in the model's own order."""
    if again.mark is None or again.scores is None:
        return None
    return reproduction.with_first(again.scores, again.mark.drawn)


def _slots(record: np.void, own_class: dict[int, int]) -> dict[int, int]:
    """The accused's class for each slot of a trigger's record that has one."""
    offered = record["candidates"][record["weights"] > 0].tolist()
    return {slot: own_class[index] for slot, index in enumerate(offered) if index in own_class}


def _payoffs(
    record: np.ndarray,
    drawn: int,
    answer: Heard,
    slots: dict[int, int],
    own: dict[int, int],
    logs: np.ndarray,
) -> np.ndarray:
    """Of each bet on this trigger, had the API shown these log-probabilities as it showed its answer."""
    shown, scores = reproduction.as_shown(logs, answer), np.full(record["candidates"].shape, FLOOR)
    scores[0, list(slots)] = reproduction.logarithms(shown[list(slots.values())])
    top = next((index for index, same in own.items() if same == shown.argmax()), labels.UNMATCHED)
    offered = record["label"], record["candidates"], record["weights"].astype(float), record["scores"]
    return betting.payoffs(*offered, np.array([drawn]), np.array([top]), scores)[0]
