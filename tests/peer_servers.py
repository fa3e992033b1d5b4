"""Other people's servers, on loopback: PostgreSQL, and MLServer and MLflow from `make peers`."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dawn.errors import Unavailable
from dawn.inference import http
from dawn.service import processes

_PEERS = Path(sys.prefix) / "peers"
FETCHED_POSTGRES, FETCHED_LLAMA, VLLM = _PEERS / "postgresql", _PEERS / "llama-cpp", _PEERS / "vllm"
_QUIET = {"ORT_DISABLE_TELEMETRY": "1", "MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}
_RUNTIME = """
import onnxruntime
from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceResponse


class Onnx(MLModel):
    async def load(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.settings.parameters.extra["threads"]
        self.session = onnxruntime.InferenceSession(self.settings.parameters.uri, options)
        self.input = self.session.get_inputs()[0].name
        return True

    async def predict(self, request):
        scores = self.session.run(None, {self.input: NumpyCodec.decode_input(request.inputs[0])})[0]
        return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("logits", scores)])
"""
_SAVE_FOR_MLFLOW = """
import sys, mlflow.onnx, onnx
options = {"pip_requirements": [], "onnx_execution_providers": ["CPUExecutionProvider"]}
mlflow.onnx.save_model(onnx.load(sys.argv[1]), sys.argv[2], **options)
"""
_SAVE_PIPELINE = """
import pickle, sys, mlflow.sklearn, pandas
pipeline, columns = pickle.loads(open(sys.argv[1], "rb").read())
options = {"pyfunc_predict_fn": "predict_proba", "serialization_format": "cloudpickle"}
signature = mlflow.models.infer_signature(pandas.DataFrame(columns))
mlflow.sklearn.save_model(pipeline, sys.argv[2], signature=signature, pip_requirements=[], **options)
"""


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def _serving(peer: str, arguments: list[str], folder: str, ready: str) -> Iterator[None]:
    tools = _PEERS / peer / "bin"
    if not tools.exists():
        raise Unavailable(f"{peer} is not installed: run make peers")
    env = os.environ | _QUIET | {"PATH": f"{tools}:{os.environ['PATH']}"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with processes.child([str(tools / peer), *arguments], cwd=folder, env=env, **quiet) as process:
        for _ in range(600):
            with suppress(Unavailable):
                if process.poll() is not None or http.request("GET", ready).status == 200:
                    break
            time.sleep(0.2)
        if process.poll() is not None:
            raise Unavailable(f"{peer} stopped at once")
        yield


@contextmanager
def mlserver(model: Path, workers: int = 0, threads: int = 1) -> Iterator[str]:
    """Serves the file under its stem. With no `workers`, the server's own process runs it."""
    port = free_port()
    server = {"host": "127.0.0.1", "http_port": port, "grpc_port": free_port(), "metrics_endpoint": None}
    parameters = {"uri": str(model.resolve()), "extra": {"threads": threads}}
    served = {"name": model.stem, "implementation": "runtime.Onnx", "parameters": parameters}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "runtime.py").write_text(_RUNTIME)
        Path(folder, "settings.json").write_text(
            json.dumps(server | {"parallel_workers": workers, "debug": False})
        )
        Path(folder, "model-settings.json").write_text(json.dumps(served))
        url = f"http://127.0.0.1:{port}"
        with _serving("mlserver", ["start", "."], folder, f"{url}/v2/models/{model.stem}/ready"):
            yield url


@contextmanager
def mlflow(model: Path) -> Iterator[str]:
    """An ONNX file, or our own pickle of a pipeline and some values of each column, for its signature."""
    port, script = free_port(), _SAVE_FOR_MLFLOW if model.suffix == ".onnx" else _SAVE_PIPELINE
    with tempfile.TemporaryDirectory() as folder:
        save = [str(_PEERS / "mlflow/bin/python"), "-c", script, str(model.resolve()), "model"]
        subprocess.run(save, cwd=folder, env=os.environ | _QUIET, check=True, capture_output=True)
        serve = [
            "models",
            "serve",
            "-m",
            "model",
            "--env-manager",
            "local",
            "-h",
            "127.0.0.1",
            "-p",
            str(port),
        ]
        with _serving("mlflow", serve, folder, f"http://127.0.0.1:{port}/ping"):
            yield f"http://127.0.0.1:{port}"


def postgres_tools() -> Path | None:
    """The folder of its programs: those that `make tools` fetched, those on PATH, or Debian's."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    places = os.pathsep.join(map(str, [FETCHED_POSTGRES / "bin", os.environ["PATH"], *debian]))
    found = shutil.which("initdb", path=places)
    return Path(found).resolve().parent if found else None


class Postgres:
    """A private cluster."""

    def __init__(self, folder: str) -> None:
        if (tools := postgres_tools()) is None:
            raise Unavailable("PostgreSQL is not installed: run make tools")
        self.tools, self._folder, self._port = tools, folder, free_port()
        self._as: dict[str, Any] = {"user": "nobody"} if os.geteuid() == 0 else {}  # it refuses root
        if self._as:
            shutil.chown(folder, "nobody")
        self._run("initdb", "-D", "data", "-U", "dawn", "-A", "trust", "-E", "UTF8", "--no-sync")

    def start(self) -> None:
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", options)

    def crash(self) -> None:
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def create(self, name: str) -> str:
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self._port), "-U", "dawn", name)
        return f"postgresql://dawn@127.0.0.1:{self._port}/{name}"

    def _run(self, tool: str, *arguments: str) -> None:
        subprocess.run(
            [self.tools / tool, *arguments],
            cwd=self._folder,
            check=True,
            stdout=subprocess.DEVNULL,
            **self._as,
        )


@contextmanager
def postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder:
        cluster = Postgres(folder)
        cluster.start()
        try:
            yield cluster
        finally:
            cluster.crash()


@contextmanager
def pgbouncer(url: str) -> Iterator[str]:
    """In transaction mode, with fewer connections to the database than its clients have."""
    behind, port = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "users").write_text('"dawn" ""\n')
        Path(folder, "pool.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={behind.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = trust\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\n"
        )
        user = "nobody" if os.geteuid() == 0 else None
        with processes.child(["pgbouncer", "-q", "pool.ini"], cwd=folder, user=user) as process:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.05)
            yield url.replace(f":{behind.port}/", f":{port}/")
