"""Find the programs that the tests need, or fetch them without root: `python -m tests.tools`."""

import asyncio
import ctypes.util
import shutil
import subprocess
import sys
from pathlib import Path

from tests import peer_servers

_BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def chromium():
    """The machine's own, or None for Playwright's."""
    return next(filter(None, map(shutil.which, _BROWSERS)), None)


def fetch(packages, folder):
    import rattler

    async def install():
        wanted = await rattler.solve(
            ["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect()
        )
        await rattler.install(wanted, folder, show_progress=False)

    asyncio.run(install())


def missing():
    if not ctypes.util.find_library("seccomp"):
        yield "libseccomp: install your system's package of it"
    if peer_servers.postgres_tools() is None:
        try:
            fetch(["postgresql 16.*"], peer_servers.FETCHED_POSTGRES)
        except Exception as error:  # its exceptions have no common base
            yield f"PostgreSQL from conda-forge ({type(error).__name__}): put its initdb on PATH"
    if not (
        peer_servers.FETCHED_LLAMA / "bin/python"
    ).exists():  # PyPI has only its source, which is slow to build
        python = f"python {sys.version_info.major}.{sys.version_info.minor}.*"
        try:
            fetch([python, "llama-cpp-python", "llama.cpp * cpu*"], peer_servers.FETCHED_LLAMA)
        except Exception as error:
            yield f"llama-cpp-python from conda-forge ({type(error).__name__})"
    if chromium() is None:
        command = [Path(sys.executable).with_name("playwright"), "install", "--only-shell", "chromium"]
        if subprocess.run(command, capture_output=True).returncode:
            yield "Chromium from Playwright: put chromium on PATH"


if __name__ == "__main__":
    sys.exit("\n".join(f"The tests cannot get {each}." for each in missing()) or 0)
