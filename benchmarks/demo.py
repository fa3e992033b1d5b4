"""The demo's time, and the peak memory of all its processes together."""

import json
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from benchmarks import report
from benchmarks.kills import descendants
from experiments import data
from experiments.services import DAWN
from ledger import anvil


def _proportional_kib(pid: int) -> int:
    """A page that n processes share counts 1/n for each."""
    with suppress(OSError, IndexError):
        return int(re.findall(r"^Pss:\s*(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)[0])
    return 0


def main() -> None:
    data.mnist(), anvil.binary()  # downloads are set-up
    with tempfile.TemporaryDirectory() as out:
        started, peak = time.monotonic(), 0
        with subprocess.Popen([*DAWN, "demo", "--out", out]) as demo:
            while demo.poll() is None:
                peak = max(peak, sum(map(_proportional_kib, [demo.pid, *descendants(demo.pid)])))
                time.sleep(0.5)
        cases = json.loads(Path(out, "summary.json").read_bytes())["cases"]
    report.save(
        "demo", {"seconds": round(time.monotonic() - started), "peak_mib": peak // 1024, "cases": cases}
    )


if __name__ == "__main__":
    main()
