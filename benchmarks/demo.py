"""The demo's time, and the peak memory of all its processes together."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import processes, report
from experiments import data
from experiments.services import DAWN
from ledger import anvil


def main() -> None:
    data.mnist(), anvil.binary()  # downloads are set-up
    with tempfile.TemporaryDirectory() as out:
        started, peak = time.monotonic(), 0
        with subprocess.Popen([*DAWN, "demo", "--out", out]) as demo:
            while demo.poll() is None:
                peak = max(peak, processes.tree_mib(demo.pid))
                time.sleep(0.5)
        cases = json.loads(Path(out, "summary.json").read_bytes())["cases"]
    report.save("demo", {"seconds": round(time.monotonic() - started), "peak_mib": peak, "cases": cases})


if __name__ == "__main__":
    main()
