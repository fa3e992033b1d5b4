"""The gateway when the witness is down, slow to be heard, or out of quota."""

import numpy as np
import pytest
import requests

from dawn.errors import Throttled
from dawn.inference.model import Model
from experiments.digits import digit_model, fresh_digits
from tests.support import eventually, scores, scripted, stored_triggers


def marks(api, rows):
    return scores(api, rows).argmax(axis=1) != Model(digit_model(0))(rows).argmax(axis=1)


@pytest.fixture
def relayed(party, court):
    """An owner who reaches the judge through a relay, which can lose requests or replies."""
    faults = {"down": False, "lost_replies": 0}

    def relay(request, body):
        if faults["down"]:
            return None
        headers = {name: request.headers.get(name, "") for name in ("Authorization", "Dawn-Rules")}
        reply = requests.request(request.command, court.url + request.path, data=body, headers=headers)
        if request.path == "/v1/draws" and faults["lost_replies"]:
            faults["lost_replies"] -= 1
            return None
        return reply.status_code, {}, reply.content

    with scripted(relay) as url:
        owner = party()
        owner.home.judge.write_text(court.file.read_text().replace(court.url, url))
        owner.register(digit_model(0))
        with owner.start("gateway", "up", "--rate", 0.3) as gateway:
            yield owner, owner.api(gateway.url), faults


def test_without_the_witness_answers_are_unmarked_and_stay_so(relayed):
    owner, api, faults = relayed
    before, during = fresh_digits(100, 0), fresh_digits(100, 1)
    first = marks(api, before)
    faults["down"] = True
    assert first.any() and not marks(api, during[:50]).any() and not marks(api, during[50:]).any()
    assert (marks(api, before) == first).all()
    eventually(lambda: owner("watermark", "status")["clients"][0]["unwitnessed"] > 10)
    assert owner("watermark", "status")["witness"].startswith("down")

    faults["down"], seeds = False, iter(range(2, 1000))
    eventually(lambda: marks(api, fresh_digits(50, next(seeds))).any())
    assert not marks(api, during).any()


@pytest.mark.parametrize("lost", [1, 2], ids=["asked-again", "settled-at-the-claim"])
def test_a_lost_reply_leaves_no_gap(relayed, lost):
    owner, api, faults = relayed
    faults["lost_replies"] = lost
    assert marks(api, fresh_digits(40, 0)).any() == (lost == 1)
    seeds = iter(range(1, 1000))
    eventually(lambda: marks(api, fresh_digits(20, next(seeds))).any())
    with owner.start("serve", owner.write("rival.onnx", digit_model(1))) as rival:
        suspect = api.model_copy(update={"url": rival.url, "model": "rival", "auth": None})
        (log,) = owner.claim(suspect, "--client", "customer")["logs"]
    assert log["unopened"] == 0 and log["tested"] == log["length"] == len(stored_triggers(owner))


def test_a_client_over_its_quota_is_throttled_and_never_served_unmarked(party, own_judge):
    with own_judge.start("judge", "up", "--daily-draws", 5):
        owner = party(own_judge.home.judge)
        owner.register(digit_model(0))
        with owner.start("gateway", "up", "--rate", 1) as gateway:
            greedy, modest = owner.api(gateway.url, "greedy"), owner.api(gateway.url, "modest")
            rows, served = fresh_digits(40, 0), []
            top = np.sort(Model(digit_model(0))(rows))
            with pytest.raises(Throttled) as refusal:
                for row in rows[top[:, -1] - top[:, -2] > 0.1]:
                    served += list(marks(greedy, row[None]))
            assert served == [True] * 5 and refusal.value.seconds >= 1
            assert marks(modest, rows[20:24]).any()
