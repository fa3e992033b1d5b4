"""Retrained versions share one table, and no state of a home, a replica or a reload serves without it."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress

import numpy as np
import pytest
import requests
from sklearn.linear_model import LogisticRegression

from attacks import forger, framing
from benchmarks import copies
from dawn import filings
from dawn.errors import DawnError
from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from dawn.schemes.tint import serving
from dawn.service.home import Home
from experiments import services
from experiments.digits import dense, digit_model, fresh_digits, random_linear
from tests.kinds.cases import people
from tests.safety.cases import (
    answers_of_a_new_gateway,
    applicants,
    boosted_copy,
    credit_command,
    exported,
    picture_command,
    picture_model,
    pictures,
)
from tests.support import eventually, run, scores, stored_triggers
from victim_api import registry
from victim_api.judge_client import JudgeClient
from victim_api.tint.owner import TintOwner

ROWS = pictures(200, 5)


def is_tinted(answers, seed):
    return np.median(np.abs(answers - Model(picture_model(seed))(ROWS)).max(axis=1)) > 0.01


def is_ready(url):
    with suppress(requests.ConnectionError):  # an old worker may take the connection as it stops
        return all(requests.get(url).ok for _ in range(3))


def test_a_copy_that_is_spread_over_eight_versions_is_demonstrated_in_one_hearing(party):
    owner, queries, answers = party(), applicants(24_000, 60)[0], []
    for week, asked in enumerate(np.split(queries, 8)):
        done = owner(*credit_command(owner, week), "--keep-threshold", 0.2)
        answers.append(exported(owner)(asked)[:, 1])
    copy = owner.write("copy.onnx", boosted_copy(queries, np.concatenate(answers)))
    with owner.start("serve", copy) as thief:
        found = owner.claim(Suspect(url=thief.url, model="copy", requests_per_second=1000))
    assert (found["outcome"], found["other_cases"], found["model_version"]) == ("demonstrated", [], 1)
    assert (done["version"], done["table_version"]) == (8, 1)
    first, *_, last = registry.versions(owner.home)
    assert TintOwner().is_served(first, first) and not TintOwner().is_served(first, last)


def test_a_later_version_keeps_its_own_monotone_columns_and_thresholds(party):
    """Only the second is monotone in the first column."""
    owner, random = party(), np.random.default_rng(0)
    np.save(sample := owner.folder / "rows.npy", rows := np.float32(random.normal(size=(3000, 12))))

    def protect(bend, *options):
        slopes = np.tile([[0.0, 0.4]], (24, 1)) * np.tile(np.resize([1, -1], 12), 2)[:, None]
        slopes[12] = [0, bend]
        file = dense(
            [(np.hstack([np.eye(12), -np.eye(12)]), np.zeros(24)), (slopes, np.zeros(2))], softmax=True
        )
        return owner("protect", owner.write("model.onnx", file), "--sample", sample, *options), Model(file)

    assert protect(0.1)[0]["monotone"] == []
    done, plain = protect(-0.1, "--keep-threshold", 0.4)
    served = exported(owner)
    assert (done["table_version"], done["monotone"]) == (1, [0])
    assert (served(rows + np.float32(0.5) * np.eye(12, dtype="f4")[0]) - served(rows))[:, 1].min() > -1e-6
    assert np.array_equal(served(rows)[:, 1] > 0.4, plain(rows)[:, 1] > 0.4)
    assert np.abs(served(rows) - plain(rows)).mean() > 0.01


def test_a_rollback_serves_exactly_what_that_version_served(party, tmp_path):
    owner = party()
    owner(*picture_command(owner), "--per-client")
    assert "no version before 1" in owner.fails("model", "rollback")
    with owner.start("gateway", "up") as gateway:
        api = owner.api(gateway.url)

        def after_reload(version):
            gateway.process.send_signal(signal.SIGHUP)
            ready = f"{gateway.url}/v2/models/model/versions/{version}/ready"
            eventually(lambda: is_ready(ready))
            return scores(api, ROWS)

        first = scores(api, ROWS)
        owner("model", "register", owner.write("model.onnx", picture_model(1)))
        second = after_reload(2)
        assert is_tinted(second, 1) and not stored_triggers(owner) and not np.allclose(first, second)
        shifts = [
            np.log(own / Model(picture_model(at))(ROWS)).ravel() for at, own in enumerate((first, second))
        ]
        assert np.corrcoef(shifts)[0, 1] > 0.8
        assert owner("model", "rollback")["version"] == 1
        assert np.array_equal(after_reload(1), first)
    assert [row["served"] for row in owner("model", "list")["models"]] == [True, False]
    assert owner(*picture_command(owner, 2))["version"] == owner("watermark", "status")["version"] == 3
    assert owner(*picture_command(owner, 2), "--renew")["table_version"] == 4


def test_an_accused_explains_its_answers_with_a_table_that_it_inherited(party, own_judge):
    """A pirate claims the accused's answers as self-attested marks. They are those of its second version."""
    with own_judge.start("judge", "up", "--allow", "127.0.0.1", "--unsafe-unscreened"):
        accused, claimant = party(own_judge.home.judge), party(own_judge.home.judge)
        accused(*picture_command(accused), "--strength", 2)
        accused(*picture_command(accused, 1))
        claimant.register(random_linear((1, 20, 20), 4))
        pirate = forger.at_home(claimant.home)
        with accused.start("gateway", "up") as gateway:
            api = accused.api(gateway.url, requests_per_second=1000)
            labels = scores(api, ROWS).argmax(axis=1)
            odd = labels != pirate.model(ROWS).argmax(axis=1)
            filing = pirate.self_attested(api, pirate.variants_that_draw(ROWS[odd], labels[odd]))
            case = JudgeClient(claimant.home).file(filings.pack(*filing), pirate.commitment)
            assert claimant("case", case)["outcome"] == "demonstrated"
            accused(*picture_command(accused, 1), "--renew")
            contest = "contest", case, accused.folder / "model.onnx"
            assert "versions 2, 3 are this file" in run(*contest, "--home", accused.home.path)[2]
            assert accused(*contest, "--version", 2)["outcome"] == "overturned"


