"""Load a prediction API with wrk. Every request holds an input that was never sent before."""

import json
import secrets
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dawn.errors import Unavailable

# A body is joined from strips of different real images, in an order that does not repeat.
_SCRIPT = """
local pool = {}
function init(args)
  math.randomseed(tonumber(args[2]))
  local file = io.open(args[1], "rb")
  head, tail = file:read("*l"), file:read("*l")
  strips, choices = tonumber(file:read("*l")), tonumber(file:read("*l"))
  for n = 1, strips * choices do pool[n] = file:read(tonumber(file:read("*l"))) end
  wrk.method = "POST"
end
function request()
  local parts = {head}
  for strip = 0, strips - 1 do parts[strip + 2] = pool[strip * choices + math.random(choices)] end
  parts[strips + 2] = tail
  return wrk.format(nil, nil, nil, table.concat(parts))
end
function done(summary, latency)
  local e = summary.errors
  io.write(string.format('\\n{"per_second": %.1f, "p50_ms": %.1f, "p99_ms": %.1f, "errors": %d}',
    summary.requests * 1e6 / summary.duration, latency:percentile(50) / 1e3, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""
_STRIPS = 4


@dataclass(frozen=True)
class Load:
    images: np.ndarray
    binary: bool
    connections: int = 32

    def run(self, url: str, key: str, seconds: int) -> dict[str, float]:
        tensor = {"name": "input", "datatype": "FP32", "shape": [1, *self.images.shape[1:]]}
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        if self.binary:
            head, tail = (
                json.dumps(
                    {"inputs": [tensor | {"parameters": {"binary_data_size": self.images[0].nbytes}}]}
                ),
                "",
            )
            headers |= {
                "Inference-Header-Content-Length": str(len(head)),
                "Content-Type": "application/octet-stream",
            }
        else:
            head, tail = json.dumps({"inputs": [tensor | {"data": ["?"]}]}).split('"?"')
        pool = [f"{head}\n{tail}\n{_STRIPS}\n{len(self.images)}\n".encode()]
        for number, strips in enumerate(np.split(self.images.reshape(len(self.images), -1), _STRIPS, axis=1)):
            for strip in strips:
                part = (
                    strip.tobytes()
                    if self.binary
                    else ("," * bool(number) + ",".join(map(str, strip))).encode()
                )
                pool.append(b"%d\n%b" % (len(part), part))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "load.lua").write_text(_SCRIPT)
            Path(folder, "pool").write_bytes(b"".join(pool))
            command = [
                "wrk",
                "-t1",
                f"-c{self.connections}",
                f"-d{seconds}",
                "--timeout",
                "60",
                "-s",
                "load.lua",
            ]
            command += [f"-H{name}: {value}" for name, value in headers.items()]
            command += [url, "--", "pool", str(secrets.randbits(30))]
            output = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
        result = json.loads(output.splitlines()[-1])
        if result.pop("errors"):
            raise Unavailable(f"{url} failed some requests")
        return result
