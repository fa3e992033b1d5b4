"""What the tests share: small real models, parties, and servers that misbehave."""

import contextlib
import io
import json
import sys
import threading
import time
import warnings
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.service.home import Home
from dawn_cli import main, shell
from experiments import services
from victim_api import schema


def onnx_of(nodes, weights, shape, classes, batch="n", datatype=TensorProto.FLOAT):
    graph = helper.make_graph(
        nodes,
        "model",
        [helper.make_tensor_value_info("input", datatype, [batch, *shape])],
        [helper.make_tensor_value_info("scores", TensorProto.FLOAT, [batch, classes])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9
    ).SerializeToString()


def dense(layers, shape=None, softmax=False, **options):
    """An ONNX network from (weights, bias) pairs, with ReLU between them."""
    nodes, weights = [helper.make_node("Flatten", ["input"], ["x0"])], {}
    for n, (matrix, bias) in enumerate(layers):
        weights |= {f"w{n}": np.float32(matrix), f"b{n}": np.float32(bias)}
        nodes.append(helper.make_node("Gemm", [f"x{n}", f"w{n}", f"b{n}"], [f"z{n}"]))
        last = "Softmax" if softmax else "Identity"
        after = (last, "scores") if n == len(layers) - 1 else ("Relu", f"x{n + 1}")
        nodes.append(helper.make_node(after[0], [f"z{n}"], [after[1]]))
    return onnx_of(nodes, weights, shape or [len(layers[0][0])], len(layers[-1][1]), **options)


def random_linear(shape, classes, seed=0, **options):
    size = int(np.prod(shape))
    matrix = np.random.default_rng(seed).normal(size=(size, classes)) * 4 / size**0.5
    return dense([(matrix, np.zeros(classes))], shape, **options)


@cache
def digits():
    """scikit-learn's digits, shuffled, with values from 0 to 1."""
    rows, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(rows))
    return np.float32(rows[order] / 16), labels[order]


def fitted(rows, labels, seed, width=32, epochs=40):
    network = MLPClassifier(
        (width,), learning_rate_init=0.01, max_iter=epochs, random_state=seed, tol=0, alpha=0
    )
    with warnings.catch_warnings(action="ignore"):
        network.fit(rows, labels)
    return list(zip(network.coefs_, network.intercepts_, strict=True))


@cache
def digit_model(seed):
    """Models with different seeds are independent."""
    return dense(fitted(digits()[0][:1000], digits()[1][:1000], seed))


def copy_of(rows, scores):
    """A thief's model: it learns the answers by heart."""
    return dense(fitted(rows, scores.argmax(axis=1), seed=99, width=256, epochs=250))


def fresh_digits(count, seed):
    """Distinct inputs, well apart from each other."""
    random = np.random.default_rng(seed)
    return np.float32(random.choice(digits()[0], count) + random.normal(0, 0.15, (count, 64)))


def run(*arguments):
    """The `dawn` command in this process: its exit status, output and errors."""
    out, err = io.StringIO(), io.StringIO()
    shell.session.__init__()
    with (
        mock.patch.object(sys, "argv", ["dawn", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main.main()
        except SystemExit as stop:
            return stop.code or 0, out.getvalue(), err.getvalue()


class Party:
    def __init__(self, folder, judge_file=None):
        self.folder, self.home = folder, Home(folder / "home")
        folder.mkdir(parents=True, exist_ok=True)
        if judge_file:
            self("join", judge_file)

    def __call__(self, *arguments):
        status, out, err = run(*arguments, "--home", self.home.path, "--json")
        assert status == 0, err
        return json.loads(out)

    def fails(self, *arguments):
        status, out, err = run(*arguments, "--home", self.home.path)
        assert status != 0 and not out and err.count("\n") == 1, (out, err)
        return err

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def register(self, file, *options, name="model"):
        return self("model", "register", self.write(f"{name}.onnx", file), *options)

    def api(self, url, client="customer", *options, **fields):
        """The gateway at `url`, as a new client reaches it."""
        key = self("client", "add", client, *options)["key"]
        return Suspect(
            **{"url": url, "model": "model", "format": "oip-binary", "auth": f"Bearer {key}"} | fields
        )

    def start(self, *arguments, **options):
        workers = () if arguments[0] == "chain" or "--workers" in arguments else ("--workers", 1)
        return services.started(self.home.path, *arguments, *workers, **options)

    def describe(self, suspect):
        fields = suspect.model_dump(exclude_defaults=True)
        return self.write(
            "suspect.toml", "".join(f"{name} = {json.dumps(value)}\n" for name, value in fields.items())
        )

    def claim(self, suspect, *options):
        return self("claim", "--suspect", self.describe(suspect), *options)


def scores(suspect, rows, batch=256):
    remote = Remote(suspect)
    return np.concatenate([remote(rows[at : at + batch]).scores for at in range(0, len(rows), batch)])


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return result


@contextlib.contextmanager
def scripted(answer):
    """A server on loopback. `answer(request, body)` gives a status, headers and a body, or writes its own."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            with contextlib.suppress(OSError):
                if reply := answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0)))):
                    status, headers, body = reply
                    body = body if isinstance(body, bytes) else json.dumps(body).encode()
                    self.send_response(status)
                    for name, value in (headers | {"Content-Length": len(body)}).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(body)

        do_GET = do_POST = do_PUT = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def stored_triggers(party, url=None):
    with contextlib.closing(schema.connect(party.home, url)) as database, database.read() as db:
        return db.execute(schema.triggers.select()).all()