def test_a_model_that_has_lost_a_category_inherits_and_names_for_its_columns_change_no_answer(party):
    owner, (frame, classes) = party(), people(3000)

    def protect(kept):
        fitted = copies.table_pipeline(frame, LogisticRegression(max_iter=300))
        fitted[0].transformers[-1][1].handle_unknown = "error"
        file = copies.pipeline_file(fitted.fit(frame[kept], classes[kept]), frame)
        frame[kept].to_csv(sample := owner.folder / "rows.csv", index=False)
        return owner("protect", owner.write("model.onnx", file), "--sample", sample)

    protect(frame["job"] != "")
    kept = frame["job"] != "job 3"
    assert protect(kept)["table_version"] == 1
    before = exported(owner)
    rows = before.input_kind.from_columns(frame[kept][:50].to_dict("list"))
    assert (
        owner("model", "register", owner.folder / "model.onnx", "--columns", ",".join(frame))["version"] == 3
    )
    assert np.array_equal(exported(owner)(rows), before(rows))


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (random_linear((1, 20, 20), 5), "cannot inherit its tint"),
        (random_linear((1, 20, 20), 4), "gives logits, and its tint is for probabilities"),
        (
            dense([(np.random.default_rng(7).normal(0, 9, (400, 4)), np.zeros(4))], (1, 20, 20), True),
            "drifted",
        ),
    ],
    ids=["other classes", "other form", "another model"],
)
def test_a_model_that_cannot_inherit_the_tint_is_not_registered_without_one(party, file, message):
    owner = party()
    owner(*picture_command(owner))
    assert message in owner.fails("model", "register", owner.write("model.onnx", file))
    assert len(owner("model", "list")["models"]) == 1


@pytest.mark.parametrize("knows", ["the database", "the witness"])
def test_a_replica_with_an_older_home_does_not_answer(party, knows, request):
    owner = party()
    shared = ("--database", request.getfixturevalue("database_url")) if knows == "the database" else ()
    owner("model", "register", owner.write("model.onnx", picture_model()))
    key = owner("client", "add", "customer", *shared)["key"]
    older = Home(shutil.copytree(owner.home.path, owner.folder / "replica"))
    assert answers_of_a_new_gateway(older, key, ROWS, *shared[1:])[0] == 200
    owner(*picture_command(owner, 1 if shared else 0))  # a new version, or a tint for the first
    if not shared:
        assert answers_of_a_new_gateway(older, key, ROWS)[0] == 503
        return
    with services.started(older.path, "gateway", "up", "--workers", 1, *shared) as running:
        assert answers_of_a_new_gateway(owner.home, key, ROWS, shared[1])[0] == 200
        asking = {"json": {"inputs": ROWS[:1].tolist()}, "headers": {"X-API-Key": key}}
        eventually(lambda: requests.post(f"{running.url}/invocations", **asking).status_code == 503, 10)
    with pytest.raises(DawnError, match="a tint that this home lacks"):
        answers_of_a_new_gateway(older, key, ROWS, shared[1])


