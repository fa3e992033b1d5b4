"""The marks that the accused's own gateway gave.

A claimant can send that gateway near copies of the triggers on which the true answer would lose, until it
marks them. The accused opens its witnessed log to show this. It must open the log from the start, and only
the first trigger near an input counts, with a fair draw among the model's own candidates. So a thief cannot
draw until its mark happens to be the claimant's.
"""

from collections import defaultdict
from itertools import combinations, takewhile
from operator import eq

import numpy as np

from dawn.errors import InvalidInput, TooLarge
from dawn.schemes import openings
from dawn.schemes.court import Loaded, are_tables
from dawn.schemes.marks import marking, nearby, records
from dawn.schemes.marks.openings import open_triggers
from dawn.schemes.replay import Mark
from dawn.schemes.scheme import Case
from dawn.schemes.transcript import Heard


class OwnMarks:
    def __init__(self, case: Case, model: Loaded) -> None:
        card, court = case.card, case.court
        self._opened = open_triggers(case.exhibits, card, case.terms)
        self._key = openings.open_key(case.opening, card, case.terms)
        self._model, self._classes, self._kind = model, len(card.labels), card.input_kind
        of_marks = np.flatnonzero(~are_tables(draws := court.draws()[0]))
        self._draws, self._times = draws[of_marks], court.draw_times()[of_marks]
        in_log = takewhile(bool, map(eq, self._draws["commitment"].tolist(), self._opened.commitments))
        unbroken = self._opened.inputs[: len(list(in_log))]
        self.opened = len(unbroken)
        self._mapping = self._kind.mapping(self._key, card.mapping, model.hidden)
        self._index = nearby.Index()
        for start in range(0, len(unbroken), 256):
            self._index.add(self._mapping.describe(self._key, unbroken[start : start + 256])[1][:, 0])
        # In a crowded cell the index can miss even a trigger's own input, which the gateway finds anyway.
        digests = self._opened.records["input"][: len(unbroken)].tolist()
        self._first = {digest: number for number, digest in reversed(list(enumerate(digests)))}
        self._above: defaultdict[int, set[tuple[str, str]]] = defaultdict(set)

    def on(self, row: np.ndarray) -> Mark | None:
        try:
            near = self._index.near(self._mapping.describe(self._key, row[None])[1]).get(0, [])
        except TooLarge:
            raise
        except InvalidInput:  # the model failed on it
            return None
        copies = (n for n in near if self._mapping.confirms(row, self._opened.inputs[n]))
        number = next(copies, self._first.get(records.input_digest(self._kind.to_bytes(row))))
        if number is None:
            return None
        record = self._opened.records[number]
        scores = openings.scored_alone(self._model.scores, self._opened.inputs[number], self._classes)
        offered = record["candidates"][record["weights"] > 0]
        if scores is None or record["weights"].max() != 1:
            return None
        if not np.array_equal(offered, marking.candidates(scores, len(offered) + 1)):
            return None
        drawn = records.drawn_class(record, self._draws["draw"][number].tobytes())
        return Mark(number, drawn, float(self._times[number]), self._opened.inputs[number])

    def keeps_its_order(self, mark: Mark, heard: Heard) -> bool:
        """A mark ranks the classes once. Otherwise one wide mark could cover a copy's every ranking."""
        ranked = zip(heard.names, heard.probabilities or (), strict=False)
        pairs = {(a, b) for (a, first), (b, second) in combinations(ranked, 2) if first > second}
        known = self._above[mark.number]
        if any((b, a) in known for a, b in pairs):
            return False
        known |= pairs
        return True
