"""The commit and the machine behind a measurement."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any


def describe() -> dict[str, Any]:
    source, facts, commit = Path(__file__).parents[1], Path("/proc/cpuinfo"), None
    if (source / ".git").exists() and shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty"]
        commit = subprocess.run(command, capture_output=True, text=True, cwd=source).stdout.strip()
    named = re.search(r"model name\s*: (.*)", facts.read_text() if facts.exists() else "")
    processor = named[1] if named else platform.machine()
    return {
        "commit": commit,
        "machine": {"cores": os.cpu_count(), "processor": processor, "python": platform.python_version()},
    }
