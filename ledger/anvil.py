"""A local chain: Foundry's anvil, with its state saved whole after every block."""

import gzip
import platform
import shutil
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dawn.errors import InvalidInput, Unavailable
from dawn.service import files, processes, server
from dawn.service.cache import npm_files
from dawn.service.home import Home
from ledger import accounts, board
from ledger.node import Node

_VERSION = "1.7.1"
_SHA512 = {
    "linux-amd64": (
        "+XmShybEaxfCrr0OUUZwYEy2OnYZt5pHH9TzBtLv3+VrK0O/ANuNSVEahqNhKHlgX7GRJ59383ofNhxkRWIYTg=="
    ),
    "linux-arm64": (
        "ykHJmFOGdBR8+9smOKBm9ZZDCCCkLQctiHOAddLvmYx9mPeBDMfq6jP51hKYsO5MG8ClPLSlWe+JpiXPjoXgBQ=="
    ),
    "darwin-arm64": (
        "JNeu3+A3f/npXLn8SR8EahVcqE7BpO9VQZMcPvSIy27/RNc1GsoEBvSLR99aSvt8sGKWAgNg/EzrtjAPq6mxcA=="
    ),
    "darwin-amd64": (
        "OgwzwY+FsGrsPyDv4mmbhOwARO8s37YHrm2qaNzgSH4VlKnXgJCrnoT7bpgOhLyBPtxXjBT8L2E3b79deesXRg=="
    ),
}


def binary() -> str:
    """The anvil on PATH, or else Foundry's pinned npm package, from the cache."""
    if found := shutil.which("anvil"):
        return found
    machine = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    target = f"{platform.system().lower()}-{machine}"
    if target not in _SHA512:
        raise InvalidInput(f"there is no packaged anvil for {target}: install Foundry and put anvil on PATH")
    path = npm_files(f"@foundry-rs/anvil-{target}", _VERSION, _SHA512[target], ["bin/anvil"]) / "anvil"
    path.chmod(0o700)
    return str(path)


class LocalChain:
    def __init__(self, process: subprocess.Popen, rpc: str, state: Path) -> None:
        self.process, self.rpc, self._state = process, rpc, state
        self._node, self._saved = Node(rpc), None

    def save(self) -> None:
        """anvil's own periodic dump rewrites its file in place, so a kill could tear it."""
        with self._node.calls() as eth:
            if (head := eth.get_block("latest")["hash"]) != self._saved:
                dump = self._node.web3.manager.request_blocking("anvil_dumpState", [])  # type: ignore[arg-type]
                files.write(self._state, gzip.decompress(bytes.fromhex(dump[2:])))
                self._saved = head

    def wait_until_ready(self) -> None:
        for _ in range(1200):
            if self.process.poll() is not None:
                raise Unavailable(f"anvil stopped at once; if {self._state} is damaged, restore it")
            with suppress(Unavailable), self._node.calls() as eth:
                eth.get_block("latest")
                return
            time.sleep(0.05)
        raise Unavailable("anvil did not start within a minute")

    def keep_saving(self, stop: threading.Event) -> None:
        while not stop.wait(0.1):
            if self.process.poll() is not None:
                raise Unavailable("anvil has stopped")
            with suppress(Unavailable):
                self.save()


@contextmanager
def running(home: Home, host: str, port: int) -> Iterator[tuple[LocalChain, board.Chain]]:
    """Start anvil from the saved state, deploy the board the first time, and write `chain.json`."""
    known = files.read(home.chain, board.Chain) if home.chain.exists() else None
    if known and not home.chain_state.exists():
        raise InvalidInput(f"{home.chain} names a board that is not kept in this home: use another --home")
    with processes.exclusive(home.chain_state.with_suffix(".lock"), "this home's chain"):
        with server.listen(host, port) as listener:
            rpc, port = server.url_of(listener), listener.getsockname()[1]
        command = [binary(), "--host", host, "--port", str(port), "--accounts", "0", "--silent", "--no-cors"]
        command += ["--load-state", str(home.chain_state)] if known else []
        with processes.child(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            local = LocalChain(process, rpc, home.chain_state)
            local.wait_until_ready()
            if known:
                chain = known.model_copy(update={"rpc": rpc})
            else:
                chain = board.deploy(rpc, accounts.load_or_create(home.account), development=True)
            local.save()
            files.write(home.chain, chain.to_bytes())
            try:
                yield local, chain
            finally:
                with suppress(Unavailable):
                    local.save()
