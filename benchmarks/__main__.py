"""Run every benchmark, one after another. That takes about two hours on two cores."""

import subprocess
import sys

for name in ("demo", "throughput", "latency", "mappings", "sweep", "dilution", "kills", "knockoff"):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
