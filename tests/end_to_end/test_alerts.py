"""The alert rules."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from victim_api import copying
from victim_api.serving.metrics import Metrics

ROOT = Path(__file__).parents[2]
PROMTOOL = shutil.which("promtool") or shutil.which(Path(sys.executable).with_name("promtool"))


@pytest.mark.skipif(not PROMTOOL, reason="it comes with Prometheus")
def test_promtool_accepts_the_alerts_and_they_use_real_metrics():
    for arguments in (("check", "rules", "alerts.yml"), ("test", "rules", "alerts.test.yml")):
        subprocess.run([PROMTOOL, *arguments], cwd=ROOT / "deploy", check=True)
    rules, metrics = (ROOT / "deploy/alerts.yml").read_text(), Metrics()
    assert b"dawn_witness_up" not in metrics.render(None)  # as in a gateway that only tints
    metrics.witness_up.set(1)
    metrics.errors.labels(503).inc()
    shown = metrics.render({"client": copying.Signal(unsure=0, near=0)}).decode()
    assert set(re.findall(r"dawn_\w+", rules)) <= set(re.findall(r"^dawn_\w+", shown, re.M))
    assert f"(dawn_copying_signal) >= {copying.WARNING}" in rules
