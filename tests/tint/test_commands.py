"""The tint through the `dawn` command, with a real judge, chain and servers."""

import numpy as np
import pytest
from scipy.special import softmax
from werkzeug.test import Client

from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from dawn_judge import protect
from experiments.digits import digit_model, fresh_digits
from tests import peer_servers
from tests.support import eventually, outcome_but_for_chance, run, scores, stored_triggers
from tests.tint.cases import SAMPLE, copy_from_scores
from victim_api.tint import rehearsal

QUERIES = fresh_digits(3000, 9)


def saved(party, name, array):
    np.save(party.folder / name, array)
    return party.folder / f"{name}.npy"


def protected(party, *options, file=None):
    model, sample = party.write("model.onnx", file or digit_model(0)), saved(party, "sample", SAMPLE)
    return party("protect", model, "--sample", sample, "--logits", *options)


def test_an_exported_model_behind_mlserver_is_copied_and_convicted(party):
    owner, thief = party(), party()
    assert protected(owner)["cost"]["labels_changed"] == 0
    owner("model", "export", served := owner.folder / "served.onnx")
    assert served.stat().st_mode & 0o077 == 0 and "exists already" in owner.fails("model", "export", served)
    with peer_servers.mlserver(served) as url:
        answers = scores(Suspect(url=url, model="served"), QUERIES)
    thief.register(copy_from_scores(QUERIES, answers), name="copy")
    with thief.start("serve", thief.folder / "copy.onnx") as copy:
        found = owner.claim(Suspect(url=copy.url, model="copy", requests_per_second=1000))
        assert (found["outcome"], found["scheme"]) == ("demonstrated", "tint"), found["reason"]
        assert found["queries"] <= 2007 and "scheme" in found["critical"]
        contest = "contest", found["case"], thief.folder / "copy.onnx"
        assert "give --anyway" in thief.fails(*contest) and not thief("cases")["cases"]
        assert thief(*contest, "--anyway")["outcome"] == "upheld"
    assert owner("verdict", "verify", found["verdict"], "--judge-key", owner.home.judge)["valid"]
    page = (owner.home.verdicts / f"{found['case']}.html").read_text()
    assert "of how much the answers vary" in page and "probes" in page and "wrong answers" not in page


def test_a_gateway_gives_each_client_a_table_and_the_claim_names_the_thief(party):
    owner = party()
    protected(owner, "--per-client", "--strength", 1.5)
    with owner.start("gateway", "up") as gateway:
        honest, stolen = (scores(owner.api(gateway.url, name), QUERIES) for name in ("honest", "thief"))
        eventually(lambda: all(each["queries"] == 3000 for each in owner("watermark", "status")["clients"]))
    assert np.array_equal(honest.argmax(axis=1), Model(digit_model(0))(QUERIES).argmax(axis=1))
    assert not stored_triggers(owner)
    with owner.start("serve", owner.write("copy.onnx", copy_from_scores(QUERIES, stolen))) as copy:
        found = owner.claim(Suspect(url=copy.url, model="copy", requests_per_second=1000))
    assert (found["outcome"], found["clients"], found["logs_tested"]) == ("demonstrated", ["thief"], 3)

    def prospects():
        status = owner("watermark", "status")
        assert status["lost"] == 0
        return {each["claim"] for each in status["clients"]}

    assert prospects() == {"unknown"}
    assert "rows to spare" in owner.fails(
        "rehearse", "--sample", owner.folder / "sample.npy", "--queries", 5000
    )
    copies = owner("rehearse", "--sample", saved(owner, "queries", QUERIES))["copies"]
    assert [each["from_labels"] for each in copies if not each["probes"]][-1] is True
    convicted = all(each["probes"] for each in copies if not each["from_labels"])
    assert any(each["probes"] for each in copies) and prospects() == {"likely" if convicted else "possible"}


def test_a_function_gets_the_tint_in_its_own_form_and_marks_beside_it(party):
    owner, model = party(), Model(digit_model(0))
    protected(owner, "--probes", saved(owner, "probes", SAMPLE[:750]))
    owner("model", "export", owner.folder / "served.onnx")
    tinted, rows = (
        softmax(Model((owner.folder / "served.onnx").read_bytes())(QUERIES[:300]), axis=1),
        QUERIES[:300],
    )
    headers = {"X-API-Key": owner("client", "add", "c")["key"]}

    def answers(**options):
        app = Client(protect(lambda given: softmax(model(given), axis=1), owner.home.path, **options))
        return np.array(
            app.post("/invocations", json={"inputs": rows.tolist()}, headers=headers).json["predictions"]
        )

    assert np.allclose(answers(), tinted, atol=1e-4)
    rows, tinted = (
        QUERIES[300:600],
        softmax(Model((owner.folder / "served.onnx").read_bytes())(QUERIES[300:600]), axis=1),
    )
    both = answers(rate=0.3)
    assert np.allclose(np.sort(both), np.sort(tinted), atol=1e-4)
    assert 50 < (both.argmax(axis=1) != tinted.argmax(axis=1)).sum() == len(stored_triggers(owner))
    assert np.array_equal(answers(), both)  # marks that vanished would give themselves away

    with owner.start("serve", owner.write("other.onnx", digit_model(1))) as innocent:
        found = owner.claim(Suspect(url=innocent.url, model="other", requests_per_second=1000))
    heard = [
        (
            each["scheme"],
            outcome_but_for_chance(owner.home.verdicts / f"{each['case']}.json", owner.home.judge),
        )
        for each in (found, *found["other_cases"])
    ]
    assert heard == [("tint", "not-demonstrated"), ("marks", "not-demonstrated")], found["reason"]


