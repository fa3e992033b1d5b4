"""Two gateways and two judges on one PostgreSQL."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import requests

from dawn.errors import Unavailable
from dawn.inference.model import Model
from experiments.digits import random_linear
from tests import peer_servers
from tests.support import eventually, scores, stored_triggers

FILE = random_linear((1, 12, 12), 10)


def images(count, seed):
    return np.float32(np.random.default_rng(seed).uniform(-1, 1, (count, 1, 12, 12)))


def labels(api, rows):
    return scores(api, rows).argmax(axis=1)


def assert_recorded(owner, url, rows, given):
    """Every mark that was served is a stored trigger with its draw."""
    stored = {each.input: each.ranking for each in stored_triggers(owner, url) if each.seed and each.ranking}
    marked = given != Model(FILE)(rows).argmax(axis=1)
    assert marked.sum() > 5
    assert [stored[row.tobytes()][0] for row in rows[marked]] == given[marked].tolist()


def test_replicas_agree_under_load_and_a_kill_loses_nothing(party, database_url):
    owner, database = party(), ("--database", database_url)
    owner.register(FILE, "--scale", "signed")
    command = ("gateway", "up", "--rate", 0.3, *database)
    with owner.start(*command) as one, owner.start(*command) as two, ThreadPoolExecutor(8) as pool:
        first = owner.api(one.url, "first", *database)
        second = owner.api(two.url, "second", *database)
        batches = images(400, 0).reshape(100, 4, 1, 12, 12)
        racing = [[pool.submit(labels, api, rows) for api in (first, second)] for rows in batches]
        assert all(np.array_equal(a.result(), b.result()) for a, b in racing)

        # Near copies that reach both at once share a mark too, or have none.
        near = images(200, 1).reshape(50, 4, 1, 12, 12)
        racing = [
            (pool.submit(labels, first, rows), pool.submit(labels, second, rows + 1e-5)) for rows in near
        ]
        assert np.mean([a.result() == b.result() for a, b in racing]) >= 0.85

        batches, served = images(800, 2).reshape(200, 4, 1, 12, 12), {}
        asked = [pool.submit(labels, first, rows) for rows in batches]
        asked[40].result()
        os.killpg(one.process.pid, signal.SIGKILL)
        for at, future in enumerate(asked):
            with suppress(Unavailable):
                served[at] = future.result()
        assert len(served) < len(batches)
        rows, given = np.concatenate(batches[list(served)]), np.concatenate(list(served.values()))
        assert_recorded(owner, database_url, rows, given)
        assert np.array_equal(labels(second, rows), given)


def test_no_answer_leaves_while_the_database_is_down(party):
    owner = party()
    owner.register(FILE, "--scale", "signed")
    with peer_servers.postgres() as cluster:
        url = cluster.create("gateway")
        with owner.start("gateway", "up", "--rate", 0.3, "--database", url) as gateway:
            api, rows = owner.api(gateway.url, "customer", "--database", url), images(200, 0)
            before = labels(api, rows[:100])
            cluster.crash()
            for part in (rows[100:], rows[:1]):
                with pytest.raises(Unavailable, match="503"):
                    labels(api, part)
            assert requests.get(f"{gateway.url}/v2/health/ready").status_code == 503
            cluster.start()
            eventually(lambda: requests.get(f"{gateway.url}/v2/health/ready").ok)
            after = labels(api, rows)
        assert np.array_equal(after[:100], before)
        assert_recorded(owner, url, rows, after)
