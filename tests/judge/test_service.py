"""Whole cases before a judge that runs as its operator would run it."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from dawn import protocol
from dawn.inference.suspect import Suspect
from experiments.digits import digit_model, fresh_digits
from judge import schema
from tests import peer_servers
from tests.support import Party, eventually, run, scores, scripted, stored_triggers
from victim_api import schema as gateway_schema
from victim_api.judge_client import JudgeClient


@pytest.fixture(scope="module")
def robbed(court, tmp_path_factory):
    """An owner with two clients, and a suspect that relays the answers given to one of them."""
    owner = Party(tmp_path_factory.mktemp("owner"), court.file)
    owner.register(digit_model(0), "--noise", 0.02)
    with owner.start("gateway", "up", "--rate", 1) as gateway:
        owner.suspect = owner.api(gateway.url, "thief")
        scores(owner.suspect, fresh_digits(80, 0))
        yield owner


def test_a_verdict_verifies_offline_and_on_the_board_until_it_is_changed(robbed, court):
    found = robbed.claim(robbed.suspect)
    assert (found["outcome"], found["grade"], found["clients"]) == ("demonstrated", "witnessed", ["thief"])
    check = ("verdict", "verify", found["verdict"], "--judge-key", court.file)
    assert run(*check)[0] == run(*check, "--rpc", court.rpc)[0] == 0
    assert "no Ethereum node" in robbed.fails(*check, "--rpc", f"http://127.0.0.1:{peer_servers.free_port()}")
    with open(found["verdict"]) as file:
        envelope = json.load(file)
    envelope["payload"] = envelope["payload"][:40] + "AAAA" + envelope["payload"][44:]
    changed = robbed.write("changed.json", json.dumps(envelope))
    assert "was changed" in robbed.fails("verdict", "verify", changed, "--judge-key", court.file)
    assert robbed.suspect.auth not in json.dumps(found) and "thief" not in json.dumps(found["logs"])


def test_a_dead_suspect_is_shown_no_trigger(robbed):
    found = robbed.claim(Suspect(url=f"http://127.0.0.1:{peer_servers.free_port()}", model="gone"))
    assert (found["outcome"], found["triggers_shown"]) == ("inconclusive", 0)
    assert "Connection refused" in found["reason"]


def test_a_suspect_that_takes_another_shape_is_shown_no_trigger(robbed):
    with scripted(lambda *_: (400, {}, {"error": "shape"})) as url:
        found = robbed.claim(Suspect(url=url, model="other"))
    assert (found["outcome"], found["triggers_shown"]) == ("inconclusive", 0) and "shape" in found["reason"]


def test_a_changed_trigger_is_rejected(robbed):
    first, table = stored_triggers(robbed)[0], gateway_schema.triggers

    def store(content):
        with closing(gateway_schema.connect(robbed.home)) as database, database.write() as db:
            db.execute(table.update().filter_by(number=first.number), {"input": content})

    store(bytes(len(first.input)))
    found = robbed.claim(robbed.suspect)
    store(first.input)
    assert found["outcome"] == "rejected" and "trigger 1 was changed" in found["reason"]


def test_a_private_address_is_not_dialled_unless_the_operator_allows_it(party, own_judge):
    with own_judge.start("judge", "up"):
        owner, asked = party(own_judge.home.judge), []
        owner.register(digit_model(0))
        with owner.start("gateway", "up", "--rate", 1) as gateway:
            scores(owner.api(gateway.url), fresh_digits(5, 0))
        with scripted(lambda request, _: asked.append(request)) as url:
            found = owner.claim(Suspect(url=url, model="inside"))
    assert found["outcome"] == "inconclusive" and "not a public address" in found["reason"] and not asked


def test_evidence_is_stored_sealed_and_erased_when_the_contest_window_closes(party, own_judge):
    def on_disk():
        return b"".join(path.read_bytes() for path in own_judge.home.court.iterdir())

    with own_judge.start("judge", "up", "--allow", "127.0.0.1", "--contest-days", 5 / 86_400):
        owner = party(own_judge.home.judge)
        owner.register(digit_model(0), "--noise", 0.02)
        with owner.start("gateway", "up", "--rate", 1) as gateway:
            scores(api := owner.api(gateway.url), rows := fresh_digits(60, 0))
            case = owner.claim(api)["case"]
        with closing(schema.connect(own_judge.home.court / "judge.db")) as database, database.read() as db:
            ((kind, kept),) = db.execute(sa.select(schema.sealed.c.kind, schema.sealed.c.content))
        assert kind == "transcript" and kept[-64:-32] in on_disk()
        assert not any(secret in on_disk() for secret in (rows[0].tobytes()[:32], api.auth.encode()))
        own_judge("judge", "served", case)
        eventually(lambda: kept[-64:-32] not in on_disk())
        assert "open to contest" in owner.fails("contest", case, owner.folder / "model.onnx")


def test_judge_replicas_share_draws_and_finish_each_others_cases(party, own_judge, database_url):
    command = ("judge", "up", "--allow", "127.0.0.1", "--database", database_url)
    with own_judge.start(*command) as one, own_judge.start(*command) as two:
        owner = party(own_judge.home.judge)
        model = bytes.fromhex(owner.register(digit_model(0), "--noise", 0.02)["commitment"])
        pinned = JudgeClient(owner.home).identity
        clients = [
            JudgeClient(owner.home, pinned.model_copy(update={"url": each.url})) for each in (one, two)
        ]
        clients[0].enrol(model, "token")
        wanted = [protocol.DrawRequest(client="0" * 32, commitments=[f"{n:064x}"]) for n in range(20)]
        with ThreadPoolExecutor(8) as pool:
            racing = [[pool.submit(client.draw, "token", each) for client in clients] for each in wanted]
        assert all(a.result() == b.result() for a, b in racing)
        assert sorted(a.result().draws[0].position for a, _ in racing) == list(range(20))

        with owner.start("gateway", "up", "--rate", 1) as gateway:
            scores(api := owner.api(gateway.url), fresh_digits(60, 0))
            case = owner.claim(api, "--no-wait")["case"]
            eventually(lambda: clients[0].view(case).state != "waiting")
            os.killpg(two.process.pid, signal.SIGKILL)
            owner.home.judge.write_bytes(clients[0].identity.to_bytes())
            assert owner("case", case)["outcome"] == "demonstrated"