def test_a_reload_into_a_broken_state_leaves_the_old_workers_serving(party, tmp_path):
    owner, (certificate, key, other) = party(), (tmp_path / name for name in ("cert", "key", "other"))
    for private, public in ((other, os.devnull), (key, certificate)):
        request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(
            ["openssl", *request.split(), "-keyout", private, "-out", public], check=True, capture_output=True
        )
    owner(*picture_command(owner))
    asking = {"json": {"inputs": ROWS.tolist()}, "headers": {"X-API-Key": owner("client", "add", "c")["key"]}}
    log, tls = tmp_path / "log", ("--tls-cert", certificate, "--tls-key", key)
    with log.open("w") as errors, owner.start("gateway", "up", *tls, log=errors) as gateway:

        def answers():
            return requests.post(
                f"{gateway.url}/invocations", verify=certificate, timeout=20, **asking
            ).json()

        def is_refused(cause):
            gateway.process.send_signal(signal.SIGHUP)
            eventually(lambda: cause in log.read_text(), 20)
            return answers() == first

        first = answers()
        owner(*picture_command(owner, 1))
        whole = (bundle := owner.home.models / "model/2/tint.bundle").read_bytes()
        design, document = serving.unpack(whole)
        bundle.write_bytes(serving.pack(design, document.model_copy(update={"draw": None, "root": None})))
        assert is_refused("has no table yet")
        bundle.write_bytes(whole[:1000])
        assert is_refused("is damaged")
        bundle.unlink()
        assert is_refused("version 2 has no tint")
        bundle.write_bytes(whole)
        shutil.copy(other, key)
        assert is_refused("its unencrypted key")
    assert is_tinted(np.array(first["predictions"]), 0) and not stored_triggers(owner)


def test_a_framed_accused_is_heard_with_the_registration_under_which_its_marks_were_drawn(party):
    accused, claimant, file = party(), party(), digit_model(0)
    accused.register(file)
    accused.register(file, "--noise", 0.02)
    claimant.register(random_linear([64], 10))
    pirate = forger.at_home(claimant.home)
    with accused.start("gateway", "up", "--rate", 0.3) as gateway:
        api = accused.api(gateway.url, requests_per_second=1000)
        filing = framing.through_its_gateway(
            pirate,
            api,
            fresh_digits(1000, 0),  # the draws are not seeded, and a conviction needs 400 ± 50 of them
            lambda rows: Model(file)(rows).argmax(axis=1),
            lambda rows: scores(api, rows),
            0.92 * 0.02,
            np.random.default_rng(0),
        )
        case = JudgeClient(claimant.home).file(filings.pack(*filing), pirate.commitment)
        assert claimant("case", case)["outcome"] == "demonstrated"
        contest = "contest", case, accused.folder / "model.onnx"
        without_marks = accused(*contest, "--version", 1)
        assert (without_marks["outcome"], without_marks["control"]) == ("inconclusive", True)
        assert accused(*contest)["outcome"] == "overturned"


def test_a_live_reseller_is_not_cleared_of_marks_that_the_gateway_no_longer_serves(party):
    (owner := party()).register(digit_model(0), "--noise", 0.02)
    with owner.start("gateway", "up", "--rate", 0.3) as gateway:  # enough marks to leave no other doubt
        scores(api := owner.api(gateway.url, "thief", requests_per_second=1000), fresh_digits(600, 0))
    owner.register(digit_model(1), "--noise", 0.03)
    with owner.start("gateway", "up", "--rate", 0.01) as gateway:
        found = owner.claim(api.model_copy(update={"url": gateway.url}))
    assert found["outcome"] == "inconclusive" and "does not now serve" in found["reason"]
