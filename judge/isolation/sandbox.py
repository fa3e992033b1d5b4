"""Confine this process for good: Landlock, a seccomp allowlist, and caps on memory and time.

Afterwards it can compute, use the descriptors that it already has, and read Python's libraries, which
import lazily. It cannot read or write any other file, make a socket, start a process or a thread, or
signal another process.
"""

import ctypes
import errno
import os
import resource
import struct
import sys
import sysconfig

from dawn.errors import Unavailable
from dawn.service.processes import libc

ISOLATION = "landlock+seccomp"
NO_ISOLATION = "none (unsafe)"

_CALLS = """
    stat lstat newfstatat getdents64 getcwd
    read readv pread64 write writev close lseek fstat poll ppoll select pselect6
    mmap munmap mremap mprotect madvise brk mbind membarrier futex sched_yield sched_getaffinity getcpu
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall exit exit_group
    getrandom getpid gettid clock_gettime clock_getres gettimeofday nanosleep clock_nanosleep
"""
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446  # the same on every architecture
_PATH_BENEATH, _READ_FILES_AND_FOLDERS = 1, 0b1100
_PR_SET_DUMPABLE, _PR_SET_NO_NEW_PRIVS = 4, 38


def readable() -> set[str]:
    return {sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")}


def cap(memory: int, seconds: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))


def confine() -> None:
    if sys.platform != "linux":
        raise Unavailable("the sandbox needs Linux")
    try:
        import pyseccomp
    except RuntimeError:
        raise Unavailable("the sandbox needs libseccomp: install the package libseccomp2") from None
    if len(os.listdir("/proc/self/task")) > 1:
        raise Unavailable("a library has started a thread, which Landlock would not confine")
    libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    landlock()
    calls = pyseccomp.SyscallFilter(pyseccomp.ERRNO(errno.EPERM))
    calls.set_attr(pyseccomp.Attr.CTL_TSYNC, 1)
    for name in _CALLS.split():
        calls.add_rule(pyseccomp.ALLOW, name)
    changing = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC  # older kernels' Landlock lets truncation through
    calls.add_rule(pyseccomp.ALLOW, "openat", pyseccomp.Arg(2, pyseccomp.MASKED_EQ, changing, os.O_RDONLY))
    try:
        calls.load()
    except OSError as error:
        raise Unavailable(f"the kernel refuses a seccomp filter: {error.strerror}") from None


def landlock() -> None:
    """Handle every right that this kernel knows, and grant only the reading of libraries."""
    version = libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    if version < 1:
        raise Unavailable("the sandbox needs Landlock: Linux 5.13 or later, with it enabled")
    file_rights = 13 + (version >= 2) + (version >= 3) + (version >= 5)
    handled = struct.pack("QQQ", (1 << file_rights) - 1, 3 if version >= 4 else 0, 3 if version >= 6 else 0)
    ruleset = libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    for path in filter(os.path.isdir, readable()):
        folder = os.open(path, os.O_PATH)
        libc.syscall(
            _ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", _READ_FILES_AND_FOLDERS, folder), 0
        )
        os.close(folder)
    if ruleset < 0 or libc.syscall(_RESTRICT_SELF, ruleset, 0):
        raise Unavailable(f"the kernel refuses Landlock: {os.strerror(ctypes.get_errno())}")
    os.close(ruleset)
