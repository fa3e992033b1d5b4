"""The judge's pages in Chromium, with hostile text wherever a party can put any."""

import base64
import json
import os
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import requests
from playwright.sync_api import expect

from attacks import forger
from dawn import envelopes, filings, limits, measurement, verdict
from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from dawn.pages import utc
from dawn.schemes.registry import SCHEMES
from experiments.digits import digit_model, fresh_digits
from judge.keys import Keys
from judge.pages import examples, wheel, wording
from judge.rules import contest, hearing
from tests.judge.browsing import shows
from tests.support import Party, eventually, run, scores, scripted, stored_triggers
from victim_api.judge_client import JudgeClient

HOSTILE = """<script>alert(1)</script><img src=x onerror=alert(1)>"'{{7*7}}"""


def upload(page, court, file):
    """By keyboard."""
    page.goto(court.url)
    page.get_by_role("link", name="Check a verdict").press("Enter")
    page.get_by_label("A saved page").set_input_files(file)
    with page.expect_navigation():
        page.get_by_role("button", name="Check").press("Enter")


def save(page, name, path):
    with page.expect_download() as saved:
        page.get_by_role("link", name=name).press("Enter")
    saved.value.save_as(path)
    return path


def settled(page, url):
    """Once the verdict is on the board, its page stops reloading."""
    eventually(lambda: "Refresh" not in requests.get(url).headers)
    page.goto(url)


@pytest.fixture(scope="module")
def owner(court, tmp_path_factory):
    party = Party(tmp_path_factory.mktemp("owner"), court.file)
    labels = party.write("labels.txt", "\n".join(f"{HOSTILE}{n}" for n in range(10)))
    party.register(digit_model(0), "--noise", 0.02, "--labels", labels)
    with party.start("gateway", "up", "--rate", 1) as gateway:
        party.suspect = party.api(gateway.url, HOSTILE)
        scores(party.suspect, fresh_digits(60, 0))
        yield party


@pytest.fixture(scope="module")
def forgery(court, owner, tmp_path_factory):
    """A later party's self-attested verdict against the owner's model, which is still served."""
    pirate = Party(tmp_path_factory.mktemp("pirate"), court.file)
    pirate.register(digit_model(1))
    own, rows = forger.at_home(pirate.home), np.float32(np.random.default_rng(0).normal(0, 3, (6000, 64)))
    shadow = Path(court.operator.folder / "shadow.onnx").read_bytes()
    with owner.start("serve", owner.folder / "model.onnx") as served:
        api = Suspect(url=served.url, model="model", requests_per_second=1000)
        answers = scores(api, rows).argmax(axis=1)
        unlikely = np.argsort(Model(shadow)(rows), axis=1)[:, :6]  # so that screening passes
        odd = np.flatnonzero(
            (answers != own.model(rows).argmax(axis=1)) & (unlikely == answers[:, None]).any(axis=1)
        )[:60]
        filing = own.self_attested(api, own.variants_that_draw(rows[odd], answers[odd]))
        claim = pirate("case", JudgeClient(pirate.home).file(filings.pack(*filing), own.commitment))
        assert claim["outcome"] == "demonstrated", claim["reason"]
        yield SimpleNamespace(claim=claim, pirate=pirate)


