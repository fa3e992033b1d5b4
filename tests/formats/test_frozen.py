"""What users stored with each release still opens, and still does its job."""

import json
import math
import pkgutil
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import requests

import dawn_judge
from dawn import charges, filings, sealing
from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from dawn.outputs.answers import log_probabilities
from dawn.schemes import registry, reproduction, transcript
from dawn.schemes.chat.serving import ServedTint
from dawn.schemes.marks.records import read_records
from dawn.schemes.marks.stakes import MarksTranscript
from dawn.service import files
from judge import schema as judge_schema
from judge.keys import Keys
from tests import peer_servers
from tests.formats import surface
from tests.support import Party, run, scores, stored_triggers

RELEASES = sorted(Path(__file__).parent.glob("v[0-9]*"))
CHANGELOG = (Path(__file__).parents[2] / "CHANGELOG.md").read_text()


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def frozen(request, tmp_path):
    """A copy, with the permissions that git does not keep."""
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob("*"):
        path.chmod(0o700 if path.is_dir() else 0o600)
    return tmp_path


def party_in(frozen, name):
    party = Party(frozen / f"{name}-party")
    (frozen / name).rename(party.home.path)
    return party


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_the_services_carry_on_from_their_stored_state(frozen, kind, request, monkeypatch):
    court, owner = party_in(frozen, "court"), party_in(frozen, "owner")
    if kind == "postgresql":
        for name, variable in (("judge", "DAWN_JUDGE_DATABASE"), ("gateway", "DAWN_DATABASE")):
            url = request.getfixturevalue("postgres").create(
                f"{name}_{request.node.callspec.indices['frozen']}"
            )
            subprocess.run(
                [
                    peer_servers.postgres_tools() / "pg_restore",
                    "--exit-on-error",
                    "--dbname",
                    url,
                    frozen / f"{name}.pgdump",
                ],
                check=True,
            )
            monkeypatch.setenv(variable, url)
        (court.home.court / "judge.db").unlink(), owner.home.triggers.unlink()
    answered, suspect = np.load(frozen / "answers.npz"), files.read_toml(frozen / "suspect.toml", Suspect)

    with court.start("chain", "up") as chain, court.start("judge", "up", "--allow", "127.0.0.1"):
        old = owner(
            "verdict", "verify", frozen / "verdict.json", "--judge-key", owner.home.judge, "--rpc", chain.url
        )
        owner("join", court.home.judge)
        assert owner("case", old["case"])["bits"] == old["bits"]
        contested = owner("contest", old["case"], frozen / "model.onnx", "--anyway")  # opens the transcript
        # The suspect was the owner's own gateway, which a transcript of rules 1 cannot show.
        outcome = "rejected" if old["rules"] == 1 else "overturned"
        assert (contested["outcome"], contested["suspect"]) == (outcome, old["suspect"])
        with owner.start("gateway", "up", "--rate", 0.8) as gateway:
            api = suspect.model_copy(update={"url": gateway.url})
            assert np.allclose(scores(api, answered["rows"]), answered["scores"], atol=1e-4)
            again = owner.claim(api)
        assert (again["outcome"], again["clients"]) == ("demonstrated", ["customer"])
        second_hearing_of_second_log = charges.for_description(api) + math.log2(2 * 6 * 6)
        assert again["logs"][0]["charge"] == pytest.approx(second_hearing_of_second_log)
        assert old["digest"] in requests.get(again["page"].split("/cases/")[0] + "/board").text


@pytest.mark.slow
@pytest.mark.parametrize("frozen", RELEASES[1:], indirect=True, ids=lambda path: path.name)
def test_a_tint_gives_its_old_answers_and_is_heard_again(frozen, request):
    court, vendor = party_in(frozen, "court"), party_in(frozen, "vendor")
    answered, suspect = np.load(frozen / "tinted.npz"), files.read_toml(frozen / "tinted.toml", Suspect)
    with court.start("chain", "up"), court.start("judge", "up", "--allow", "127.0.0.1"):
        vendor("join", court.home.judge)
        (old,) = (path.stem for path in vendor.home.verdicts.glob("*.json"))
        assert (
            vendor("contest", old, frozen / "model.onnx", "--anyway")["outcome"] == "rejected"
        )  # opens the transcript
        with vendor.start("gateway", "up") as gateway:
            api = suspect.model_copy(update={"url": gateway.url})
            assert np.allclose(scores(api, answered["rows"]), answered["scores"], atol=1e-3)
            if request.node.callspec.id in ("v2", "v3"):  # which did not record where their probes came from
                assert "--send-probes" in vendor.fails("claim", "--suspect", vendor.describe(api))
                assert len(vendor("cases")["cases"]) == 2
            assert vendor.claim(api, "--send-probes")["clients"] == ["customer"]
        assert vendor("watermark", "status")["rehearsal"]["queries"] == 200


