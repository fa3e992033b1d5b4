"""A wire format, a kind of input, a kind of output and a scheme, each added by its registration alone."""

import os
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from werkzeug.test import Client

from attacks.simulation import SUSPECT
from dawn import charges, inputs, protocol
from dawn.errors import InvalidInput
from dawn.inference.formats import FORMATS
from dawn.inference.formats.wire import Payload, Query, Route, WireFormat
from dawn.inference.model import Model
from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.inputs.table import Table
from dawn.schemes import registry
from dawn.schemes.tint.embedding import views
from dawn_judge import Owner
from experiments.digits import digit_model, fresh_digits
from tests.dawn import toys
from tests.judge.cases import theft
from tests.support import Party, scripted
from victim_api.gateway import protect
from victim_api.serving import backends, routes


def csv(rows):
    return Payload("\n".join(",".join(map(repr, row)) for row in rows.tolist()).encode())


def table(payload):
    return np.array([line.split(b",") for line in payload.body.splitlines()], float)


class Csv(WireFormat):
    routes = (Route("POST", "/csv", lambda sent, served: Query(served.input.request_rows(table(sent)), csv)),)

    def ask(self, caller, rows, every_score):
        return caller.output_kind.read(table(caller.send("/csv", csv(rows))), len(rows))


def test_a_new_wire_format_is_served_dialled_and_charged(monkeypatch):
    before, model, rows = charges.for_description(SUSPECT), Model(digit_model(0)), fresh_digits(3, 0)
    monkeypatch.setitem(FORMATS, "csv", Csv())
    served = backends.served_model(model, digit_model(0), "m", 1, list("0123456789"), "scores")
    app = Client(routes.create_app(served, lambda _, asked: model(asked)))
    with scripted(lambda request, body: (200, {}, app.post(request.path, data=body).data)) as url:
        assert np.allclose(Remote(Suspect(url=url, format="csv", model="m"))(rows).scores, model(rows))
    assert charges.for_description(SUSPECT) > before


def test_a_new_kind_of_input_decides_what_the_judge_sends(simulation, monkeypatch):
    class Coarse(Table):
        def perturbed(self, row, random, noise=()):
            return row.round(2)

    monkeypatch.setattr(inputs, "KINDS", [Coarse, *inputs.KINDS])
    stolen = theft(simulation)
    assert simulation.hear(stolen.owner, stolen.claim(), stolen.api)[0].outcome == "demonstrated"
    assert np.array_equal(stolen.api.asked, np.round(stolen.api.asked, 2))


@pytest.fixture
def with_toys(own_judge, tmp_path, monkeypatch):
    """A real judge, whose every process has the toys in its registries, as this one has."""
    (tmp_path / "sitecustomize.py").write_text("from tests.dawn import toys\ntoys.register()\n")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, [tmp_path, Path(__file__).parents[2]])))
    with toys.register(), own_judge.start("judge", "up", "--allow", "127.0.0.1"):
        yield own_judge.home.judge


@contextmanager
def reseller(owner_home, model, thief):
    """An API that passes each request on to the owner's gateway, and proves that it is the thief's."""
    key = Owner(owner_home).add_client("reseller")
    gateway = Client(protect(model, owner_home))

    def answer(request, body):
        if request.path.startswith(protocol.CONTROL_PATH):
            return 200, {}, next(thief.home.proofs.iterdir()).read_bytes()
        reply = gateway.post(
            "/invocations", data=body, headers={"X-API-Key": key}, content_type="application/json"
        )
        return reply.status_code, {}, reply.data

    with scripted(answer) as url:
        yield {"url": url, "format": "mlflow", "requests_per_second": 1000}


def test_a_new_kind_of_output_is_tinted_exported_heard_and_contested(with_toys, tmp_path):
    thief, owner = Party(tmp_path / "thief", with_toys), Owner(home := tmp_path / "owner")
    (file := tmp_path / "prices.onnx").write_bytes(toys.price_model(0))
    thief.register(toys.price_model(1), name="early")
    owner.join(with_toys)
    done = owner.protect(file, fresh_digits(2000, 1), probes=fresh_digits(250, 2))
    plain, served = Model(file.read_bytes()), Model(owner.export(tmp_path / "served.onnx").read_bytes())
    ratios = np.log(served(rows := fresh_digits(400, 3)) / plain(rows))
    assert 0 < np.abs(ratios).mean() == pytest.approx(done.report.measures()["change"], rel=0.2)
    assert owner.rehearse(fresh_digits(2000, 4)).convicts()

    with reseller(home, plain, thief) as suspect:
        decision = owner.claim(suspect)
        assert (decision.outcome, decision.verdict.effect.view in views.VIEWS) == ("demonstrated", True)
        contested = Owner(thief.home.path).contest(decision.verdict.case, thief.folder / "early.onnx")
    assert contested.outcome == "upheld" and "does not give the answers" in contested.verdict.reason


def test_a_new_scheme_is_prepared_served_charged_heard_and_contested(with_toys, tmp_path):
    earlier, owner = Party(tmp_path / "earlier", with_toys), Owner(home := tmp_path / "owner")
    (file := tmp_path / "model.onnx").write_bytes(digit_model(0))
    earlier.register(digit_model(1))
    owner.join(with_toys)
    with pytest.raises(InvalidInput, match="cost in shift is 1000"):
        owner.protect(file, fresh_digits(2000, 1), scheme="shift", options=1000, max_cost={"shift": 10})
    assert owner.protect(file, fresh_digits(2000, 1), scheme="shift", options=1000).version == 1

    with reseller(home, Model(digit_model(0)), earlier) as suspect:
        decision = owner.claim(suspect)
        contested = Owner(earlier.home.path).contest(decision.verdict.case, earlier.folder / "model.onnx")
    assert (decision.outcome, decision.verdict.scheme, contested.outcome) == (
        "demonstrated",
        "shift",
        "overturned",
    )
    assert decision.verdict.bits == pytest.approx(
        -np.log2(9 * 10) - charges.for_description(Suspect(**suspect))
    )
    assert owner.case(decision.verdict.case).outcome == "overturned"


def test_a_judge_refuses_a_scheme_that_it_does_not_know():
    with pytest.raises(InvalidInput, match="does not know the scheme shift"):
        registry.read_claim(b'{"scheme": "shift"}')


def test_no_two_schemes_share_a_number():
    assert len({each.number for each in registry.SCHEMES}) == len(registry.SCHEMES)
