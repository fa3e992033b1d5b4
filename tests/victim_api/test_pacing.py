"""The pacer's arithmetic, on a simulated clock. `benchmarks/latency.py` measures the real thing."""

import pytest

from victim_api.marks import pacing


class Clock:
    now = 0.0

    def perf_counter(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds + 0.001  # a thread wakes late


def test_an_answer_takes_a_triggers_time_whether_it_works_before_or_after_waiting(monkeypatch):
    monkeypatch.setattr(pacing, "time", clock := Clock())
    pacer = pacing.Pacer(0.01)
    for _ in range(1000):
        with pacer.waiting(started := clock.now):
            clock.now += 0.003
    assert clock.now - started == pytest.approx(0.01, rel=0.001)

    started = clock.now  # a known trigger, asked again
    clock.now += 0.003
    pacer.wait(started)
    assert clock.now - started == pytest.approx(0.01, rel=0.001)
