"""Probes that go out several at a time, and writes that share a commit."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest

from dawn.errors import InvalidInput
from dawn.inference.suspect import Suspect
from dawn.service.groups import Grouped
from judge.dialler import Dialler
from tests.support import eventually, scripted

ROWS = list(np.arange(120, dtype=np.float32)[:, None])


class Api:
    """It takes a while over each request, and may have room for only so many."""

    def __init__(self, seconds=0.1, room=100, refuses=()):
        self.seconds, self.room, self.refuses = seconds, threading.Semaphore(room), refuses
        self.seen, self.under_way, self.most = [], set(), 0

    def __call__(self, request, body):
        ((number,),) = json.loads(body)["inputs"]
        if not self.room.acquire(blocking=False):
            return 429, {}, b""
        self.seen.append(int(number))
        self.under_way.add(request)
        self.most = max(self.most, len(self.under_way))
        time.sleep(self.seconds)
        self.under_way.remove(request)
        self.room.release()
        return (400, {}, b"") if number in self.refuses else (200, {}, {"predictions": [[number + 2, -1.0]]})


def dialled(url, rate=1000):
    return Dialler(Suspect(url=url, format="mlflow", requests_per_second=rate), lambda _: True)


def numbers(asked):
    return [
        round(float(one.answer.scores[0, 0] - one.answer.scores[0, 1])) - 3 if one.answer else None
        for one in asked
    ]


def test_requests_overlap_each_with_one_input_and_each_answer_goes_to_its_own():
    with scripted(api := Api()) as url:
        assert numbers(dialled(url).ask_several(ROWS)) == list(range(120))
    assert sorted(api.seen) == list(range(120)) and 4 < api.most <= 32


def test_the_suspects_rate_holds_however_many_overlap(monkeypatch):
    with scripted(Api()) as url:
        dialler, turns = dialled(url, 100), []
        take_turn = dialler._take_turn
        monkeypatch.setattr(dialler, "_take_turn", lambda: turns.append(turn := take_turn()) or turn)
        dialler.ask_several(ROWS[:40])
    assert len(turns) == 40 and all(later - earlier >= 0.00999 for earlier, later in pairwise(sorted(turns)))


def test_an_api_with_room_for_two_loses_no_answer():
    with scripted(Api(0.02, room=2)) as url:
        assert numbers(dialled(url).ask_several(ROWS[:40])) == list(range(40))


def test_after_a_failure_every_input_that_was_sent_is_reported_and_no_other():
    with scripted(api := Api(refuses=[30])) as url:
        found = numbers(dialled(url).ask_several(ROWS))
    assert found == [None if number == 30 else number for number in sorted(api.seen)] and len(found) < 120


def test_callers_who_wait_share_one_write_and_keep_their_own_errors():
    groups, released = [], threading.Event()

    def work(asked):
        groups.append(asked)
        released.wait(20)
        return [InvalidInput("odd") if number % 2 else -number for number in asked]

    with ThreadPoolExecutor(9) as pool:
        grouped = Grouped(work)
        futures = [pool.submit(grouped, 0)]
        eventually(lambda: groups)
        futures += [pool.submit(grouped, number) for number in range(1, 9)]
        eventually(lambda: len(grouped._waiting) == 8)
        released.set()
    assert list(map(len, groups)) == [1, 8] and [own.result() for own in futures[::2]] == [0, -2, -4, -6, -8]
    with pytest.raises(InvalidInput):
        futures[1].result()
