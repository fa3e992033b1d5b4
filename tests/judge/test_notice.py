"""The accused's notice, its window, and its proof of control."""

import time

import pytest
import requests

from dawn import protocol
from dawn.inference.suspect import Suspect
from experiments.digits import digit_model, fresh_digits
from tests.support import Party, copy_of, eventually, scores
from victim_api.judge_client import JudgeClient

DAY = 86_400


@pytest.fixture(scope="module")
def accusation(court, tmp_path_factory):
    """A thief who serves its copy from its own home, and a verdict against it."""
    owner, thief = (Party(tmp_path_factory.mktemp(name), court.file) for name in ("owner", "thief"))
    owner.register(digit_model(0))
    with owner.start("gateway", "up", "--rate", 1) as gateway:
        thief.register(copy_of(rows := fresh_digits(80, 0), scores(owner.api(gateway.url), rows)))
    with thief.start("serve", thief.folder / "model.onnx") as served:
        found = owner.claim(Suspect(url=served.url, model="model"))
        assert found["outcome"] == "demonstrated"
        yield owner, thief, found


def test_the_accused_gets_notice_and_the_window_runs_from_it(accusation):
    owner, thief, found = accusation
    (notice,) = eventually(lambda: thief("watermark", "status")["notices"], 20)
    assert (notice["case"], notice["page"]) == (found["case"], found["page"])
    assert found["contest_until"] - found["issued"] == 365 * DAY

    # The claimant's own contest neither strengthens the verdict nor starts the window.
    staged = owner("contest", found["case"], owner.folder / "model.onnx", "--anyway")
    assert (staged["outcome"], staged["control"]) == ("rejected", False)
    assert JudgeClient(owner.home).view(found["case"]).contest_until is None

    contested = thief("contest", found["case"], thief.folder / "model.onnx", "--anyway")
    assert (contested["outcome"], contested["control"]) == ("upheld", True)
    until = JudgeClient(owner.home).view(found["case"]).contest_until
    assert found["issued"] <= until - 30 * DAY <= time.time()


def test_a_stranger_has_no_control_and_cannot_post_a_notice(accusation, party):
    _, thief, found = accusation
    (stranger := party()).register(digit_model(2))
    contested = stranger("contest", found["case"], stranger.folder / "model.onnx", "--anyway")
    assert (contested["outcome"], contested["control"]) == ("rejected", False)
    forged = {"payloadType": protocol.NOTICE, "payload": "e30=", "signatures": [{"sig": "AAAA"}]}
    target = found["suspect"]["url"] + protocol.NOTICE_PATH + "0" * 32
    assert requests.post(target, json=forged).status_code == 400
    assert not (thief.home.notices / f"{'0' * 32}.json").exists()
