"""Run every benchmark, one after another. That takes about three hours on two cores.

`benchmarks.kinds` and `benchmarks.copying` need a folder of data sets, and are run by themselves.
"""

import subprocess
import sys

TIMED = ("demo", "throughput", "latency", "probes", "scaling", "tint", "chat", "knockoff", "lineage")
COUNTED = ("mappings", "sweep", "dilution", "plausible", "second_copy", "kills", "strangers", "soak", "leak")

for name in (*TIMED, *COUNTED):
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
