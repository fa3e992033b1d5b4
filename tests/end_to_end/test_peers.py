"""The gateway in front of a real MLServer and MLflow, and a thief behind one."""

import numpy as np
import pytest
import requests

from dawn.inference.model import Model
from dawn.inference.suspect import Suspect
from experiments.digits import digit_model, fresh_digits
from tests import peer_servers
from tests.support import copy_of, scores


@pytest.mark.parametrize(
    ("server", "format"), [(peer_servers.mlserver, "oip"), (peer_servers.mlflow, "mlflow")]
)
def test_the_gateway_proxies_and_the_judge_convicts(party, server, format):
    owner, rows = party(), fresh_digits(600, 0)
    owner.register(digit_model(0))
    with server(owner.folder / "model.onnx") as url:
        upstream = owner.describe(Suspect(url=url, model="model", format=format))
        with owner.start("gateway", "up", "--upstream", upstream, "--rate", 0.15) as gateway:
            api = owner.api(gateway.url, "thief", format=format)
            answers, true = scores(api, rows), Model(digit_model(0))(rows)
            assert np.allclose(np.sort(answers), np.sort(true), atol=1e-4)

            # A client of the old server changes the URL, adds its key, and parses the same reply.
            tensor = {"name": "input", "datatype": "FP32", "shape": [1, 64], "data": rows[0].tolist()}
            path = "/v2/models/model/infer" if format == "oip" else "/invocations"
            body = {"inputs": [tensor] if format == "oip" else rows[:1].tolist()}
            before, after = (
                requests.post(each + path, json=body, headers={"Authorization": api.auth}).json()
                for each in (url, gateway.url)
            )
            if format == "oip":
                fields = ("name", "shape", "datatype")
                assert [before["outputs"][0][n] for n in fields] == [after["outputs"][0][n] for n in fields]
            else:
                assert before["predictions"].keys() == after["predictions"].keys()

        owner.register(digit_model(1), name="other")
        assert "registered model's answers" in owner.fails(
            "gateway", "up", "--model", "other", "--upstream", upstream, "--port", 0
        )
    with server(owner.write("stolen.onnx", copy_of(rows, answers))) as url:
        found = owner.claim(Suspect(url=url, model="stolen", format=format), "--model", "model")
    assert (found["outcome"], found["clients"]) == ("demonstrated", ["thief"]), found["reason"]