def test_a_claim_from_filing_to_a_saved_verdict(page, court, owner, tmp_path):
    released = threading.Event()

    def relay(request, body):
        released.wait(25)
        headers = {name: value for name, value in request.headers.items() if name != "Host"}
        reply = requests.request(
            request.command, owner.suspect.url + request.path, data=body, headers=headers
        )
        return reply.status_code, {"Content-Type": "application/json"}, reply.content

    with scripted(relay) as url:
        filed = owner.claim(owner.suspect.model_copy(update={"url": url, "format": "oip"}), "--no-wait")
        waiting = requests.get(filed["page"])
        page.set_content(waiting.text)  # which does not reload while it is looked at
        assert "Nothing has been decided" in shows(page, "This claim is")
        page.goto(filed["page"])
        released.set()
        expect(page.locator("h1")).to_contain_text("The claim is demonstrated", timeout=90_000)
    settled(page, filed["page"])
    text = shows(page, "The claim is demonstrated")
    assert "once in 18 billion billion" in text and "It is on the public board" in text
    assert page.locator(".timeline li").count() == 4 and page.locator("td.passed").count() == 7
    assert (
        page.locator("svg circle").last.bounding_box()["y"]
        < page.locator("svg [stroke-dasharray]").bounding_box()["y"] + 1
    )
    (by_browser := tmp_path / "by-browser.html").write_text(page.content())
    page.goto((copy := save(page, "Save this page", tmp_path / "verdict.html")).as_uri())
    assert filed["case"] in shows(page, "The claim is demonstrated") and not page.locator("nav").count()
    assert page.pdf(path=Path(os.environ.get("SCREENSHOTS", tmp_path), "verdict.pdf")).startswith(b"%PDF")
    signed = save(page, "Save the signed file", tmp_path / "verdict.json")
    for file in (signed, copy, by_browser):
        status, out, _ = run("verdict", "verify", file, "--judge-key", court.file, "--rpc", court.rpc)
        assert status == 0 and "enuine, and it still stands." in out.splitlines()[0]
        assert ("The page around it was not" in out) == (file != signed)
    page.goto(filed["page"])
    page.get_by_role("link", name="See its entry").press("Enter")
    assert "A verdict" in shows(page, "The board") and page.locator("tbody tr").count() == 1

    everything = copy.read_bytes() + base64.b64decode(json.loads(signed.read_text())["payload"])
    secrets = [each.input[:24] for each in stored_triggers(owner)] + [
        owner.suspect.auth.encode(),
        b"alert(1)",
    ]
    forms = (form for each in secrets for form in (each, each.hex().encode(), base64.b64encode(each)))
    assert not any(form in everything for form in forms)


def test_the_accused_answers_and_a_stranger_sees_genuine_altered_and_overturned(
    page, court, owner, forgery, party, tmp_path
):
    case = forgery.claim["case"]
    settled(page, forgery.claim["page"])
    copy = save(page, "Save this page", tmp_path / "verdict.html")
    upload(page, court, copy)
    assert "A dishonest claimant can forge one" in shows(page, "genuine, and it still stands")
    (edited := tmp_path / "edited.html").write_text(copy.read_text().replace("can forge", "cannot forge"))
    upload(page, court, edited)
    assert "cannot forge" not in shows(page, "The verdict inside this page is genuine")

    page.goto(forgery.claim["page"])
    page.get_by_role("link", name="/accused/").press("Enter")
    text = shows(page, "If this verdict is about your API")
    assert (
        forgery.claim["suspect"]["url"] in text
        and "clerk@judge.example" in text
        and "pip install 'dawn-judge @ https://judge.example/dawn.whl'" in text
    )
    given = {
        "judge.json": save(page, "judge.json", tmp_path / "judge.json"),
        "statement.txt": owner.write("statement.txt", f"\ufeffWe trained it first.\r\n{HOSTILE}\r\n"),
        "MODEL.onnx": owner.folder / "model.onnx",
    }
    steps = {
        block.get_attribute("id"): [
            [given.get(word, word) for word in shlex.split(line)[1:]]
            for line in block.inner_text().splitlines()
        ]
        for block in page.locator("pre").all()
    }
    (statement,), (retest,), (check, contest) = steps["statement"], steps["retest"], steps["contest"]
    newcomer = party(None)
    newcomer(*steps["set-up"][1])
    assert newcomer(*check)["can_succeed"] is False and "cannot succeed" in newcomer.fails(*contest)
    assert "is not registered" in newcomer.fails(*contest)
    assert all("proof of control" in newcomer.fails(*each) for each in (statement, retest))
    assert "claimant cannot speak" in forgery.pirate.fails(*statement)
    newcomer.register(digit_model(0))
    assert "second verdict against you" in newcomer(*check)["reason"]
    court.operator("judge", "served", case, "--accused", newcomer("account")["address"])
    newcomer("statement", case, newcomer.write("counsel.txt", "We act for the API's owner."))

    for command in (*steps["control"], statement, statement):
        owner(*command)
    again = owner(*retest)
    assert again["retest"]["same"] == again["retest"]["recorded"] > 20
    settled(page, again["page"])
    assert "changes no verdict" in shows(page, "A retest")
    page.goto(forgery.claim["page"])
    assert "asked for a retest" in shows(page, "The claim is demonstrated")
    assert page.locator("blockquote").all_inner_texts() == [
        "We act for the API's owner.",
        f"We trained it first.\n{HOSTILE}",
    ]

    def has_notice():
        return case in (notice["case"] for notice in owner("watermark", "status")["notices"])

    assert owner(*check)["can_succeed"] is True and eventually(has_notice)
    settled(page, (won := owner(*contest))["page"])
    text = shows(page, "the claim is overturned")
    assert text.index("The accused registered") < text.index("The claimant registered")
    page.goto(forgery.claim["page"])
    assert "can contest" not in shows(page, "This verdict was overturned")
    upload(page, court, copy)
    assert won["case"] in shows(page, "genuine, but overturned")
    (claimed,), contested = (
        forgery.pirate("cases")["cases"],
        {own["case"]: own for own in owner("cases")["cases"]},
    )
    assert "you lost" in claimed["result"] and "you won" in contested[won["case"]]["result"]
    assert claimed["statements"][0] == "We act for the API's owner." and len(claimed["responses"]) == 2
    assert not has_notice()
    fetched = forgery.pirate("case", case)
    assert fetched["outcome"] == forgery.pirate("cases")["cases"][0]["state"] == "overturned"
    for file, more in ((fetched["html"], ()), (copy, ("--rpc", court.rpc))):
        assert "genuine, but overturned" in owner.fails(
            "verdict", "verify", file, "--judge-key", court.file, *more
        )
    eventually(lambda: "overturns another" in requests.get(f"{court.url}/board").text)
    page.goto(f"{court.url}/board")
    assert shows(page, "The board").count("It has been overturned") >= 1
    page.get_by_role("searchbox").fill(forgery.pirate("account")["address"])
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert page.locator("tbody tr").count() == 2


