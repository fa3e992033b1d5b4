"""A warning that a client may be copying the model now. It is a reason to look, and never evidence.

Two habits set a copier's queries apart from the other clients'. With data of another kind, as in Knockoff,
the model is *unsure* more often. With queries made from earlier ones, as in PRADA, each lies *near* another.
A signal is the largest share by which a client's queries are more unsure, or nearer, than the usual client's.
"""

import threading
import time
from collections import OrderedDict
from dataclasses import dataclass, field

import numpy as np
import sqlalchemy as sa

from dawn.inputs.kind import InputKind
from dawn.messages import Message
from dawn.outputs.answers import log_probabilities
from dawn.service.database import Database
from victim_api.schema import habits

WARNING = 0.3
WINDOW = 128  # rows of a client that a worker looks at in a second, at most
_EARLIER = 3 * WINDOW  # rows that those are compared with
_COORDINATES = 128
_CLIENTS = 512  # that a worker follows at once
_SMOOTHED = 8  # windows
_NOW_SECONDS = 86_400
_USUAL_SECONDS = 30 * 86_400
_LEADS = np.geomspace(0.05, 50, 24)  # of the best class over the next, in log-odds
_DISTANCES = np.linspace(0.04, 0.96, 24)  # to the nearest other query, as a share of the median distance


class Signal(Message):
    unsure: float
    near: float

    @property
    def strength(self) -> float:
        return max(self.unsure, self.near)

    @property
    def warns(self) -> bool:
        return self.strength >= WARNING

    @property
    def in_words(self) -> str:
        if self.near > self.unsure:
            return "its queries lie unusually near each other, as if made from earlier ones"
        return "the model is unusually unsure of its queries, as if they were of another kind"


@dataclass
class _Stream:
    earlier: np.ndarray | None = None
    points: list[np.ndarray] = field(default_factory=list)
    scores: list[np.ndarray] = field(default_factory=list)
    room: int = WINDOW


class Watch:
    """One worker's view. It keeps a few coordinates of recent queries in memory, and stores only shares."""

    def __init__(self, database: Database, model: bytes, kind: InputKind, embeds: bool) -> None:
        self._database, self._model, self._kind, self._embeds = database, model, kind, embeds
        self._streams, self._guard = OrderedDict[str, _Stream](), threading.Lock()
        self._chosen = np.random.default_rng(0).permutation(kind.size)[:_COORDINATES]

    def see(self, client: str, rows: np.ndarray, values: np.ndarray) -> None:
        """`values` are the model's own."""
        with self._guard:
            if (stream := self._streams.get(client)) is None:
                stream = self._streams[client] = _Stream()
                if len(self._streams) > _CLIENTS:
                    self._streams.popitem(last=False)
            self._streams.move_to_end(client)
            if not stream.room:
                return
            rows, values = rows[: stream.room], values[: stream.room]
            stream.room -= len(rows)
            if self._embeds:
                stream.points.append(values[:, :_COORDINATES].copy())
                return
            # The rest is left to the background, unless the scores are too many to keep.
            stream.scores.append(values.copy() if values.shape[1] <= _COORDINATES else _best_two(values))
            if self._kind.is_tensor:
                stream.points.append(rows.reshape(len(rows), -1)[:, self._chosen])

    def note_habits(self) -> None:
        with self._guard:
            full = {client: stream for client, stream in self._streams.items() if not stream.room}
        for client, stream in full.items():
            shares = self._shares(stream)
            with self._guard:
                stream.points, stream.scores, stream.room = [], [], WINDOW
            if shares is not None:
                self._store(client, shares)

    def _shares(self, stream: _Stream) -> np.ndarray | None:
        """The share of the window below each of `_LEADS`, and each of `_DISTANCES`."""
        shares = np.zeros((2, len(_LEADS)), np.float32)
        if stream.points:
            new = np.nan_to_num(np.concatenate(stream.points).astype(float)).clip(-1e15, 1e15)
            new = new.astype(np.float32).astype(float)  # as the earlier ones are kept
            points = new if stream.earlier is None else np.vstack([stream.earlier, new])
            stream.earlier = points[-_EARLIER:].astype(np.float32)
            if len(points) < _EARLIER + WINDOW:
                return None
            shares[1] = (_nearest(points, self._kind.suits_trees)[:, None] <= _DISTANCES).mean(axis=0)
        if stream.scores:
            shares[0] = (np.diff(_best_two(np.concatenate(stream.scores))) <= _LEADS).mean(axis=0)
        return shares

    def _store(self, client: str, shares: np.ndarray) -> None:
        key = {"model": self._model, "client": client}
        with self._database.write(durable=False) as db:
            empty = {"windows": 0, "shares": shares.tobytes(), "updated": 0}
            db.execute(self._database.insert_new(habits), key | empty)
            row = db.execute(sa.select(habits).filter_by(**key).with_for_update()).one()
            old = _unpacked(row.shares)
            blend = old + (shares - old) / np.float32(min(row.windows + 1, _SMOOTHED))
            now = {"windows": row.windows + 1, "shares": blend.tobytes(), "updated": time.time()}
            db.execute(habits.update().filter_by(**key), now)


def _best_two(scores: np.ndarray) -> np.ndarray:
    return np.partition(log_probabilities(scores), -2)[:, -2:]


def _nearest(points: np.ndarray, own_units: bool) -> np.ndarray:
    """For each of the last window's rows. An exact repeat is no neighbour: caches and retries make those."""
    points = points - points.mean(axis=0)
    if own_units:
        points /= np.where((spread := points.std(axis=0)) > 0, spread, 1)
    lengths = np.square(points).sum(axis=1)
    squares = lengths[-WINDOW:, None] + lengths - 2 * points[-WINDOW:] @ points.T
    usual = max(float(np.median(squares[::8])), 1e-30)
    return np.sqrt(np.where(squares > 1e-9 * usual, squares, np.inf).min(axis=1) / usual)


def _unpacked(shares: bytes) -> np.ndarray:
    return np.frombuffer(shares, np.float32).reshape(2, -1)


def signals(database: Database, model: bytes) -> dict[str, Signal]:
    """Of the clients that have sent enough in the last day, if there is another to compare them with."""
    recent = sa.select(habits).where(habits.c.updated > time.time() - _USUAL_SECONDS, habits.c.windows >= 2)
    with database.read() as db:
        rows = db.execute(recent.filter_by(model=model)).all()
    if len(rows) < 2:
        return {}
    shares = np.stack([_unpacked(row.shares) for row in rows])
    # The lower median of all is the same for each client, and with two it is never the suspect's own.
    gaps = (shares - np.quantile(shares, 0.5, axis=0, method="lower")).max(axis=2).clip(0)
    return {
        row.client: Signal(unsure=round(float(unsure), 3), near=round(float(near), 3))
        for row, (unsure, near) in zip(rows, gaps, strict=True)
        if row.updated > time.time() - _NOW_SECONDS
    }
