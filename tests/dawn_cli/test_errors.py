"""Bad input gets one line that names the cause."""

import json

import pytest

from experiments.digits import digit_model
from tests import peer_servers
from tests.support import Party, run

SUSPECT = 'url = "https://suspect.example"\nmodel = "copy"\n'


@pytest.fixture(scope="module")
def owner(court, tmp_path_factory):
    party = Party(tmp_path_factory.mktemp("owner"), court.file)
    party.register(digit_model(0))
    for name, content in {
        "cut.onnx": digit_model(0)[:500],
        "other.onnx": digit_model(1),
        "nine.txt": "\n".join("abcdefghi"),
        "suspect.toml": SUSPECT,
        "typo.toml": SUSPECT + "fromat = 'mlflow'",
        "map.toml": SUSPECT + "labels = {0 = 3}",
        "bare.toml": "url = https://suspect.example",
        "utf16.toml": SUSPECT.encode("utf-16"),
    }.items():
        party.write(name, content)
    return party


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("model register cut.onnx", "not an ONNX file, or is damaged"),
        ("model register absent.onnx", "No such file"),
        ("model register other.onnx --labels nine.txt", "9 labels"),
        ("model register other.onnx --mapping median", "--sample"),
        ("serve cut.onnx --port 0", "not an ONNX file"),
        (f"contest {'0' * 32}", "name the model"),
        (f"contest {'0' * 32} model.onnx", "no demonstrated claim"),
        ("case 12", "32 hexadecimal digits"),
        ("claim --suspect suspect.toml", "no trigger"),
        ("claim --suspect typo.toml", "fromat"),
        ("claim --suspect map.toml", "labels"),
        ("claim --suspect bare.toml", "not valid TOML"),
        ("claim --suspect utf16.toml", "save it as UTF-8"),
        ("gateway up --rate 5", "at most 1"),
        ("gateway up --model absent --port 0", "choose a registered model"),
        ("client revoke nobody", "no client named nobody"),
        ("client add x --database mysql://db", "postgresql://"),
        ("verdict verify suspect.toml --judge-key nine.txt", "nine.txt"),
        ("plan --classes 1 --queries 10", "classes"),
        ("plan --classes ten", "--classes"),
    ],
)
def test_the_cause_is_named(owner, monkeypatch, command, cause):
    monkeypatch.chdir(owner.folder)
    assert cause in owner.fails(*command.split())


def test_a_dead_node_is_named_and_nothing_is_half_registered(party):
    owner = party()
    chain = json.loads(owner.home.chain.read_text())
    owner.home.chain.write_text(
        json.dumps(chain | {"rpc": f"http://127.0.0.1:{peer_servers.free_port()}/api-key"})
    )
    message = owner.fails("model", "register", owner.write("model.onnx", digit_model(0)))
    assert "no Ethereum node answers" in message and "api-key" not in message
    assert not owner.home.models.exists()


def test_a_key_file_that_others_can_read_is_refused(party):
    owner = party()
    owner.home.account.chmod(0o644)
    assert "chmod 600" in owner.fails("account")


def test_an_error_is_json_too(tmp_path):
    status, out, _ = run("watermark", "status", "--home", tmp_path, "--json")
    assert status == 1 and "dawn model register" in json.loads(out)["error"]
