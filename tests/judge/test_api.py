"""The judge's REST API, under gunicorn."""

import http.client
import json
import resource
import secrets
import subprocess
import sys
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from unittest import mock

import pytest
import requests
import schemathesis
from hypothesis import HealthCheck, given, settings

from attacks import forger
from dawn import limits, protocol
from dawn.errors import InvalidInput, NotFound, Throttled, Unauthorized
from dawn.verdict import RULES
from experiments.digits import digit_model
from judge import api
from ledger import accounts
from tests.support import Party
from victim_api import cases
from victim_api.judge_client import JudgeClient

DOCUMENT = api.create_app(mock.Mock(), print).test_client().get("/v1/openapi.json").json
OPERATIONS = [(path, method) for path, methods in DOCUMENT["paths"].items() for method in methods]

# Behind the signature: none is 401, so each generated request got as far as the rules.
REACHED = {
    ("/v1/models/{model}", "put"): {400},
    ("/v1/draws", "post"): {200, 400},
    ("/v1/cases/{case}", "put"): {400},
    ("/v1/cases/{case}", "get"): {400, 404},
    ("/v1/cases/{case}/answers", "get"): {400, 404},
    ("/v1/cases/{case}/contestable", "get"): {400, 404},
    ("/v1/cases/{case}/statements", "post"): {400},
    ("/v1/cases/{case}/standing", "get"): {400, 404},
    ("/v1/cases/{case}/link", "post"): {400, 404},
    ("/v1/payments/{transaction}", "put"): {400, 429},
    ("/v1/cases/{case}/retests/{retest}", "put"): {400},
}


@pytest.fixture(scope="module")
def owner(court, tmp_path_factory):
    party = Party(tmp_path_factory.mktemp("owner"), court.file)
    party.model = bytes.fromhex(party.register(digit_model(0))["commitment"])
    party.judge, party.token = JudgeClient(party.home), secrets.token_hex(32)
    party.judge.enrol(party.model, party.token)
    return party


def proof(party, method, path, body=b"", *parameters):
    action = protocol.action(method, path, *parameters)
    token = accounts.prove(party.judge.account, party.judge.identity, action, sha256(body).digest())
    return {"Authorization": f"Bearer {token}", "Dawn-Rules": str(RULES)}