def test_the_owners_page_needs_the_operators_key(browser, owner):
    url = f"{owner.suspect.url}/owner"
    assert requests.get(url, headers={"Authorization": owner.suspect.auth}).status_code == 401
    page = browser.new_page(
        http_credentials={"username": "any", "password": owner.home.operator_key.read_text()}
    )
    owner.claim(Suspect(url=owner.suspect.url, model="absent"))
    won = owner.claim(owner.suspect)
    page.goto(url)
    text = shows(page, "model, version 1")
    assert HOSTILE in text and "inconclusive" in text and owner.suspect.auth.split()[1] not in page.content()
    shown = page.inner_text(f"#case-{won['case']}")
    assert all(fact in shown for fact in ("You won", HOSTILE, utc(won["contest_until"])))


def test_the_audits_report(page, tmp_path):
    owner = Party(tmp_path)
    for seed, name in enumerate(("members", "others")):
        np.save(tmp_path / f"{name}.npy", fresh_digits(200, seed))
    files = ("--members", tmp_path / "members.npy", "--others", tmp_path / "others.npy")
    owner(
        "audit", owner.write("<i>.onnx", digit_model(0)), *files, "--html", report := tmp_path / "audit.html"
    )
    page.goto(report.as_uri())
    assert "<i>.onnx" in shows(page, "leaks about")


def test_a_suspects_hostile_address_stays_text_and_its_error_is_not_shown(page, owner):
    with scripted(lambda *_: (400, {}, {"error": HOSTILE})) as url:
        settled(page, owner.claim(Suspect(url=f"{url}/<script>alert(2)</script>", model="other"))["page"])
    text = shows(page, "inconclusive")
    assert text.count("<script>alert(2)</script>") == 2 and "alert(1)" not in text


def test_hostile_text_in_every_field_of_a_verdict_stays_text(page, court, forgery, tmp_path):
    """More than parties can really write, signed with the judge's own key."""
    fields = {name: forgery.claim[name] for name in verdict.Verdict.model_fields}
    fields |= dict.fromkeys(("reason", "meaning", "isolation"), HOSTILE + "W" * 300)
    fields |= {"case": "0" * 32, "suspect": dict.fromkeys(("url", "model", "format"), HOSTILE)}
    fields |= {"steps": [{"name": HOSTILE, "result": "failed", "detail": HOSTILE}]}
    signed = envelopes.sign(Keys.of(court.operator.home).signing, verdict.KIND, json.dumps(fields).encode())
    (file := tmp_path / "verdict.json").write_bytes(b"\xef\xbb\xbf" + signed.to_bytes())
    upload(page, court, file)
    text = shows(page, "not borne out by the board")
    assert text.count(HOSTILE) == 5


