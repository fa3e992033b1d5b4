"""The tint that the accused's own gateway, or its exported model, gave at the hearing."""

from functools import partial

import numpy as np

from dawn.outputs.labels import LabelMap
from dawn.schemes import reproduction
from dawn.schemes.drawn import Drawn
from dawn.schemes.replay import Replay
from dawn.schemes.scheme import Case
from dawn.schemes.tint import reproducing
from dawn.schemes.tint.tables import open_served_tables
from dawn.schemes.tint.tinter import Tinter

_SAMPLES = (24, 192)  # answers, on which most tables are ruled out before the rest are compared on all
_KEPT = 8  # tables, or one in so many


def join(case: Case, replay: Replay) -> None:
    """The API may have had no tint yet, the shared one, or a client's too. The nearest is taken."""
    served, ended = open_served_tables(case), replay.heard.ended
    tables = served.tables
    candidates = [
        drawn
        for drawn in (tables.shared, *served.of_clients)
        if drawn.place is None or served.times[drawn.place] <= ended
    ]
    if tables.shared not in candidates:
        return
    tint = Tinter(tables.design, case.card.input_kind.using(replay.model.tokenize), tables.classes)
    shared, readings = tables.signs(tables.shared), reproduction.readings(case.card, case.exhibits.model)

    def weights(drawn: Drawn) -> np.ndarray:
        return tint.weights(shared, tables.signs(drawn) if drawn.client else None)

    recorded = len(replay.heard.answers)
    for count in (*_SAMPLES, recorded):
        tried = ((at, *replay.alone(at)) for at in range(0, recorded, -(-recorded // count)))
        usable = {at: (row, own) for at, row, own in tried if row is not None and own is not None}
        if usable:
            rows, scores = (np.concatenate(parts) for parts in zip(*usable.values(), strict=True))
            distance = partial(_distance, list(usable), replay, readings)
            distances = {drawn: distance(tint(rows, scores, weights(drawn))) for drawn in candidates}
            # A table that ties stays, since the claimant may have chosen most probes to tell none apart.
            furthest = sorted(distances.values())[: max(_KEPT, len(candidates) // _KEPT)][-1]
            candidates = [drawn for drawn in candidates if distances[drawn] <= furthest]
    if not usable:
        return
    nearest, plain = min(candidates, key=distances.__getitem__), distance(scores)
    is_self_drawn = tables.shared.grade == "self-drawn"
    is_late = is_self_drawn and not replay.precedes_hearing(case.court.design_entry(tables.commitment))
    # Labels alone may be as near to either, and a late tint must not cost an accused who never served it.
    if distances[nearest] < plain or (distances[nearest] == plain and not is_late):
        replay.change, replay.is_change_late = partial(tint, weights=weights(nearest)), is_late
        replay.changed_since = served.fixed_at(nearest)


def _distance(places: list[int], replay: Replay, readings: list[LabelMap], scores: np.ndarray) -> float:
    """Between the recorded answers at these places and a row of scores for each. A bare label adds 0 or 1."""
    answers = replay.heard.answers
    bare = [
        (answers[at].names[0], row.argmax())
        for at, row in zip(places, scores, strict=True)
        if answers[at].names and answers[at].probabilities is None
    ]
    other_labels = min(sum(reading.get(name) != label for name, label in bare) for reading in readings)
    return other_labels + sum(
        reproducing.distance_if_marked(row[None], at, replay) for at, row in zip(places, scores, strict=True)
    )