def test_schemathesis_finds_no_server_error(court, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{court.url}/v1/openapi.json"]
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    command += ["--checks", checks, "--seed", "1", "--max-examples", "30", "--phases", "coverage,fuzzing"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert ended.returncode == 0 and f"Tested: {len(OPERATIONS) - 1}" in ended.stdout, ended.stdout


@pytest.mark.parametrize(
    ("path", "method"), [each for each in OPERATIONS if each[1] != "get" or "{" in each[0]]
)
def test_schemathesis_finds_none_behind_the_signature_either(court, owner, path, method):
    operation = schemathesis.openapi.from_dict(DOCUMENT)[path][method]
    modes, statuses = schemathesis.GenerationMode, set()

    @settings(
        max_examples=40,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(
        operation.as_strategy(generation_mode=modes.POSITIVE)
        | operation.as_strategy(generation_mode=modes.NEGATIVE)
    )
    def call(case):
        body = case.body if isinstance(case.body, bytes) else json.dumps(case.body, default=repr).encode()
        request = requests.Request(
            method, court.url + case.formatted_path, params=case.query, data=body
        ).prepare()
        named = [str((case.query or {}).get(name, "")) for name in ("model", "contests")] * (method == "put")
        request.headers.update(
            {"Authorization": f"Bearer {owner.token}"}
            if path == "/v1/draws"
            else proof(owner, method.upper(), case.formatted_path, body, *named)
        )
        statuses.add(requests.Session().send(request).status_code)

    call()
    assert statuses & REACHED[path, method] >= {200} & REACHED[path, method]
    assert statuses and statuses <= REACHED[path, method] | {404}  # a contest of no known case


def test_only_the_parties_see_a_case(owner, party):
    case = owner.judge.file(b"not a bundle", owner.model)
    assert cases.await_verdict(owner.home, case).verdict.outcome == "rejected"
    with pytest.raises(NotFound):
        JudgeClient(party().home).view(case)


def test_a_signature_serves_one_request_and_one_body(court, owner):
    path, model = f"/v1/cases/{secrets.token_hex(16)}", owner.model.hex()
    signed = proof(owner, "PUT", path, b"evidence", model, "")

    def put(target, body, headers=signed):
        return requests.put(court.url + target, body, params={"model": model}, headers=headers).status_code

    assert (
        put(path, b"evidence", {"Dawn-Rules": signed["Dawn-Rules"]})
        == put(path, b"other")
        == put(f"/v1/cases/{'0' * 32}", b"evidence")
        == 401
    )
    assert requests.get(court.url + path, headers=signed).status_code == 401
    assert put(path, b"evidence") == put(path, b"evidence") == 202


def test_filing_needs_a_model_on_the_board(owner, party):
    with pytest.raises(InvalidInput, match="not on the board"):
        JudgeClient(party().home).file(b"", owner.model)


def test_the_same_commitment_gets_the_same_draw_and_no_other_client_gets_it(owner):
    wanted = protocol.DrawRequest(client="0" * 32, commitments=[secrets.token_hex(32) for _ in range(3)])
    first = owner.judge.draw(owner.token, wanted)
    assert first == owner.judge.draw(owner.token, wanted) and len({draw.seed for draw in first.draws}) == 3
    with pytest.raises(InvalidInput, match="another client"):
        owner.judge.draw(owner.token, wanted.model_copy(update={"client": "1" * 32}))
    with pytest.raises(Unauthorized):
        owner.judge.draw("another token", wanted)


@pytest.mark.parametrize("field", ["measurement", "sealing_key", "signing_key"])
def test_no_secret_goes_to_a_judge_that_is_not_the_pinned_one(owner, field):
    other = JudgeClient(owner.home, owner.judge.identity.model_copy(update={field: "ab" * 32}))
    with pytest.raises(InvalidInput, match=r"pinned|not this judge's"):
        other.file(b"triggers", owner.model)


def test_every_limit_is_refused_under_a_memory_cap(party, own_judge):
    with own_judge.start("judge", "up", "--hourly-cases", 2, "--unsafe-no-sandbox") as judge:
        owner, pid = party(own_judge.home.judge), judge.process.pid
        model = bytes.fromhex(owner.register(digit_model(0))["commitment"])
        owner.judge, claimant = JudgeClient(owner.home), forger.at_home(owner.home)
        first = owner.judge.file(b"", model)
        assert cases.await_verdict(owner.home, first).verdict.isolation == "none (unsafe)"

        worker = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        used = int(Path(f"/proc/{worker}/statm").read_text().split()[5]) * resource.getpagesize()
        resource.prlimit(worker, resource.RLIMIT_DATA, (used + 200 * limits.MIB,) * 2)
        target = f"/v1/cases/{'0' * 32}"
        headers = proof(owner, "PUT", target, b"", model.hex(), "")
        with closing(http.client.HTTPConnection(judge.url.removeprefix("http://"))) as declared:
            declared.request(
                "PUT", f"{target}?model={model.hex()}", headers=headers | {"Content-Length": 10**12}
            )
            assert declared.getresponse().status == 413  # with none of the body sent
        endless = (bytes(limits.MIB) for _ in range(limits.FILING_BYTES // limits.MIB + 1))
        assert (
            requests.put(f"{judge.url}{target}?model={model.hex()}", endless, headers=headers).status_code
            == 413
        )

        def draws(body):
            return requests.post(
                f"{judge.url}/v1/draws", body, headers={"Authorization": "Bearer x"}
            ).status_code

        many = {"client": "0" * 32, "commitments": ["0" * 64] * (limits.DRAWS_PER_REQUEST + 1)}
        assert (draws(bytes(limits.MESSAGE_BYTES + 1)), draws(b"[" * 100_000), draws(json.dumps(many))) == (
            413,
            400,
            400,
        )
        owner.judge.file(b"", model)
        with pytest.raises(Throttled, match="2 cases an hour"):
            owner.judge.file(b"", model)
        assert claimant.ask_witness(bytes(16), [bytes(32)])
        assert int(Path(f"/proc/{pid}/task/{pid}/children").read_text()) == worker
