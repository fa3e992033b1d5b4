"""Save a measurement with the machine and the commit that gave it."""

import json
import os
import platform
import re
import subprocess
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"


def _processor() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return named[1] if named else platform.machine()


def save(name: str, results: dict[str, Any]) -> None:
    commit = subprocess.run(
        ["git", "describe", "--always", "--dirty"], capture_output=True, text=True, cwd=RESULTS.parent
    )
    machine = {"cores": os.cpu_count(), "processor": _processor(), "python": platform.python_version()}
    RESULTS.mkdir(exist_ok=True)
    text = json.dumps({"commit": commit.stdout.strip(), "machine": machine} | results, indent=1)
    (RESULTS / f"{name}.json").write_text(text + "\n")
    print(text)
