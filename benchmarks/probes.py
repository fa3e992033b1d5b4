"""A hearing of 2,000 probes. The suspect takes 200 ms an answer, and allows 50 requests a second."""

import json
import threading
import time
from bisect import bisect
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from benchmarks import report
from benchmarks.rig import rig
from dawn.inference.model import Model
from dawn.service import files
from dawn_judge.owner import Owner
from experiments.digits import digit_model, fresh_digits
from victim_api.tint.choices import TintChoices

_SECONDS, _RATE, _PROBES = 0.2, 50, 2000
_innocent = Model(digit_model(1))  # so that the hearing sends every probe
_arrived: list[float] = []


class _Slow(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        _arrived.append(time.monotonic())
        rows = np.array(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))["inputs"], np.float32
        )
        time.sleep(_SECONDS)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"predictions": _innocent(rows).tolist()}).encode())

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    with rig() as stand, ThreadingHTTPServer(("127.0.0.1", 0), _Slow) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        files.write(model := stand.folder / "model.onnx", digit_model(0))
        (owner := Owner(stand.folder / "owner")).join(stand.court.judge)
        owner.protect(
            model, fresh_digits(2000, 1), probes=fresh_digits(_PROBES, 2), options=TintChoices(logits=True)
        )
        started = time.monotonic()
        suspect = {
            "url": f"http://127.0.0.1:{server.server_port}",
            "format": "mlflow",
            "requests_per_second": _RATE,
        }
        found = owner.claim(suspect).verdict
        times = sorted(_arrived)
        results = {
            "outcome": found.outcome,
            "probes": found.triggers_shown,
            "missing": found.answers_missing,
            "seconds_of_requests": round(times[-1] + _SECONDS - times[0], 1),
            "seconds_of_the_claim": round(time.monotonic() - started, 1),
            "share_of_the_time_in_turn": round((times[-1] - times[0]) / (len(times) * _SECONDS), 3),
            "most_in_a_second": max(bisect(times, start + 1) - at for at, start in enumerate(times)),
        }
        report.save("probes", results)
