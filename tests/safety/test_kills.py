"""A kill at each step of protect, register, a reload, a backup, a restore and a claim."""

import errno
import itertools
import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyrage
import pytest
import requests
import urllib3

from dawn.errors import NotFound
from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from dawn.schemes.tint import fitting
from dawn.service.home import Home
from dawn_cli import shell, tint
from tests.safety.cases import answers_of_a_new_gateway, exported, picture_command, picture_model, pictures
from tests.support import Party, eventually, run, stored_triggers

ROWS = pictures(40, 5)
_FILE_STEPS = [(os, name) for name in ("fsync", "link", "rename", "replace", "unlink")]


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def stopped_at(step, home, command, fault=kill, steps=_FILE_STEPS):
    """Run a command in a child, with a fault just before one of its steps. False if it has fewer steps."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] != 0
    counter, reached = itertools.count(), []

    def faulty(call):
        def counted(*arguments, **options):
            if next(counter) == step:
                reached.append(step)
                fault()
            return call(*arguments, **options)

        return counted

    try:
        for holder, name in steps:
            setattr(holder, name, faulty(getattr(holder, name)))
        reached += filter(None, [run(*command, "--home", home.path)[0]])
    finally:
        os._exit(len(reached))


def each_stop(owner, command, **how):
    """Homes that begin as the owner's, each with the command stopped one step later."""
    for step in range(200):
        home = Home(owner.folder / f"stopped/{step}")
        if owner.home.path.exists():
            shutil.copytree(owner.home.path, home.path)
        if not stopped_at(step, home, command, **how):
            assert step > 2
            return shutil.rmtree(owner.folder / "stopped")
        yield home
    raise AssertionError("the command never ends well")


def assert_tinted(answers):
    for seed in range(3):
        assert np.median(np.abs(answers - Model(picture_model(seed))(ROWS)).max(axis=1)) > 0.01


@pytest.fixture
def quick_fit(monkeypatch):
    """Each stopped command would fit the same design."""
    fit, designs = fitting.fit, []
    monkeypatch.setattr(
        fitting, "fit", lambda *given: designs[0] if designs else designs.append(fit(*given)) or designs[0]
    )


def test_a_first_protect_is_whole_or_absent(party, quick_fit):
    owner, outcomes = party(), set()
    key, command = owner("client", "add", "c")["key"], picture_command(owner)
    owner(*command, "--dry")
    for home in each_stop(owner, command):
        try:
            status, answers = answers_of_a_new_gateway(home, key, ROWS)
            assert status == 200
            assert_tinted(answers)
            outcomes.add("tinted")
        except NotFound:
            outcomes.add("absent")
    assert outcomes == {"tinted", "absent"}


@pytest.mark.parametrize(
    ("verb", "how"),
    [
        ("protect", {}),
        ("register", {}),
        ("protect", {"fault": fill_disk, "steps": [(os, "fsync")]}),
        ("protect", {"fault": lambda: sys.exit(141), "steps": [(shell, "progress"), (tint, "say")]}),
    ],
    ids=["killed", "register killed", "full disk", "closed pipe"],
)
def test_a_new_version_is_served_with_its_tint_or_not_at_all(party, verb, how):
    owner, served = party(), set()
    owner(*picture_command(owner))
    key, command = owner("client", "add", "c")["key"], picture_command(owner, 1)
    command = command if verb == "protect" else ("model", "register", command[1])
    for step, home in enumerate(each_stop(owner, command, **how)):
        status, answers = answers_of_a_new_gateway(home, key, ROWS)
        assert status == 200
        assert_tinted(answers)
        served.add(answers.tobytes())
        if step % 5 == 4:  # it can be repeated, and clears up after itself
            assert run(*command, "--home", home.path)[0] == 0
            assert sorted(path.name for path in (home.models / "model").iterdir()) == ["1", "2"]
    assert len(served) == 2


