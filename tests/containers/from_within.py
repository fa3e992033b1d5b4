"""Run inside the judge's container. It tries what should be impossible there, and prints what came of it."""

import json
import os
import socket
import threading
from pathlib import Path

from judge.isolation import sandbox


def succeeds(attempt):
    try:
        attempt()
    except OSError:
        return False
    return True


def reach():
    """What a model that had taken over its process would try."""
    return {
        "key": succeeds(Path("/state/judge/keys.json").read_bytes),
        "environment": succeeds(Path("/proc/self/environ").read_bytes),
        "chain": succeeds(lambda: socket.create_connection((chain, 8545), 5)),
        "volume": succeeds(lambda: Path("/state/scratch").write_text("")),
    }


def cgroup(*names):
    """Under cgroups of version 2, or of version 1."""
    return next(path.read_text().split() for name in names if (path := Path("/sys/fs/cgroup", name)).exists())


def most_threads():
    threading.stack_size(1 << 16)
    release, started = threading.Event(), []
    try:
        while len(started) < 2000:
            (thread := threading.Thread(target=release.wait)).start()
            started.append(thread)
    except RuntimeError:
        pass
    release.set()
    return len(started)


chain = socket.gethostbyname("chain")
ours, theirs = os.pipe()
if os.fork() == 0:
    sandbox.confine()
    os.write(theirs, json.dumps(reach()).encode())
    os._exit(0)
os.close(theirs)
status = dict(line.split(":\t", 1) for line in Path("/proc/1/status").read_text().splitlines())
quota, *period = cgroup("cpu.max", "cpu/cpu.cfs_quota_us")
facts = {
    "sandboxed": json.loads(os.read(ours, 1000)),
    "unsandboxed": reach(),
    "user": os.getuid(),
    "capabilities": int(status["CapBnd"], 16) | int(status["CapEff"], 16),
    "no_new_privileges": status["NoNewPrivs"] == "1",
    "becomes_root": succeeds(lambda: os.setuid(0)),
    "is_root_read_only": bool(os.statvfs("/opt/dawn").f_flag & os.ST_RDONLY),
    "memory": int(cgroup("memory.max", "memory/memory.limit_in_bytes")[0]),
    "cores": int(quota) / int((period or cgroup("cpu/cpu.cfs_period_us"))[0]),
    "threads": most_threads(),
}
print(json.dumps(facts))
