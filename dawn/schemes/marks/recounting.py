"""What a hearing on marks would have counted, had the API given other answers to the same triggers."""

import math
from collections.abc import Sequence

import numpy as np

from dawn.outputs import labels
from dawn.outputs.answers import FLOOR
from dawn.schemes import reproduction
from dawn.schemes.marks import betting
from dawn.schemes.marks.records import read_records
from dawn.schemes.marks.stakes import MarksTranscript
from dawn.schemes.transcript import Recording

# For each recorded answer: log-probabilities over the accused's classes, or None to keep that answer.
Substitutes = Sequence[np.ndarray | None]


class RecordedBets:
    """The recorded triggers of each log that convicted. `reading` takes the API's labels to the accused's."""

    def __init__(self, recording: Recording, reading: labels.LabelMap) -> None:
        self._heard = heard = recording.read(MarksTranscript)
        self._records = read_records(recording.more.get("records", b""), heard.classes)
        self._own_class = {index: reading[name] for name, index in heard.labels.items() if name in reading}
        self._claimants_class = {own: index for index, own in self._own_class.items()}

    def slots(self, at: int) -> dict[int, int]:
        """The accused's class for each slot of this answer's trigger that has one. A decoy has none."""
        if at >= len(self._records):
            return {}
        offered = self._records[at]["candidates"][self._records[at]["weights"] > 0].tolist()
        return {
            slot: self._own_class[index] for slot, index in enumerate(offered) if index in self._own_class
        }

    def bits(self, substitutes: Substitutes) -> np.ndarray:
        """For each log, before charges, from the trigger at which its best strategy started."""
        heard, records = self._heard, self._records
        top, scores = map(np.array, zip(*map(self._read, range(len(records)), substitutes), strict=False))
        offered = records["label"], records["candidates"], records["weights"].astype(float), records["scores"]
        payoffs = betting.payoffs(*offered, np.array([stake.drawn for stake in heard.stakes]), top, scores)
        logs, weights = np.array([(stake.log, stake.weight) for stake in heard.stakes]).T
        # Gaps pay 0. Without them, a claimant who hides its lost bets leaves an innocent model the won ones.
        gaps = [
            lost / math.log2(1 - share) for lost, (_, share) in zip(heard.gaps, heard.strategies, strict=True)
        ]
        return np.array(
            [
                betting.final_bits(
                    np.vstack([payoffs[logs == log], np.zeros(betting.BETS)]),
                    np.append(weights[logs == log], unpaid),
                )
                for log, unpaid in enumerate(gaps)
            ]
        )

    def _read(self, at: int, substitute: np.ndarray | None) -> tuple[int, np.ndarray]:
        """The claimant's class that comes first, and the log-probabilities of the trigger's candidates."""
        answer, offered = self._heard.answers[at], self._records[at]["candidates"]
        scores = np.full(len(offered), FLOOR)
        if substitute is not None:
            slots = self.slots(at)
            scores[list(slots)] = substitute[list(slots.values())]
            is_answer = substitute.max() > FLOOR
            top = self._claimants_class.get(int(substitute.argmax())) if is_answer else None
            return labels.UNMATCHED if top is None else top, scores
        top = self._heard.labels.get(answer.names[0], labels.UNMATCHED)
        if answer.probabilities is None:
            return top, np.where(offered == top, 0, FLOOR)
        scores[: len(answer.candidates)] = reproduction.logarithms(np.array(answer.candidates))
        return top, scores
