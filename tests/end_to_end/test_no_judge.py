"""An owner protects and serves a model with no chain and no judge, and finds a judge only after a theft."""

import json
import time

import numpy as np
import pytest
import requests

from dawn import filings
from dawn.errors import NotFound
from dawn.inference.suspect import Suspect
from dawn.schemes.evidence import ANSWERS
from dawn.schemes.tint import NAME
from judge import schema
from judge.docket import Docket
from tests.safety.cases import (
    applicants,
    boosted_copy,
    credit_command,
    exported,
    picture_command,
    picture_model,
    pictures,
)
from tests.support import Party, run, scores, scripted
from victim_api.judge_client import JudgeClient


@pytest.fixture
def owner(tmp_path):
    return Party(tmp_path / "owner")


def test_from_two_commands_to_a_verdict_a_recount_and_a_lost_contest(owner, party, court, tmp_path):
    protected = owner(*credit_command(owner), "--keep-threshold", "1=0.2")
    served = exported(owner)
    assert (protected["grade"], protected["block"]) == ("self-drawn", None)
    assert not owner.home.chain.exists() and not owner.home.judge.exists()

    thief, queries = party(), applicants(20_000, 9)[0]
    registered = thief.register(boosted_copy(queries, served(queries)[:, 1]), name="copy")
    with thief.start("serve", thief.folder / "copy.onnx") as api:
        suspect = Suspect(url=api.url, model="copy", requests_per_second=1000)
        assert "dawn join" in owner.fails("claim", "--suspect", owner.describe(suspect))
        owner("join", court.file)
        found = owner.claim(suspect)
        assert (found["outcome"], found["grade"]) == ("demonstrated", "self-drawn")
        assert registered["order"] < found["timeline"][0]["order"] and "log2(N) - 20" in found["meaning"]

        contest = "contest", found["case"], thief.folder / "copy.onnx"
        assert "whoever registered first" in thief.fails(*contest)
        lost = thief(*contest, "--anyway")
        assert lost["outcome"] == "upheld" and "younger than that tint" in lost["reason"]

    evidence, auditor = tmp_path / "case.evidence", Party(tmp_path / "auditor")
    assert owner("verdict", "recount", found["verdict"], "--save", evidence)["bits"] == pytest.approx(
        found["bits"]
    )
    audit = "verdict", "recount", found["verdict"], "--judge-key", court.file
    assert "--evidence" in auditor.fails(*audit)
    assert auditor(*audit, "--evidence", evidence)["bits"] == pytest.approx(found["bits"])
    assert evidence.stat().st_mode & 0o077 == 0 and "can be recounted" in thief.fails(
        *audit[:2], lost["verdict"]
    )

    document, shown = filings.unpack(evidence.read_bytes())
    for name, cause in ((ANSWERS, "the answers are not"), (NAME, "design is not")):
        kept, shown.more[name] = (
            shown.more[name],
            shown.more[name] ^ (np.arange(len(shown.more[name])) == 999),
        )
        evidence.write_bytes(filings.pack(filings.Opening.parse(document, "the evidence"), shown))
        assert cause in auditor.fails(*audit, "--evidence", evidence)
        shown.more[name] = kept


def test_a_gateway_that_only_tints_needs_no_judge_and_names_a_client_later(owner, court, tmp_path):
    owner(*picture_command(owner, probe_count=1500), "--per-client")
    owner("model", "register", owner.write("model.onnx", picture_model(1)))  # retrained
    rows = pictures(5, 3)
    assert "dawn join" in owner.fails("gateway", "up", "--rate", 0.1, "--port", 0)
    with owner.start("gateway", "up") as gateway:
        honest, reseller = (owner.api(gateway.url, name, requests_per_second=1000) for name in ("a", "b"))
        assert not np.allclose(scores(honest, rows), scores(reseller, rows), atol=1e-3)
        assert owner("watermark", "status")["witness"] == "none"
        page = requests.get(f"{gateway.url}/owner", auth=("", owner.home.operator_key.read_text().strip()))
        assert "joined no judge" in page.text

        owner("backup", tmp_path / "backup.tar")
        restored = Party(tmp_path / "restored")
        assert restored("restore", tmp_path / "backup.tar")["lost"] == 0
        assert run("doctor", "--home", restored.home.path)[0] == 0
        restored("join", court.file)
        found = restored.claim(reseller)
    assert (found["outcome"], found["clients"], found["logs_tested"]) == ("demonstrated", ["b"], 3)
    again = restored("verdict", "recount", found["verdict"])["tables"]
    assert [own["bits"] for own in again] == pytest.approx([log["bits"] for log in found["logs"]])


def test_a_home_that_has_joined_a_judge_never_draws_alone(party):
    owner = party()
    assert owner(*picture_command(owner))["grade"] == "witnessed"
    with scripted(lambda *_: (503, {}, {"error": "down"})) as url:
        owner.home.judge.write_text(json.dumps(json.loads(owner.home.judge.read_text()) | {"url": url}))
        assert "down" in owner.fails(*picture_command(owner), "--renew")
    assert len(owner("model", "list")["models"]) == 1


def test_only_the_claimant_gets_a_hearings_answers_and_only_for_a_time(party, court):
    owner = party()
    owner(*picture_command(owner))
    with owner.start("serve", owner.write("other.onnx", picture_model())) as other:
        found = owner.claim(Suspect(url=other.url, model="other", requests_per_second=1000))
    assert found["outcome"] == "not-demonstrated"
    with pytest.raises(NotFound):
        JudgeClient(party().home).answers(found["case"])
    (owner.home.verdicts / f"{found['case']}.answers").unlink()
    assert owner("verdict", "recount", found["verdict"])["bits"] == pytest.approx(found["bits"])

    database = schema.connect(court.operator.home.court / "judge.db")
    with database.write() as db:
        db.execute(schema.cases.update().filter_by(id=found["case"]), {"decided": time.time() - 31 * 86_400})
    Docket(database, 1).erase_expired()
    with pytest.raises(NotFound, match="30 days"):
        JudgeClient(owner.home).answers(found["case"])
    assert owner("verdict", "recount", found["verdict"])["bits"] == pytest.approx(found["bits"])
