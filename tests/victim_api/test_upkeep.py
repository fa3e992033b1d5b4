"""What a gateway's operator needs after the first day: settings, keys, quotas, lists and erasure."""

import datetime
import ipaddress
import json
import signal
import sqlite3
import time
from contextlib import closing, suppress
from hashlib import sha256
from types import SimpleNamespace

import pytest
import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from attacks.simulated_gateway import SimulatedGateway
from dawn.errors import Throttled, TooLarge, Unauthorized
from dawn.service.home import Home
from experiments.digits import digit_model, fresh_digits
from tests.support import Party, eventually, scores, stored_triggers
from victim_api import clients, quotas, schema
from victim_api.marks.store import Store


def give_a_certificate(owner):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=gateway"), datetime.timedelta(1)
    made = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    owner.write("cert.pem", made.sign(key, hashes.SHA256()).public_bytes(pem))
    owner.write("key.pem", secret)


def test_a_configured_gateway_speaks_tls_logs_json_and_rotates_and_limits_keys(party):
    owner = party()
    owner.register(digit_model(0))
    give_a_certificate(owner)
    settings = (
        'tls-cert = "cert.pem"\ntls_key = "key.pem"\nlog-format = "json"\naccess-log = true\nport = 1\n'
    )
    config, first = owner.write("gateway.toml", settings), owner("client", "add", "acme")["key"]
    with (
        (owner.folder / "log").open("w") as log,
        owner.start("gateway", "up", "--config", config, log=log) as served,
    ):

        def post(key, rows=1, **headers):
            body, trusted = {"inputs": fresh_digits(rows, 0).tolist()}, owner.folder / "cert.pem"
            return requests.post(
                f"{served.url}/invocations", json=body, headers={"X-API-Key": key} | headers, verify=trusted
            )

        assert served.url.startswith("https://") and not served.url.endswith(":1")  # a flag wins
        assert post(first, **{"X-Request-Id": "trace-7"}).headers["X-Request-Id"] == "trace-7"
        assert len(post(first, **{"X-Request-Id": 'a" b'}).headers["X-Request-Id"]) == 16
        second = owner("client", "rotate", "acme")["key"]
        assert post(first).ok and post(second).ok and owner("client", "list")["clients"][0]["old_key_until"]
        third = owner("client", "rotate", "acme", "--overlap", 0)["key"]
        owner("client", "limit", "acme", "--per-day", 10)
        time.sleep(1.1)  # for which a worker remembers a key
        assert [post(each, 6).status_code for each in (first, second, third)] == [401, 401, 200]
        assert (refused := post(third, 6)).status_code == 429 and int(refused.headers["Retry-After"]) >= 1
        assert post(third, 4).ok
        eventually(
            lambda: [(each["client"], each["rows"]) for each in owner("usage")["usage"]] == [("acme", 14)]
        )
        give_a_certificate(owner)
        with pytest.raises(requests.exceptions.SSLError):
            post(third)
        served.process.send_signal(signal.SIGHUP)

        def has_the_new_certificate():
            with suppress(requests.ConnectionError):
                return post(third).status_code == 429

        eventually(has_the_new_certificate)
    assert not owner("usage", "--until", "2020-01-01")["usage"]
    assert [(each["name"], each["version"]) for each in owner("model", "list")["models"]] == [("model", 1)]
    text = (owner.folder / "log").read_text()
    traced = next(line for line in map(json.loads, text.splitlines()) if line.get("request") == "trace-7")
    assert (traced["client"], traced["route"], traced["status"]) == ("acme", "/invocations", 200)
    assert not any(key in text for key in (first, second, third))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("worker = 2", "did you mean workers"),
        ('dry = "no"', "true or false"),
        ("workers = 0", "--workers"),
        ("workers = 1.5", "--workers"),
        ("[gateway]\nport = 1", "not an option"),
        ("port: 1", "not valid TOML"),
        ('tls-cert = "absent.pem"', "PEM certificate"),
    ],
)
def test_a_wrong_configuration_is_named(tmp_path, content, cause):
    owner = Party(tmp_path)
    assert cause in owner.fails("gateway", "up", "--config", owner.write("gateway.toml", content))


def test_workers_together_never_pass_a_limit_and_it_is_renewed_each_minute(tmp_path, monkeypatch):
    monkeypatch.setattr(quotas, "time", clock := SimpleNamespace(time=lambda: 600.0))
    workers, passed = [quotas.Quotas(schema.connect(Home(tmp_path))) for _ in range(3)], 0
    for number in range(500):
        workers[number % 3].learn("client", 1000, None)
        try:
            workers[number % 3].spend("client", 3)
            passed += 3
        except Throttled as error:
            assert error.seconds == 60
    assert 990 <= passed <= 1000
    clock.time = lambda: 661.0
    workers[0].spend("client", 1000)
    with pytest.raises(TooLarge):
        workers[0].spend("client", 1001)


