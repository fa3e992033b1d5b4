"""The Python API, as the guide shows it."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dawn_judge
from dawn_judge import InvalidInput, Owner, TintChoices
from experiments.digits import digit_model, fresh_digits
from tests.safety.cases import COLUMNS, applicants, credit_model, picture_command
from tests.support import Party, run

GUIDE = (Path(__file__).parents[2] / "docs/guide.md").read_text()
NO_CHILDREN = """
import sys
sys.addaudithook(lambda event, _: event in ("subprocess.Popen", "os.fork") and FORBIDDEN and sys.exit(event))
FORBIDDEN = False
import dawn_judge.owner, ledger.board  # the libraries that these import ask the system about itself
FORBIDDEN = True
"""
A_RESELLER = """
import threading
from werkzeug.serving import make_server
from dawn.inference.model import Model
from victim_api.intake import models
from victim_api.serving import backends, plain
own = models.read(Path("served.onnx"), models.Options())
served = backends.served_model(own.model, own.file, "copy", 1, own.labels, "scores")
server = make_server("127.0.0.1", 0, plain.app_of(own, served), threaded=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
"""


def test_the_guides_flow_runs_in_one_process_beside_a_users_own_packages(court, tmp_path):
    for package in ("experiments", "attacks"):
        (tmp_path / package).mkdir()
        (tmp_path / package / "__init__.py").write_text(
            "raise SystemExit('a package of the lab was imported')"
        )
    (tmp_path / "model.onnx").write_bytes(digit_model(0))
    (tmp_path / "judge.json").write_bytes(court.file.read_bytes())
    pd.DataFrame(fresh_digits(2500, 1)).assign(label=np.arange(2500) % 10).to_csv(
        tmp_path / "rows.csv", index=False
    )
    before, after = re.findall(r"```python\n(.*?)```", GUIDE.partition("## From Python")[2], re.S)[:2]
    after = after.replace(
        '"https://api.example.com"', 'f"http://127.0.0.1:{server.port}", "requests_per_second": 1000'
    )
    program = f"from pathlib import Path\n{NO_CHILDREN}{before}{A_RESELLER}{after}"
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert done.stdout.splitlines()[-1] == "demonstrated"


def test_a_frame_an_array_and_a_file_are_the_same_sample(tmp_path):
    (model := tmp_path / "model.onnx").write_bytes(credit_model())
    rows, truth = applicants(2000, 0)
    frame = pd.DataFrame(rows, columns=COLUMNS, index=np.arange(2000) + 7).assign(defaulted=truth)
    frame.to_csv(tmp_path / "rows.csv")
    owner, options = (
        Owner(tmp_path / "home"),
        {"options": TintChoices(keep_thresholds=["0.2"]), "columns": COLUMNS},
    )
    costs = [
        owner.protect(model, sample, **given, **options).report.facts()["cost"]
        for sample, given in (
            (frame[frame.columns[::-1]], {"truth_column": "defaulted"}),
            (rows, {"truth": pd.Series(truth)}),
            (str(tmp_path / "rows.csv"), {"truth_column": "defaulted"}),
        )
    ]
    assert costs[0] == costs[1] == costs[2] and costs[0]["after"] is not None
    for bad, cause in (
        (frame.drop(columns="age"), "age"),
        (rows[:, 1:], "the inputs"),
        (7, "one row for each"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            owner.protect(model, bad, **options)
    with pytest.raises(InvalidInput, match="no option named colums"):
        owner.protect(model, rows, colums=COLUMNS)


def test_a_pipeline_fails_on_too_high_a_cost_and_on_a_claim_that_is_not_demonstrated(court, tmp_path):
    owner = Party(tmp_path / "owner", court.file)
    command = picture_command(owner)
    assert "cost in shift" in owner.fails(*command, "--max-cost", "shift=0.0001")
    assert "was not measured" in owner.fails(*command, "--max-cost", "auc=1", "--dry")
    assert not owner.home.models.exists()
    assert owner(*command, "--max-cost", "shift=0.5", "--max-cost", "labels=0")["version"] == 1
    with owner.start("serve", command[1]) as untinted:
        suspect = owner.write(
            "suspect.toml", f'url = "{untinted.url}"\nmodel = "model"\nrequests_per_second = 1000'
        )
        status, out, _ = run(
            "claim", "--suspect", suspect, "--require-demonstrated", "--home", owner.home.path
        )
    assert status == 3 and "not-demonstrated" in out


def public_functions():
    for name in dir(dawn_judge):
        found = getattr(dawn_judge, name)
        if found is Owner:
            yield from (method for name, method in vars(Owner).items() if name[0] != "_")
        elif inspect.isfunction(found):
            yield found


@pytest.mark.parametrize("function", list(public_functions()), ids=lambda function: function.__name__)
def test_a_public_function_documents_its_arguments_and_its_result(function):
    text = inspect.getdoc(function)
    documented = re.findall(r"^    \**(\w+): ", text.partition("Args:")[2].partition("Returns:")[0], re.M)
    assert documented == [name for name in inspect.signature(function).parameters if name != "self"]
    assert "Returns:" in text
