"""Replies can gain fields, and a reader knows when it must not skip one."""

import json
from pathlib import Path

import pytest
import requests
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dawn import envelopes, protocol, verdict
from dawn.errors import InvalidInput
from dawn.service import files
from dawn.service.home import Home
from tests.support import run, scripted
from victim_api.judge_client import JudgeClient

RELEASED = Path(__file__).parents[1] / "formats/v1"
DRAW = {"position": 0, "seed": "0" * 32, "receipt": "0" * 128}


def test_a_reply_may_gain_fields_and_a_request_may_not():
    assert (
        protocol.Draws.parse({"draws": [DRAW | {"new": 1}], "wait": 0, "new": 1}, "").draws[0].position == 0
    )
    with pytest.raises(InvalidInput, match="new"):
        protocol.DrawRequest.parse({"client": "0" * 32, "commitments": ["0" * 64], "new": 1}, "")


@pytest.mark.parametrize(
    ("critical", "status"), [([], 0), (["description"], 0), (["scheme-9"], 1), (["description.new"], 1)]
)
def test_a_verdict_with_a_critical_part_that_is_not_known_does_not_verify(tmp_path, critical, status):
    judge, key = files.read(RELEASED / "court/judge.json", protocol.Identity), Ed25519PrivateKey.generate()
    old = verdict.verify(files.read(RELEASED / "verdict.json", envelopes.Envelope), judge.signing_key)[0]
    payload = json.loads(old.model_copy(update={"critical": critical}).to_bytes()) | {"scheme-9": 1}
    signed = envelopes.sign(key, verdict.KIND, json.dumps(payload).encode())
    (tmp_path / "verdict.json").write_bytes(signed.to_bytes())
    ours = judge.model_copy(update={"signing_key": key.public_key().public_bytes_raw().hex()})
    (tmp_path / "judge.json").write_bytes(ours.as_file())
    ended, _, errors = run(
        "verdict", "verify", tmp_path / "verdict.json", "--judge-key", tmp_path / "judge.json"
    )
    assert ended == status and ("upgrade dawn-judge" in errors) == bool(status)


@pytest.mark.parametrize(("release", "rules"), [("v1", 1), ("v3", 2)])
def test_a_verdict_of_the_old_rules_verifies_and_says_so_first(release, rules):
    folder = RELEASED.with_name(release)
    status, out, _ = run(
        "verdict", "verify", folder / "verdict.json", "--judge-key", folder / "court/judge.json"
    )
    assert status == 0 and out.startswith(f"It was heard under rules {rules}, which have a known hole.")
    assert out.count("Ask for a new hearing") == 1


@pytest.mark.parametrize("headers", [{}, {"Dawn-Format": "2"}, {"Dawn-Rules": "2"}])
@pytest.mark.parametrize("route", ["capabilities", f"cases/{'0' * 32}"])
def test_an_older_party_is_told_to_upgrade(court, route, headers):
    reply = requests.get(f"{court.url}/v1/{route}", headers=headers)
    assert reply.status_code == 400 and "too old: upgrade it" in reply.json()["error"]


@pytest.mark.parametrize("reply", [(404, {}, {}), (200, {}, {"format": 2, "rules": 2, "features": []})])
def test_an_older_judge_is_refused(tmp_path, reply):
    identity = files.read(RELEASED / "court/judge.json", protocol.Identity)
    with scripted(lambda *_: reply) as url, pytest.raises(InvalidInput, match="ask its operator to upgrade"):
        JudgeClient(Home(tmp_path), identity.model_copy(update={"url": url})).require_current()


def test_a_verdict_that_was_stored_with_folded_fields_opens_whole():
    judge, key = files.read(RELEASED / "court/judge.json", protocol.Identity), Ed25519PrivateKey.generate()
    old = verdict.verify(files.read(RELEASED / "verdict.json", envelopes.Envelope), judge.signing_key)[0]
    folded = verdict.Step(name="format-2", result="passed", detail='{"rules": 2, "named": []}')
    signed = envelopes.sign(
        key, verdict.KIND, old.model_copy(update={"steps": [*old.steps, folded]}).to_bytes()
    )
    opened = verdict.verify(signed, key.public_key().public_bytes_raw().hex())[0]
    assert opened == old.model_copy(update={"rules": 2, "named": []})