def test_the_memo_is_bounded_and_keeps_what_keeps_coming(simulation, tmp_path):
    database, registration = (
        schema.connect(Home(tmp_path)),
        SimulatedGateway(simulation, simulation.register(digit_model(0))).registration,
    )
    store, sizes, regular = Store(database, registration, 1e-12, memo_rows=4096), [], fresh_digits(50, 1000)
    for seed in range(100):
        store.decide(store.submit("client", fresh_digits(200, seed) if seed % 10 else regular, None))
        with database.read() as db:
            sizes.append(
                len(
                    kept := set(
                        db.scalars(schema.unmarked.select().with_only_columns(schema.unmarked.c.hash))
                    )
                )
            )
    assert 4000 < max(sizes) <= 4096 * 1.25 + 256

    def held(rows):
        return [each[:16] in kept for each in registration.mapping().hashes(registration.key, rows)]

    assert all(held(regular)) and all(held(fresh_digits(200, 85))) and not any(held(fresh_digits(200, 1)))


@pytest.mark.parametrize("grade", ["witnessed", "self-attested"])
def test_erasing_a_client_removes_its_inputs_and_leaves_the_others_claims(party, grade):
    owner, leaving, staying = party(), fresh_digits(60, 0), fresh_digits(70, 1)
    owner.register(digit_model(0), "--noise", 0.02)
    with owner.start("gateway", "up", "--rate", 1, "--grade", grade) as served:
        gone, api = owner.api(served.url, "forget-me"), owner.api(served.url, "stays")
        scores(gone, leaving), scores(api, staying), scores(gone, staying[:1])
        owner("watermark", "commit")
        preview = owner("client", "erase", "forget-me", "--dry")
        own = next(each for each in preview["costs"] if each["log"] == "forget-me")
        assert preview["erased"] is None and own["bits_before"] > 50 and own["bits_after"] <= own["left"] == 0
        assert leaving[0].tobytes() in {each.input for each in stored_triggers(owner)}
        assert owner("client", "erase", "forget-me")["erased"] == own["erased"]
        stored = b"".join(path.read_bytes() for path in owner.home.path.glob("gateway.db*"))
        assert b"forget-me" not in stored and not any(row.tobytes() in stored for row in leaving)
        assert staying[5].tobytes() in stored and owner("watermark", "status")["lost"] == 0
        found = owner.claim(api, "--client", "stays")
        assert found["outcome"] == "demonstrated" and found["logs"][0]["unopened"] == 0
        assert [(each["case"], each["state"]) for each in owner("cases")["cases"]] == [
            (found["case"], "demonstrated")
        ]
    with closing(sqlite3.connect(owner.home.triggers)) as db, db:
        assert db.execute("SELECT client FROM recipients").fetchall() == [("",)]  # that mark stays shared
        db.execute("UPDATE triggers SET made = made - 40 * 86400 WHERE number < 90")
    kept = sum(bool(each.input) and each.number >= 90 for each in stored_triggers(owner))
    if grade == "witnessed":
        assert owner("watermark", "expire", 30)["erased"] > 20
    else:
        with owner.start("gateway", "up", "--retain-days", 30):
            pass
    assert sum(bool(each.input) for each in stored_triggers(owner)) == kept > 0


def test_the_last_seconds_usage_is_saved_when_the_gateway_stops(party):
    owner = party()
    owner.register(digit_model(0))
    with owner.start("gateway", "up") as served:
        scores(owner.api(served.url), fresh_digits(7, 0))
    assert owner("usage")["usage"][0]["rows"] == 7


def test_one_request_renews_a_busy_key_and_none_uses_it_for_over_a_second(tmp_path, monkeypatch):
    now, database = [100.0], schema.connect(Home(tmp_path))
    monkeypatch.setattr(clients, "time", SimpleNamespace(monotonic=lambda: now[0], time=time.time))
    gate, key = clients.Gate(database), clients.add(database, "acme")

    def known_at(moment):
        now[0] = moment
        return gate.known(sha256(key.encode()).digest())

    assert gate.by_key(key) == known_at(100.5) == "acme"
    assert [known_at(100.9), known_at(100.9)] == [None, "acme"]
    assert gate.by_key(key) == known_at(101.5) == "acme"
    clients.rotate(database, "acme", 0)
    assert gate.by_key(key) == "acme"  # which must not make it last longer
    assert [known_at(101.95), known_at(101.95)] == [None, None]
    with pytest.raises(Unauthorized):
        gate.by_key(key)
