"""Bodies that come slowly, or too large, or from a stranger."""

import asyncio

import pytest
from flask import Flask, request

from dawn import limits
from dawn.errors import Unauthorized
from dawn.service import server
from dawn.service.bridge import Bridge

MOST = 3 * limits.MIB
app = Flask(__name__)
app.register_error_handler(Exception, server.error_response)


@app.post("/")
def count():
    if request.headers.get("X-User") != "known":
        raise Unauthorized("no")
    return str(len(server.read_body(request, MOST)))


def post(parts, headers=((b"x-user", b"known"),), pause=0.0):
    """The status, the answer, and how many parts the server took."""
    sent, taken = [], []

    async def receive():
        await asyncio.sleep(pause)
        taken.append(parts[len(taken)])
        return {"type": "http.request", "body": taken[-1], "more_body": len(taken) < len(parts)}

    async def send(message):
        sent.append(message)

    scope = {"method": "POST", "path": "/", "query_string": b"", "http_version": "1.1", "scheme": "http"}
    asyncio.run(Bridge(app, 1)(scope | {"server": ("here", 80), "headers": headers}, receive, send))
    return sent[0]["status"], sent[1]["body"], len(taken)


def test_a_large_body_arrives_whole_up_to_the_routes_limit():
    assert post([bytes(limits.MIB)] * 3)[:2] == (200, b"%d" % MOST)
    assert post([bytes(MOST + 1)])[0] == 413
    status, _, taken = post([bytes(limits.MIB)] * 50)
    assert (status, taken) == (413, 4)


def test_a_strangers_large_body_is_never_fetched():
    status, _, taken = post([bytes(MOST)], [(b"content-length", b"%d" % MOST)])
    assert (status, taken) == (401, 0)


def test_an_underscore_cannot_pass_for_a_trusted_header():
    assert post([b""], [(b"x_user", b"known")])[0] == 401


@pytest.mark.parametrize(("pause", "count"), [(60, 1), (0.02, 1000)], ids=["stalled", "dripping"])
def test_a_slow_body_is_cut_off(monkeypatch, pause, count):
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.1)
    status, _, taken = post([b"x"] * count, pause=pause)
    assert status == 408 and taken < count


def test_uploads_together_take_no_more_of_the_disk_than_their_bound(monkeypatch):
    monkeypatch.setattr(limits, "SPOOLED_BYTES", MOST - 1)
    assert post([bytes(limits.MIB)] * 3)[0] == 503
