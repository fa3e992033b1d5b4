"""What the tests share: small real models, parties, and servers that misbehave."""

import contextlib
import io
import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import numpy as np

from dawn.inference.remote import Remote
from dawn.inference.suspect import Suspect
from dawn.schemes.marks import response
from dawn.schemes.tint import quirks
from dawn.service.home import Home
from dawn_cli import main, shell
from experiments import services
from experiments.digits import dense, fitted
from victim_api import schema


def copy_of(rows, scores):
    """A thief's model: it learns the answers by heart."""
    return dense(fitted(rows, scores.argmax(axis=1), seed=99, width=256, epochs=250))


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
        *progress, error = err.splitlines(keepends=True)
        assert status != 0 and not out and all(line.endswith(" ...\n") for line in progress), (out, err)
        return error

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


def outcome_but_for_chance(verdict_file, judge_key):
    """Of a verdict that verifies. By chance, two doubts leave an innocent API uncleared about once in 100.

    So an unseeded test takes them for a clearance. Seeded tests show that an innocent API gets past each.
    """
    status, out, err = run("verdict", "verify", verdict_file, "--judge-key", judge_key, "--json")
    assert status == 0, err
    found = json.loads(out)
    is_unlucky = found["reason"].startswith((quirks.SHARED, response.POSSIBLE)) and found["bits"] < 0
    return "not-demonstrated" if is_unlucky else found["outcome"]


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

    class Server(ThreadingHTTPServer):
        request_queue_size = 128  # a judge's requests overlap, and past the usual 5 some would be reset

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def stored_triggers(party, url=None):
    with contextlib.closing(schema.connect(party.home, url)) as database, database.read() as db:
        return db.execute(schema.triggers.select()).all()
