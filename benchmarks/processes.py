"""Process trees and their memory, from /proc."""

import re
from collections import Counter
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


def regions_kib(pid: int) -> dict[str, int]:
    """What a process holds in each of its mappings: by the file's name, or else by address and size."""
    found = Counter[str]()
    pattern = r"^(\w+)-\w+ (?:\S+ +){4}(.*)\nSize: +(\d+)(?:.*\n)+?Rss: +(\d+)"
    for start, file, size, held in re.findall(pattern, Path(f"/proc/{pid}/smaps").read_text(), re.M):
        found[Path(file).name or f"{int(size) // 1024} MiB at {start}"] += int(held)
    return found


def _kib(pid: int, file: str, field: str) -> int:
    with suppress(OSError, IndexError):  # it has ended
        return int(re.findall(rf"^{field}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M)[0])
    return 0
