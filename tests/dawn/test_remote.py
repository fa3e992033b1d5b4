import ipaddress
import itertools
import json
import socket
import time

import numpy as np
import pytest

from dawn import limits
from dawn.errors import InvalidInput, Unavailable
from dawn.inference import http
from dawn.inference.formats import oip
from dawn.inference.formats.openai_chat import Question, Turn
from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.inputs.spec import InputSpec
from dawn.outputs.kind import OutputSpec
from judge.dialler import Dialler
from tests.support import scripted

ROWS = np.zeros((2, 3), np.float32)
GOOD = (200, {}, {"predictions": [[0.1, 0.9], [0.8, 0.2]]})
LOOPBACK = http.public_only((ipaddress.ip_network("127.0.0.1"),))
NOT_PUBLIC = """127.0.0.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.169.254 100.64.0.1 0.0.0.0
    224.0.0.1 ::1 fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ff02::1"""


def suspect(url, **fields):
    return Suspect(url=url, format="mlflow", requests_per_second=1000, **fields)


@pytest.fixture
def dialled(monkeypatch):
    """Names resolve to what a test says, and no connection is opened."""
    dialled, answers = [], []

    def refuse(address, *_):
        dialled.append(address[0])
        raise ConnectionRefusedError

    monkeypatch.setattr(
        socket, "getaddrinfo", lambda *_, **__: [(0, 0, 0, "", (a, 80)) for a in answers.pop(0)]
    )
    monkeypatch.setattr(socket, "create_connection", refuse)
    return dialled, answers


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_a_name_that_resolves_to_a_non_public_address_is_never_dialled(dialled, address):
    dialled[1].append([address])
    with pytest.raises(InvalidInput, match="not a public address"):
        http.request("GET", "http://suspect.example", policy=http.public_only())
    assert dialled[0] == []


def test_only_the_checked_address_is_dialled_whatever_dns_says_next(dialled):
    dialled[1].extend([["10.0.0.1", "93.184.216.34"], ["10.0.0.1"]])
    with pytest.raises(Unavailable):
        http.request("GET", "http://suspect.example", policy=http.public_only())
    assert dialled[0] == ["93.184.216.34"]


def test_a_redirect_is_not_followed():
    seen, moved = [], (307, {"Location": "/elsewhere"}, b"")
    server = scripted(lambda request, _: seen.append(request.path) or moved)
    with server as url, pytest.raises(InvalidInput, match="redirects"):
        Remote(suspect(url))(ROWS)
    assert seen == ["/invocations"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ({"predictions": [[0.1, 0.9]]}, "2 rows were sent, but 1 came back"),
        ({"predictions": [[0.1, 0.9], [1]]}, "rectangular"),
        (b'{"predictions": [[NaN, 1], [0, 1]]}', "finite"),
        (b"<html>", "not JSON"),
        (b"[" * 100_000, "not JSON"),
    ],
    ids=["fewer-rows", "ragged", "nan", "html", "nested"],
)
def test_a_bad_reply_is_an_error_and_never_a_short_comparison(reply, cause):
    with scripted(lambda *_: (200, {}, reply)) as url, pytest.raises(InvalidInput, match=cause):
        Remote(suspect(url))(ROWS)


