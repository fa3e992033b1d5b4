import json
import subprocess

import pytest

from experiments.services import DAWN
from tests.support import outcome_but_for_chance


@pytest.mark.timeout(1200)
def test_the_demo_decides_every_case_and_leaves_nothing_running(tmp_path):
    ended = subprocess.run([*DAWN, "demo", "--out", tmp_path], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    summary = json.loads((tmp_path / "summary.json").read_text())
    key = tmp_path / summary["judge_key"]
    outcomes = {
        case["name"]: outcome_but_for_chance(tmp_path / case["verdict"], key) for case in summary["cases"]
    }
    assert outcomes == {
        "thief": "demonstrated",
        "innocent": "not-demonstrated",
        "thief-contest": "upheld",
        "pirate-contest": "overturned",
        "disguised-contest": "overturned",
        "forged-witnessed": "inconclusive",
        "careful-thief-marks": "not-demonstrated",
        "careful-thief": "demonstrated",
        "tint-innocent": "not-demonstrated",
    }, ended.stdout
    assert summary["cases"][0]["queries"] <= 45
    assert subprocess.run(["pgrep", "-f", tmp_path]).returncode == 1
