"""Process trees and their memory, from /proc."""

import re
from contextlib import suppress
from pathlib import Path


def children(pid: int) -> list[int]:
    with suppress(OSError):
        tasks = Path(f"/proc/{pid}/task").iterdir()
        return [int(number) for task in tasks for number in (task / "children").read_text().split()]
    return []


def descendants(pid: int) -> list[int]:
    return [member for child in children(pid) for member in (child, *descendants(child))]


def peak_mib(pid: int) -> int:
    """The most that one process has ever held."""
    return _kib(pid, "status", "VmHWM") // 1024


def tree_mib(pid: int) -> int:
    """What a process and its descendants hold now. A page that n processes share counts 1/n for each."""
    return sum(_kib(member, "smaps_rollup", "Pss") for member in (pid, *descendants(pid))) // 1024


def _kib(pid: int, file: str, field: str) -> int:
    with suppress(OSError, IndexError):  # it has ended
        return int(re.findall(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)[0])
    return 0
