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


def waits(pacer, clock):
    started = clock.now
    pacer.wait(started)
    return clock.now - started


@pytest.mark.parametrize("slow", [[3.0], [0.8] * 16], ids=["one-stall", "a-slow-spell"])
def test_slow_moments_are_forgotten_in_ten_seconds_even_if_no_trigger_follows(monkeypatch, slow):
    monkeypatch.setattr(pacing, "time", clock := Clock())
    pacer = pacing.Pacer(0.01)
    for delay in [0.01] * 20 + slow:
        pacer.record(delay)
    assert waits(pacer, clock) == pytest.approx(0.8 if len(slow) > 1 else 0.01, abs=0.002)
    clock.now += 10
    assert max(waits(pacer, clock) for _ in range(200)) < 0.012


def test_a_witness_that_is_always_far_stays_hidden(monkeypatch):
    monkeypatch.setattr(pacing, "time", clock := Clock())
    pacer = pacing.Pacer(0.01)
    for _ in range(16):
        pacer.record(0.2)
    clock.now += 3600
    assert waits(pacer, clock) == pytest.approx(0.2, abs=0.002)