def test_a_changed_file_is_not_verified(page, court, forgery, tmp_path):
    envelope = json.loads(Path(forgery.claim["verdict"]).read_text())
    payload = base64.b64decode(envelope["payload"]).replace(b'"demonstrated"', b'"upheld"')
    changed = json.dumps(envelope | {"payload": base64.b64encode(payload).decode()})
    for content, cause in (
        (changed, "Altered"),
        (HOSTILE, "Not a verdict"),
        ("{", "Not a verdict"),
        ("%PDF-1.7", "Not a verdict"),
    ):
        (file := tmp_path / "verdict.json").write_text(content)
        upload(page, court, file)
        assert not re.search("upheld|EOF|column", shows(page, cause))


def test_the_reference_lists_every_route(page, court):
    page.goto(f"{court.url}/api")
    text = shows(page, "API reference")
    assert all(path in text for path in requests.get(f"{court.url}/v1/openapi.json").json()["paths"])
    assert all(
        page.locator(link.get_attribute("href")).count() for link in page.locator("a[href^='#']").all()
    )


def test_the_references_open_examples_run(court):
    for route, example in examples.of(court.url).items():
        if route.startswith("get") and "Authorization" not in example["request"] and "{case}" not in route:
            _, *options, url = shlex.split(example["request"])
            assert (
                requests.get(url, headers=dict(header.split(": ") for header in options[1::2])).json().keys()
                >= json.loads(example["answer"]).keys()
            )


def test_the_references_signer_signs_a_request(court, owner):
    exec(examples.SIGNING, names := {})
    path, key = f"/v1/cases/{'0' * 32}", json.loads(owner.home.account.read_text())["key"]
    signed = names["authorization"](key, requests.get(f"{court.url}/judge.json").json(), f"GET {path}")
    reply = requests.get(
        court.url + path, headers={"Authorization": signed, "Dawn-Rules": str(verdict.RULES)}
    )
    assert (reply.status_code, reply.json()["error"]) == (404, "you are party to no such case")


def test_an_accused_can_install_the_release_that_a_judge_serves(tmp_path):
    (file := tmp_path / wheel.file_name()).write_bytes(wheel.content())
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--no-compile",
            "-t",
            tmp_path / "to",
            file,
        ],
        check=True,
    )
    root = Path(__file__).parents[2]
    assert measurement.source_digest(tmp_path / "to") == measurement.source_digest(root)
    tracked = subprocess.check_output(["git", "ls-files", *wheel._PACKAGES], cwd=root, text=True).split()
    assert not [
        name for name in tracked if not (name.endswith("py.typed") or (tmp_path / "to" / name).exists())
    ]
    assert (tmp_path / "to/bin/dawn").exists()


def test_the_front_the_form_and_a_missing_page(page, court):
    for path, heading in (("", "A judge for"), ("verify", "Check a verdict"), ("absent", "not available")):
        assert page.goto(f"{court.url}/{path}").status == (404 if path == "absent" else 200)
        shows(page, heading)
    assert "error" in requests.get(f"{court.url}/absent").json()


def test_a_case_needs_its_own_key(court, forgery):
    other = Keys.of(court.operator.home).page_key("0" * 32)
    for key in (other, "0" * 32, "é"):
        reply = requests.get(f"{court.url}/cases/{forgery.claim['case']}/{key}")
        assert reply.status_code == 404 and "default-src 'none'" in reply.headers["Content-Security-Policy"]


def test_odd_requests_get_no_server_error(court):
    assert {requests.get(f"{court.url}/board?block={n}").status_code for n in (-1, "x", 10**30)} == {200}
    assert requests.post(f"{court.url}/verify").status_code == 400
    large = {"verdict": bytes(limits.SETTINGS_BYTES + 1)}
    assert requests.post(f"{court.url}/verify", files=large).status_code == 413


def test_every_step_has_plain_words():
    own = [name for scheme in SCHEMES for name in scheme.steps]
    assert wording.STEPS.keys() == {*hearing.STEPS, *contest.STEPS, *own}