@pytest.mark.parametrize(
    ("described", "reply"),
    [
        ({"format": "mlflow"}, {"predictions": [[0.1, 0.9]]}),
        ({"format": "tf-serving", "model": "m"}, {"predictions": [[0.1, 0.9]]}),
        (
            {"format": "oip", "model": "m", "input": "x"},
            {"outputs": [{"name": "y", "datatype": "FP32", "shape": [1, 2], "data": [0.1, 0.9]}]},
        ),
        ({"format": "json", "request": '{"row": "$values"}', "answer": "/scores"}, {"scores": [0.1, 0.9]}),
    ],
    ids=["mlflow", "tf-serving", "oip", "template"],
)
def test_a_reply_that_reports_a_failure_beside_its_answer_is_no_answer(described, reply):
    def ask(name, value):
        fields[:] = [(name, value)]
        return remote(ROWS[:1])

    harmless = {
        "error": [None, False, "", 0, 0.02, 1.0],
        "errors": [[]],
        "standard_error": [2],
        "success": [True, 1, 0.0, 0.25],
        "status": ["ok", 200, {"queue": 500}],
        "code": [0, "401"],
        "reasons": [["low income"]],
    }
    failed = {
        "error": ["busy", {"code": 503}, True, 503, 503.0, float("inf"), float("nan"), ["busy"]],
        "Errors": [[{"message": "busy"}]],
        "errorMessage": ["busy"],
        "err_code": [1],
        "isError": [True],
        "exception": ["TimeoutError"],
        "success": [False, 0],
        "ok": [False, "false"],
        "has-error": [True],
        "status": ["error", "FAILED", "fail", "503", 500, {"code": 429}],
        "statusCode": [503],
    }
    fields, sent = [], InputSpec(name="x", datatype="float32", shape=(3,))
    with scripted(lambda *_: (200, {}, reply | dict(fields))) as url:
        remote = Remote(Suspect(url=url, **described), sent=sent)
        for name, values in harmless.items():
            assert all(ask(name, value).top.tolist() == [1] for value in values)
        for name, values in failed.items():
            for value in values:
                with pytest.raises(InvalidInput, match="reports an error"):
                    ask(name, value)


@pytest.mark.parametrize(("name", "value"), [("error", True), ("success", False), ("status", 503)])
def test_a_binary_tensor_may_report_a_failure(name, value):
    tensors = [("y", np.float32([[0.5, 0.5]]), True), (name, np.array([value]), True)]
    with pytest.raises(InvalidInput, match="reports an error"):
        oip.read_outputs(oip._write({}, "outputs", tensors))


@pytest.mark.parametrize(
    ("format", "reply"),
    [
        ("tf-serving", {"predictions": [{"probabilities": [0.5, 0.5], "error": "timeout"}]}),
        ("torchserve", {"error": 503}),
        ("oip", {"outputs": [{"name": "error", "datatype": "BOOL", "shape": [1], "data": [True]}]}),
        ("oip", {"outputs": [{"name": "error", "datatype": "BYTES", "shape": [1], "data": ["busy"]}]}),
        ("openai-chat", {"choices": [{"message": {"content": "busy"}, "error": {"code": 502}}]}),
    ],
)
def test_an_error_counts_at_any_depth(format, reply):
    question = Question(messages=[Turn(role="user", content="?")], max_tokens=1, temperature=1)
    rows = question.as_row()[None] if format == "openai-chat" else np.zeros((1, 8, 8, 3), np.uint8)
    with scripted(lambda *_: (200, {}, reply)) as url, pytest.raises(InvalidInput, match="reports an error"):
        Remote(Suspect(url=url, model="m", format=format))(rows)


@pytest.mark.parametrize("format", ["tei", "huggingface"])
def test_an_error_beside_the_score_of_a_text_is_a_failure(format):
    sent = InputSpec(name="text", datatype="uint8", shape=(4096,), text="string")
    reply = b'[[{"label": "0", "score": 0.5, "error": "busy"}]]'
    with scripted(lambda *_: (200, {}, reply)) as url, pytest.raises(InvalidInput, match="reports an error"):
        remote = Remote(Suspect(url=url, format=format), sent=sent)
        remote(remote.input_kind.rows(["hello"]))


def test_a_request_for_one_output_asks_for_the_error_too():
    def answer(request, body):
        outputs = [
            {"name": "y", "datatype": "FP32", "shape": [1, 2], "data": [0.5, 0.5]},
            {"name": "error", "datatype": "BYTES", "shape": [1], "data": ["busy"]},
        ]
        wanted = [output["name"] for output in json.loads(body or "{}").get("outputs", outputs)]
        return 200, {}, {"outputs": [output for output in outputs if output["name"] in wanted]}

    with scripted(answer) as url, pytest.raises(InvalidInput, match="reports an error"):
        Remote(Suspect(url=url, model="m", format="oip", input="x", output="y"))(ROWS[:1], every_score=True)


