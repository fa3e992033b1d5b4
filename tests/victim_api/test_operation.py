import signal
import stat

import numpy as np
import pyrage
import requests

from dawn.errors import ReplyLost
from dawn.inference.model import Model
from experiments.digits import digit_model, fresh_digits
from tests.support import Party, eventually, scores, stored_triggers

ROWS = fresh_digits(200, 0)


def post(url, headers):
    return requests.post(f"{url}/invocations", json={"inputs": ROWS.tolist()}, headers=headers)


def test_keys_status_metrics_and_scheduled_commits(party):
    owner = party()
    owner.register(digit_model(0))
    options = ("--rate", 0.5, "--grade", "self-attested", "--commit-every", 0.5, "--workers", 2)
    with (owner.folder / "log").open("w") as log, owner.start("gateway", "up", *options, log=log) as gateway:
        busy, idle = owner.api(gateway.url, "busy"), owner.api(gateway.url, "idle")
        marked = (scores(busy, ROWS, 20).argmax(axis=1) != Model(digit_model(0))(ROWS).argmax(axis=1)).sum()

        def states():
            return [
                (c["queries"], c["triggers"], c["claim"]) for c in owner("watermark", "status")["clients"]
            ]

        eventually(lambda: states() == [(200, marked, "possible"), (0, 0, "not-yet")])
        operator = {"X-API-Key": owner.home.operator_key.read_text()}
        for route in ("/metrics", "/status"):
            assert requests.get(gateway.url + route, headers={"Authorization": busy.auth}).status_code == 401
        metrics = requests.get(f"{gateway.url}/metrics", headers=operator).text.splitlines()
        assert {"dawn_rows_total 200.0", f"dawn_marked_rows_total {marked}.0"} <= set(metrics)
        assert requests.get(f"{gateway.url}/status", headers=operator).json()["witness"] == "up"

        owner("client", "revoke", "busy")
        assert [post(gateway.url, {"Authorization": api.auth}).status_code for api in (busy, idle)] == [
            401,
            200,
        ]
        assert states()[0][1] == marked
    kept = list(owner.home.path.rglob("*"))
    assert not [path for path in kept if stat.S_IMODE(path.stat().st_mode) & 0o077]
    key = idle.auth.split()[1].encode()
    assert not [path for path in [*kept, owner.folder / "log"] if path.is_file() and key in path.read_bytes()]


def test_a_trusted_header_names_the_client(party):
    owner = party()
    owner.register(digit_model(0))
    with owner.start("gateway", "up", "--rate", 0.2, "--trusted-header", "X-Tenant") as gateway:
        assert post(gateway.url, {}).status_code == 401
        assert post(gateway.url, {"X-Tenant": "acme'; --"}).status_code == 200
    assert {trigger.client for trigger in stored_triggers(owner)} == {"acme'; --"}


def test_dry_mode_counts_changes_nothing_and_leaves_inputs_to_be_marked_later(party):
    owner = party()
    owner.register(digit_model(0))
    with owner.start("gateway", "up", "--rate", 0.5, "--dry") as gateway:
        assert np.allclose(scores(owner.api(gateway.url), ROWS), Model(digit_model(0))(ROWS), atol=1e-4)
        eventually(lambda: 60 < owner("watermark", "status")["clients"][0]["dry"] < 140)
    assert not stored_triggers(owner)
    with owner.start("gateway", "up", "--rate", 0.5) as gateway:
        scores(owner.api(gateway.url, "later"), ROWS)
    assert len(stored_triggers(owner)) > 60


def test_a_new_version_keeps_the_marks_of_the_old(party):
    owner = party()
    owner.register(digit_model(0))
    with owner.start("gateway", "up", "--rate", 0.3) as gateway:
        api = owner.api(gateway.url)
        first = scores(api, ROWS).argmax(axis=1)
        marked = first != Model(digit_model(0))(ROWS).argmax(axis=1)
        assert owner.register(digit_model(1))["version"] == 2
        gateway.process.send_signal(signal.SIGHUP)
        newer = Model(digit_model(1))(ROWS)

        def of_new_worker():
            """The old one may answer beside it for a moment, or close a connection that it has accepted."""
            try:
                given = scores(api, ROWS)
            except ReplyLost:
                return None
            return np.allclose(np.sort(given), np.sort(newer), atol=1e-4) and given.argmax(axis=1).tolist()

        assert eventually(of_new_worker) == np.where(marked, first, newer.argmax(axis=1)).tolist()


def test_a_backup_restores_answers_keys_and_claims_into_postgresql(party, database_url, tmp_path):
    owner, archive = party(), tmp_path / "backup.tar.gz"
    owner.register(digit_model(0))
    key = pyrage.x25519.Identity.generate()
    with owner.start("gateway", "up", "--rate", 0.3) as gateway:
        api = owner.api(gateway.url)
        first = scores(api, ROWS)
        owner("backup", archive)
        owner("backup", sealed := tmp_path / "backup.age", "--recipient", key.to_public())
    assert "exists already" in owner.fails("restore", archive)
    heir, database = Party(tmp_path / "heir"), ("--database", database_url)
    assert "not a whole" in heir.fails("restore", heir.write("cut.tar.gz", archive.read_bytes()[:-200]))
    assert "public key" in owner.fails("backup", tmp_path / "other.age", "--recipient", key)
    assert "give --identity" in heir.fails("restore", sealed)
    wrong, right = (
        heir.write("wrong", str(key.generate())),
        heir.write("right", f"# created: today\r\n{key}\r\n"),
    )
    assert "not encrypted to" in heir.fails("restore", sealed, "--identity", wrong)
    assert "damaged" in heir.fails(
        "restore", heir.write("cut.age", sealed.read_bytes()[:-200]), "--identity", right
    )
    Party(tmp_path / "plain")(
        "restore", heir.write("plain.tar.gz", pyrage.decrypt(sealed.read_bytes(), [key]))
    )
    heir("restore", sealed, "--identity", right, *database)
    with heir.start("gateway", "up", "--rate", 0.3, *database) as gateway:
        api = api.model_copy(update={"url": gateway.url})
        assert np.array_equal(scores(api, ROWS), first)
        assert heir.claim(api, "--client", "customer", *database)["logs"][0]["unopened"] == 0


def test_the_express_path_answers_as_the_wsgi_application_does(party):
    """A request with an Origin takes the slower path."""
    owner = party()
    owner.register(digit_model(0))
    tensor = {"name": "input", "datatype": "FP32", "shape": [8, 64], "data": ROWS[:8].ravel().tolist()}
    asked = [
        ("/v2/models/model/versions/1/infer", {"id": "a", "inputs": [tensor]}),
        ("/v1/models/model:predict", {"instances": ROWS[:8].tolist()}),
        ("/invocations", {"inputs": ROWS[:8].tolist()}),
        ("/invocations", {"inputs": [[1e39] * 64]}),
        ("/invocations", {"inputs": [[0]]}),
        ("/v2/models/other/infer", {"inputs": [tensor]}),
    ]
    with owner.start("gateway", "up", "--rate", 0.5) as gateway:
        for key in (owner.api(gateway.url).auth, "Bearer wrong"):
            for path, body in asked:
                slow, *quick = (
                    requests.post(gateway.url + path, json=body, headers={"Authorization": key} | more)
                    for more in ({"Origin": "https://app.example"}, {}, {})
                )
                assert {(each.status_code, each.content, each.headers["Content-Type"]) for each in quick} == {
                    (slow.status_code, slow.content, slow.headers["Content-Type"])
                }