def test_a_version_keeps_its_tint_through_a_backup_and_an_option_that_cannot_be_applied_is_an_error(party):
    owner, restored = party(), party(None)
    model, sample = owner.write("model.onnx", digit_model(0)), saved(owner, "sample", SAMPLE)
    command, public = (
        ("protect", model, "--sample", sample, "--logits"),
        saved(owner, "public", QUERIES[:300]),
    )
    truth = owner.write(
        "truth.txt", "\r\n".join(map("{:e}".format, Model(digit_model(1))(SAMPLE).argmax(axis=1)))
    )
    status, printed, progress = run(*command[:-1], "--truth", truth, "--dry", "--home", owner.home.path)
    assert status == 0 and "synthetic probes" in printed and "log-loss" in printed
    assert "Fitting the features" in progress and not owner.home.models.exists()
    first = owner(*command, "--probes", public, "--strength", 0.5)
    owner("backup", owner.folder / "backup.tar.gz")
    restored("restore", owner.folder / "backup.tar.gz")
    assert first["probes"] == 300
    assert restored(*command, "--probes", public, "--strength", 0.5) == first | {"new": False}
    for option, *value in (
        ("--strength", 9),
        ("--keep-threshold", "3=0.2"),
        ("--per-client",),
        ("--label-budget", 0.1),
        ("--accuracy-budget", 0.5),
        ("--probes", sample),
        ("--scale", "unit"),
    ):
        assert f"{option} cannot be applied" in restored.fails(*command, option, *value)
    assert len(restored("model", "list")["models"]) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"--sample": SAMPLE[:500]}, "has 500 rows, and a tint needs 2,000"),
        ({"--sample": SAMPLE[:, :60]}, "but the model takes"),
        ({"--sample": np.ones_like(SAMPLE)}, "every row of the sample is the same"),
        ({"--probes": SAMPLE[:10]}, "a hearing needs 250"),
        ({"--truth": np.zeros(5, int)}, "there are 5 true labels"),
        ({"--truth": np.arange(2000) % 10 + 1}, "'10' is not a class"),
        ({"--truth": np.eye(10)[np.arange(2000) % 10]}, "one column of classes"),
        ({"--keep-threshold": "0.2"}, "a class and a probability"),
        ({"--keep-threshold": "cat=0.2"}, "'cat' is not a class"),
    ],
)
def test_bad_material_is_named(tmp_path, options, message):
    (tmp_path / "model.onnx").write_bytes(digit_model(0))
    arguments = []
    for option, value in ({"--sample": SAMPLE} | options).items():
        if not isinstance(value, str):
            np.save(path := tmp_path / f"{option[2:]}.npy", value)
        arguments += [option, value if isinstance(value, str) else path]
    status, _, errors = run(
        "protect", tmp_path / "model.onnx", *arguments, "--logits", "--dry", "--home", tmp_path
    )
    assert status == 1 and message in errors.splitlines()[-1]


def test_protect_says_why_there_was_no_rehearsal(party, monkeypatch):
    monkeypatch.delenv("DAWN_REHEARSE")
    monkeypatch.setattr(rehearsal, "_LEAST_QUERIES", len(SAMPLE) + 1)
    model, sample = (owner := party()).write("model.onnx", digit_model(0)), saved(owner, "sample", SAMPLE)
    status, printed, _ = run("protect", model, "--sample", sample, "--logits", "--home", owner.home.path)
    assert status == 0 and "no rehearsal" in printed and "give a larger sample" in printed


def test_protect_ends_with_a_rehearsal_on_which_the_status_then_rests(party, monkeypatch):
    monkeypatch.delenv("DAWN_REHEARSE")
    done = protected(owner := party())
    assert done["rehearsal"] == owner("watermark", "status")["rehearsal"]
    assert all(
        -0.01 < copy["lost"]["accuracy"] < 1 - copy["agreement"] + 0.01
        for copy in done["rehearsal"]["copies"]
    )