@pytest.mark.parametrize("frozen", RELEASES[3:], indirect=True, ids=lambda path: path.name)
def test_a_stored_verdict_on_a_tint_is_recounted_with_no_judge(frozen):
    vendor = party_in(frozen, "vendor")
    (verdict,) = vendor.home.verdicts.glob("*.json")
    assert vendor("verdict", "recount", verdict)["bits"] > 64


@pytest.mark.parametrize("frozen", RELEASES[3:], indirect=True, ids=lambda path: path.name)
def test_a_chat_model_exports_its_old_tint_and_its_verdict_is_recounted(frozen):
    author = party_in(frozen, "author")
    author("model", "export", frozen / "again.tint")
    assert ServedTint.read(frozen / "again.tint").secret == ServedTint.read(frozen / "chat.tint").secret
    (verdict,) = author.home.verdicts.glob("*.json")
    assert author("verdict", "recount", verdict)["bits"] > 64


def test_a_claim_opens(frozen):
    keys, owner = Keys.of(party_in(frozen, "court").home), party_in(frozen, "owner")
    sealed, context = (
        (frozen / "claim.sealed").read_bytes(),
        sealing.context("evidence", "0" * 32, owner("account")["address"]),
    )
    document, exhibits = filings.unpack(sealing.unseal(sealed, sealing.unwrap(sealed, keys.sealing, context)))
    assert registry.read_claim(document).seed and exhibits.model == (frozen / "model.onnx").read_bytes()
    assert len(read_records(exhibits.records, 10)) == len(stored_triggers(owner))


def test_a_backup_restores(frozen, request):
    restored = Party(frozen / "restored")
    restored("restore", frozen / "backup.tar.gz")
    # These releases kept no date, so a trigger gets the one of its database's upgrade.
    undated = {"made": None} if request.node.callspec.id in ("v1", "v2") else {}
    first, second = (
        [row._asdict() | undated for row in stored_triggers(each)]
        for each in (restored, party_in(frozen, "owner"))
    )
    assert first == second != []


def test_a_seed_still_shows_in_its_model(frozen):
    status, out, _ = run(
        "lineage", frozen / "model.onnx", frozen / "model.onnx", "--seed", frozen / "seed.json", "--json"
    )
    assert status == 0 and min(json.loads(out)["seed_bits"]) > 128


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_released_command_function_and_route_keeps_its_arguments(release):
    now = surface.everything()
    for name, arguments in json.loads((release / "surface.json").read_text()).items():
        if name not in now:  # then its upgrade step names where it went
            name = re.search(rf"`{name}` to `([\w.]+)`", CHANGELOG)[1]
        assert set(arguments) <= set(now[name]), name
        assert " " in name or now[name][: len(arguments)] == arguments, (
            name
        )  # functions take them by position


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_no_released_command_or_function_has_gained_an_argument_that_must_be_given(release):
    released, required = json.loads((release / "surface.json").read_text()), surface.required()
    assert required["dawn claim"] == ["--suspect"]
    assert {name: set(required.get(name, ())) - set(known) for name, known in released.items()} == {
        name: set() for name in released
    }


def test_one_import_gives_every_public_name():
    public = {name.rpartition(".")[2]: pkgutil.resolve_name(name) for name in surface.functions()}
    assert {name: getattr(dawn_judge, name) for name in dir(dawn_judge)} == public


def test_a_transcript_still_holds_the_answers_that_its_model_gives(frozen):
    home = party_in(frozen, "court").home
    with judge_schema.connect(home.court / "judge.db").read() as db:
        cases = judge_schema.cases
        case = db.execute(cases.select().where(cases.c.keep_until > 0).order_by(cases.c.filed)).first()
        sealed = db.execute(judge_schema.sealed.select().filter_by(case_id=case.id)).one().content
    key = sealing.unwrap(sealed, Keys.of(home).sealing, sealing.context("transcript", case.id, case.party))
    recording = transcript.unpack(sealing.unseal(sealed, key))
    answers, own = (
        recording.read(MarksTranscript).answers,
        log_probabilities(Model(recording.model)(recording.rows)),
    )
    assert len(answers) > 30 and all(map(reproduction.matches_rearranged, own, answers))
    assert not any(map(reproduction.matches_rearranged, own / 2, answers))


def test_the_manual_lists_every_command_and_every_route_of_the_judge():
    routes = [name.removeprefix("judge ") for name in surface.served() if name.startswith("judge")]
    listed = surface.PAGE.replace("{", "<").replace("}", ">")
    assert [name for name in surface.commands() if f"`{name}" not in listed] == []
    assert [route for route in routes if not re.search(f" {route}[`?]", listed)] == []


def test_the_manuals_links_lead_somewhere():
    root = Path(__file__).parents[2]
    for page in [*root.glob("*.md"), *root.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
                anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in anchors, page
