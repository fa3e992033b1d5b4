"""Can a client tell marked answers by how long they take? An AUC of 0.5 means no."""

import http.client
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import report
from benchmarks.rig import rig
from dawn.inference.endpoint import Endpoint
from dawn.inference.formats import oip
from dawn.inference.formats.wire import Payload
from experiments import zoo

RATE = 0.05  # ten times the default, for enough marks to measure


def _timed(api: Endpoint, rows: np.ndarray) -> list[tuple[float, int]]:
    """The seconds and the class of each answer, over one connection."""
    results = []
    with closing(http.client.HTTPConnection(api.url.removeprefix("http://"))) as connection:
        for row in rows:
            payload = oip.write_request("input", row[None], api.format == "oip-binary")
            headers, started = {**payload.headers, "Authorization": api.auth or ""}, time.perf_counter()
            connection.request("POST", f"/v2/models/{api.model}/infer", payload.body, headers)
            reply = connection.getresponse()
            body, seconds = reply.read(), time.perf_counter() - started
            (scores,) = oip.read_outputs(Payload(body, reply.headers)).values()  # type: ignore[arg-type]
            results.append((seconds, int(scores.argmax())))
    return results


def _measure(
    api: Endpoint, rows: np.ndarray, true: np.ndarray, connections: int
) -> tuple[dict[str, float], np.ndarray]:
    with ThreadPoolExecutor(connections) as pool:
        seconds, given = np.concatenate(
            list(pool.map(partial(_timed, api), np.array_split(rows, connections)))
        ).T
    marked = given != true
    return {
        "auc": round(roc_auc_score(marked, seconds), 3),
        "standard_error": round((len(rows) / (12 * marked.sum() * (~marked).sum())) ** 0.5, 3),
        "marked": int(marked.sum()),
        "marked_p50_ms": round(np.median(seconds[marked]) * 1000, 1),
        "unmarked_p50_ms": round(np.median(seconds[~marked]) * 1000, 1),
    }, marked


def main() -> None:
    results, rows = {}, zoo.mnist().x_train[:36_000]
    with rig() as stand:
        for name, options in (("hidden", []), ("unhidden", ["--no-hide-latency"])):
            home, registration, key = stand.owner(zoo.onnx("victim"))
            url = stand.start(home, "gateway", "up", "--rate", RATE, *options).url
            api = Endpoint(url=url, model="model", format="oip-binary", auth=f"Bearer {key}")
            true = registration.model()(rows).argmax(axis=1)
            _measure(api, rows[:2000], true[:2000], 8)  # warms up
            alone, marked = _measure(api, rows[2000:8000], true[2000:8000], 1)
            again = 2000 + np.flatnonzero(marked | (np.arange(len(marked)) % 5 == 0))
            results[name] = {
                "one_connection": alone,
                "asked_again": _measure(api, rows[again], true[again], 1)[0],
                "32_connections": _measure(api, rows[8000:22_000], true[8000:22_000], 32)[0],
                "128_connections": _measure(api, rows[22_000:], true[22_000:], 128)[0],
            }
            print(name, json.dumps(results[name]), file=sys.stderr, flush=True)
    report.save("latency", {"rate": RATE} | results)


if __name__ == "__main__":
    main()
