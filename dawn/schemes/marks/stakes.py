"""Where a log's evidence lies, so that a contest can ask how much of it the accused explains."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from dawn.filings import Claim
from dawn.messages import Message
from dawn.schemes.marks import betting
from dawn.schemes.marks.logs import Log
from dawn.schemes.marks.openings import Opened
from dawn.schemes.marks.questioning import Questioning
from dawn.schemes.scheme import Case
from dawn.schemes.transcript import Recording, Transcript


class Stake(Message):
    """A trigger's part in a log that reached the threshold."""

    log: int
    weight: float  # 0 before the log's best strategy started; above 1 if it stands for unrecorded triggers
    gain: float  # the bits that this strategy won on it
    drawn: int


class MarksTranscript(Transcript):
    """Version 1 has no stakes. In version 2 the first answers are those of the stakes, and decoys follow."""

    classes: int = 2
    strategies: list[tuple[int, float]] = []  # each log's best bet and share of its wealth
    gaps: list[float] = []  # the bits that each strategy lost on triggers that were not opened or answered
    charges: list[float] = []  # all that each log paid, its strategy's start included. Rules 2 kept none.
    stakes: list[Stake] = []

    def is_cut(self, capacity: int) -> bool:
        """Whether a log may have counted more triggers than there was room to record."""
        room = max(1, capacity - (len(self.answers) - len(self.stakes)))
        kept = Counter(stake.log for stake in self.stakes)
        return max(kept.values(), default=0) >= max(1, room // max(1, len(self.strategies)))


def record(
    claim: Claim, case: Case, proved: Sequence[Log], opened: Opened, questioning: Questioning
) -> Recording:
    """What a contest needs of the logs that reached the threshold, each as far as it was tested."""
    strategies, gaps, charges, staked = _of(proved, questioning, questioning.drawn)
    decoys = questioning.interview.decoys
    kept = MarksTranscript(
        **Transcript.of(claim, case.card, case.registered),
        answers=[*map(questioning.heard.__getitem__, staked), *(heard for _, heard in decoys)],
        classes=len(case.card.labels),
        labels=questioning.interview.labels,
        is_output_picked=questioning.interview.is_output_picked,
        strategies=strategies,
        gaps=gaps,
        charges=charges,
        stakes=list(staked.values()),
        ended=case.court.now(),
    )
    rows = np.stack([*map(questioning.sent, staked), *(row for row, _ in decoys)])
    records = np.frombuffer(opened.records[list(staked)].tobytes(), np.uint8)
    return Recording(kept.to_bytes(), rows, case.exhibits.model, {"records": records})


def _of(
    proved: Sequence[Log], questioning: Questioning, drawn: np.ndarray
) -> tuple[list[tuple[int, float]], list[float], list[float], dict[int, Stake]]:
    """Each log's best strategy, its loss on gaps, its charge, and the heaviest stakes that fit."""
    strategies, gaps, charges, stakes = [], [], [], {}
    room = max(1, questioning.interview.capacity - len(questioning.interview.decoys))
    for log, members in enumerate(each.members for each in proved[:room]):
        payoffs = questioning.payoffs(members)
        bet, share, start = _best_strategy(payoffs)
        gains = np.log2(1 - share + share * payoffs[:, bet])
        answered = np.flatnonzero(np.isin(members, questioning.answered(members)))
        sizes = np.abs(gains) * (np.arange(len(gains)) >= start)
        kept = answered[np.argsort(-sizes[answered], kind="stable")][: max(1, room // len(proved))]
        weight = float(sizes[answered].sum() / max(sizes[kept].sum(), 1e-9))
        strategies.append((bet, share))
        charges.append(proved[log].charge + betting.for_start(start))
        gaps.append(float(gains[np.setdiff1d(np.arange(start, len(gains)), answered)].sum()))
        for at, number in zip(kept.tolist(), members[kept].tolist(), strict=True):
            stakes[number] = Stake(
                log=log, weight=weight * (at >= start), gain=gains[at], drawn=drawn[number]
            )
    return strategies, gaps, charges, stakes


def _best_strategy(payoffs: np.ndarray) -> tuple[int, float, int]:
    """The bet, the share and the start that hold most of the wealth at the log's end."""
    price = np.array([[betting.for_start(start)] for start in range(len(payoffs))])
    found = []
    for share in betting.STAKES.tolist():
        wealth = np.cumsum(np.log2(1 - share + share * payoffs)[::-1], axis=0)[::-1] - price
        start, bet = np.unravel_index(wealth.argmax(), wealth.shape)
        found.append((wealth.max(), int(bet), share, int(start)))
    return max(found)[1:]