def test_neither_a_template_nor_a_named_output_hides_a_tensor_of_errors():
    def answer(request, body):
        outputs = [
            {"name": "y", "datatype": "FP32", "shape": [1, 2], "data": [0.5, 0.5]},
            {"name": "error", "datatype": "BYTES", "shape": [1], "data": [next(errors)]},
        ]
        wanted = [output["name"] for output in json.loads(body).get("outputs", outputs)]
        return 200, {}, {"outputs": [output for output in outputs if output["name"] in wanted]}

    errors = itertools.chain([""], itertools.repeat("busy"))
    with scripted(answer) as url:
        named = Remote(
            Suspect(url=url, model="m", format="oip", input="x", output="y"), expected=OutputSpec(width=3)
        )
        assert not named.endpoint.wire.may_show_more(named, named(ROWS[:1]))
        template = Suspect(url=url, format="json", request='{"row": "$values"}', answer="/outputs/0/data")
        with pytest.raises(InvalidInput, match="reports an error"):
            Remote(template, sent=InputSpec(name="x", datatype="float32", shape=(3,)))(ROWS[:1])


@pytest.mark.parametrize("output", [None, "predict_proba"])
def test_a_request_for_every_score_asks_for_an_error_that_came_unasked(output):
    def answer(request, body):
        if not body:
            return 404, {}, {}
        data = {"predict": [1], "predict_proba": [0.4, 0.6], "error": [is_failing]}
        wanted = [own["name"] for own in json.loads(body).get("outputs", [])] or ["predict", "error"]
        tensors = [(name, np.array([data[name]]), False) for name in wanted]
        return 200, {}, oip._write({}, "outputs", tensors).body

    is_failing = False
    with scripted(answer) as url:
        dialler = Dialler(Suspect(url=url, model="m", format="oip", input="x", output=output), LOOPBACK)
        assert dialler.ask(ROWS[:1]).scored
        is_failing = True
        with pytest.raises(Unavailable, match="reports an error"):
            dialler.ask(ROWS[:1])


def test_a_class_may_be_called_error():
    with scripted(lambda *_: (200, {}, {"error": 0.75, "warning": 0.25})) as url:
        answer = Remote(Suspect(url=url, model="m", format="torchserve"))(np.zeros((1, 8, 8, 3), np.uint8))
    assert answer.names[answer.top[0]] == "error"


def test_an_error_that_echoes_the_input_is_not_repeated():
    with scripted(lambda _, body: (400, {}, body)) as url, pytest.raises(InvalidInput) as error:
        Remote(suspect(url))(ROWS + 0.625)
    assert "0.625" not in str(error.value)


def test_a_reply_is_bounded_in_size_and_time():
    def drip(request, _):
        while True:
            request.wfile.write(b"H")
            time.sleep(0.02)

    with scripted(drip) as url, pytest.raises(Unavailable, match="no whole HTTP reply"):
        Remote(suspect(url), seconds=0.3)(ROWS)
    with (
        scripted(lambda *_: (200, {}, bytes(limits.REPLY_BYTES + 1))) as url,
        pytest.raises(Unavailable, match="MiB"),
    ):
        Remote(suspect(url))(ROWS)


def test_the_dialler_sends_the_secret_retries_and_waits_as_told(monkeypatch):
    replies, keys, waits = [(503, {}, b""), (429, {"Retry-After": "7"}, b""), GOOD], [], []
    with scripted(lambda request, _: keys.append(request.headers["X-API-Key"]) or replies.pop(0)) as url:
        monkeypatch.setattr(time, "sleep", waits.append)
        answers = Dialler(suspect(url, auth="secret", auth_header="X-API-Key"), LOOPBACK).ask(ROWS)
    assert answers.top.tolist() == [1, 0] and keys == ["secret"] * 3
    assert round(waits[-1]) == 7


def test_the_dialler_stops_when_told_to_wait_too_long():
    seen = []
    with scripted(lambda *_: seen.append(1) or (429, {"Retry-After": "86400"}, b"")) as url:
        dialler = Dialler(suspect(url), LOOPBACK)
        for _ in range(2):
            with pytest.raises(Unavailable, match="wait"):
                dialler.ask(ROWS)
    assert len(seen) == 1


@pytest.mark.parametrize(
    "fields",
    [
        {"label_map": {"1": 2}},
        {"mean": [0.3]},
        {"size": 33},
        {"scale": "0.37"},
        {"url": "http://a/?bias=3"},
        {"url": "file:///x"},
        {"auth": "a\r\nb: c"},
    ],
)
def test_a_description_has_no_room_to_encode_the_draws(fields):
    with pytest.raises(InvalidInput):
        Suspect.parse({"url": "http://a", "model": "m"} | fields, "the suspect")
