"""The accused's notice, its window, and its proof of control."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from dawn import limits, protocol
from dawn.errors import Throttled
from dawn.inference.suspect import Suspect
from experiments.digits import digit_model, fresh_digits
from judge.control import ControlChecks
from tests.support import Party, copy_of, eventually, scores, scripted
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
    assert notice["case"] == found["case"] and found["case"] in requests.get(notice["page"]).text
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


def test_each_side_revokes_its_own_link_and_a_stranger_gets_none(accusation, party):
    owner, thief, found = accusation
    case, (notice,) = found["case"], thief("watermark", "status")["notices"]

    def opens(*links):
        return [requests.get(link).ok for link in links]

    owners = owner("revoke-link", case)["page"]
    assert opens(found["page"], owners, notice["page"]) == [False, True, True]
    thiefs = thief("revoke-link", case)["page"]
    assert opens(notice["page"], thiefs, owners) == [False, True, True]
    assert (owner("case", case)["page"], thief("case", case)["page"]) == (owners, thiefs)
    (stranger := party()).register(digit_model(2))
    stranger("contest", case, stranger.folder / "model.onnx", "--anyway")
    assert not stranger("case", case)["page"] and "proof of control" in stranger.fails("revoke-link", case)


def test_strangers_can_neither_make_the_judge_hammer_an_api_nor_block_another_case():
    fetched, released, checks = [], threading.Event(), ControlChecks(lambda _: True)

    def origin(request, body):
        fetched.append(request.path)
        if request.path.startswith("/slow"):
            released.wait(9)
        return 200, {}, b"the accused"

    def outcome(url, party):
        try:
            return checks.serves(url, party)
        except Throttled:
            return "wait"

    with scripted(origin) as url, ThreadPoolExecutor(8) as pool:
        for number in range(8):
            pool.submit(checks.serves, f"{url}/slow{number}", b"a stranger")
        eventually(lambda: len(fetched) == 8)
        assert outcome(f"{url}/slow0", b"a stranger") == "wait"
        assert {outcome(f"{url}/case", b"a stranger") for _ in range(100)} == {False, "wait"}
        assert fetched.count("/case") == limits.CONTROL_CHECKS
        assert outcome(f"{url}/case", b"the accused") is True
        released.set()