def test_a_kill_during_a_reload_never_lets_another_answer_out(party):
    owner, random = party(), np.random.default_rng(0)
    owner(*picture_command(owner))
    right = [exported(owner)(ROWS)]
    asking = {"json": {"inputs": ROWS.tolist()}, "headers": {"X-API-Key": owner("client", "add", "c")["key"]}}
    with owner.start("gateway", "up") as gateway:
        owner(*picture_command(owner, 1))
        right.append(exported(owner)(ROWS))
        children = Path(f"/proc/{gateway.process.pid}/task/{gateway.process.pid}/children")

        def is_answered():
            with suppress(requests.ConnectionError):
                answers = requests.post(f"{gateway.url}/invocations", timeout=60, **asking).json()[
                    "predictions"
                ]
                assert any(np.allclose(answers, own, atol=1e-5) for own in right)
                return True

        # The first new child is the check of the new version, and the second is the new worker.
        for new_children, victim in ((1, "new"), (1, "old"), (2, "new"), (2, "old")):
            eventually(lambda: is_answered() and len(children.read_text().split()) == 1)
            (old,), seen, deadline = children.read_text().split(), [], time.monotonic() + 60
            gateway.process.send_signal(signal.SIGHUP)
            while len(seen) < new_children:
                seen += [pid for pid in children.read_text().split() if pid not in (old, *seen)]
                assert time.monotonic() < deadline
            time.sleep(random.uniform(0, 0.05))
            with suppress(ProcessLookupError):
                os.kill(int(seen[-1] if victim == "new" else old), signal.SIGKILL)
        assert eventually(is_answered) and not stored_triggers(owner)


@pytest.fixture
def backed_up(party, monkeypatch, tmp_path, postgres):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))  # once PostgreSQL has its folder
    owner, identity = party(), pyrage.x25519.Identity.generate()
    owner(*picture_command(owner))
    key = owner("client", "add", "a-customer-of-ours")["key"]
    (owner.folder / "remote").mkdir()
    return owner, key, owner.write("identity.txt", str(identity)), ("--recipient", identity.to_public())


def contents(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and path.stat().st_size}


@pytest.mark.parametrize("is_encrypted", [False, True])
def test_a_killed_backup_leaves_nothing_but_perhaps_the_whole_archive(backed_up, tmp_path, is_encrypted):
    owner, _, _, recipient = backed_up
    archive, before = owner.folder / "remote/backup", contents(tmp_path)
    for home in each_stop(owner, ("backup", archive, *recipient * is_encrypted)):
        assert {
            path
            for path in contents(home.path) - contents(owner.home.path)
            if not path.name.startswith("gateway.db-")
        } == set()
        shutil.rmtree(home.path)
        archive.unlink(missing_ok=True)
        assert {
            path for path in contents(tmp_path) - before if not path.name.startswith("gateway.db-")
        } == set()


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_killed_restore_leaves_no_copy_serves_nothing_and_can_be_repeated(
    backed_up, tmp_path, database, postgres
):
    (owner, key, identity, recipient), target = backed_up, Party(tmp_path / "target")
    owner("backup", archive := owner.folder / "remote/backup", *recipient)
    right, steps = (
        answers_of_a_new_gateway(owner.home, key, ROWS)[1],
        [(os, "link"), (os, "unlink"), (os, "rename")],
    )
    for step in itertools.count():
        url = postgres.create(f"restored_{step}") if database == "postgresql" else None
        command, home = (
            ("restore", archive, "--identity", identity, *("--database", url) * bool(url)),
            Home(target.folder / str(step)),
        )
        if not stopped_at(step, home, command, steps=steps):
            break
        assert not [
            path
            for path in contents(home.path)
            if path.parts[0] not in os.listdir(owner.home.path)
            and not path.name.startswith(("gateway.db", "restoring", "."))
        ]
        assert all(path.stat().st_size <= 32 for path in home.path.rglob(".*"))
        if any(home.models.glob("*/*/*")):
            assert "was stopped" in run("model", "export", tmp_path / "served.onnx", "--home", home.path)[2]
        assert run(*command, "--home", home.path)[0] == 0
        assert np.array_equal(answers_of_a_new_gateway(home, key, ROWS, url)[1], right)
    assert step > 8


def test_a_claim_that_is_killed_once_it_is_filed_is_listed(party, monkeypatch):
    owner, send = party(), urllib3.PoolManager.urlopen
    owner(*picture_command(owner))

    def killed_at_filing(is_sent):
        def urlopen(pool, method, url, **options):
            if method == "PUT" and "/v1/cases/" in url:
                is_sent and send(pool, method, url, **options)
                kill()
            return send(pool, method, url, **options)

        with monkeypatch.context() as patch:
            patch.setattr(urllib3.PoolManager, "urlopen", urlopen)
            assert stopped_at(-1, owner.home, ("claim", "--suspect", owner.describe(suspect)))
        return sorted(case["state"] for case in owner("cases")["cases"])

    with owner.start("serve", owner.write("other.onnx", picture_model())) as other:
        suspect = Suspect(url=other.url, model="other", requests_per_second=1000)
        assert len(killed_at_filing(is_sent=True)) == 1
        eventually(lambda: owner("cases")["cases"][0]["state"] == "not-demonstrated")
        assert killed_at_filing(is_sent=False) == ["not filed", "not-demonstrated"]
