"""Load a prediction API with wrk. Every request holds an input that was never sent before."""

import json
import secrets
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from dawn.errors import Unavailable

# A body is joined from strips of different real inputs, in an order that does not repeat.
_SCRIPT = """
local pool = {}
function init(args)
  math.randomseed(tonumber(args[2]))
  local file = io.open(args[1], "rb")
  local function part() return file:read(tonumber(file:read("*l"))) end
  strips, choices = tonumber(file:read("*l")), tonumber(file:read("*l"))
  head, tail = part(), part()
  for n = 1, strips * choices do pool[n] = part() end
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
_STRIP_BYTES = 16  # of a text


class Load:
    def __init__(self, inputs: np.ndarray | list[str], binary: bool, name: str = "input") -> None:
        """Images, or texts of plain letters."""
        self._headers = {"Content-Type": "application/octet-stream" if binary else "application/json"}
        if isinstance(inputs, list):
            size, tensor = _STRIPS * _STRIP_BYTES, {"name": name, "datatype": "BYTES", "shape": [1, 1]}
            whole = np.array([list(text.ljust(size)[:size].encode()) for text in inputs], np.uint8)
            start, end, size = (size.to_bytes(4, "little"), b"", size + 4) if binary else (b'"', b'"', size)
        else:
            size, tensor = (
                inputs[0].nbytes,
                {"name": name, "datatype": "FP32", "shape": [1, *inputs.shape[1:]]},
            )
            whole, start, end = inputs.reshape(len(inputs), -1), b"", b""
        if binary:
            head, tail = json.dumps({"inputs": [tensor | {"parameters": {"binary_data_size": size}}]}), ""
            self._headers["Inference-Header-Content-Length"] = str(len(head))
        else:
            head, tail = json.dumps({"inputs": [tensor | {"data": ["?"]}]}).split('"?"')
        parts = [head.encode() + start, end + tail.encode()]
        for number, strips in enumerate(np.split(whole, _STRIPS, axis=1)):
            if binary or isinstance(inputs, list):
                parts += [strip.tobytes() for strip in strips]
            else:
                parts += [("," * bool(number) + ",".join(map(str, strip))).encode() for strip in strips]
        self._folder = tempfile.TemporaryDirectory()
        pool = [b"%d\n%d\n" % (_STRIPS, len(inputs)), *(b"%d\n%b" % (len(part), part) for part in parts)]
        Path(self._folder.name, "load.lua").write_text(_SCRIPT)
        Path(self._folder.name, "pool").write_bytes(b"".join(pool))

    def run(self, url: str, key: str, seconds: int, connections: int = 32) -> dict[str, float]:
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout", "60", "-s", "load.lua"]
        headers = self._headers | {"Authorization": f"Bearer {key}"}
        command += [f"-H{name}: {value}" for name, value in headers.items()]
        command += [url, "--", "pool", str(secrets.randbits(30))]
        done = subprocess.run(command, cwd=self._folder.name, check=True, capture_output=True, text=True)
        result = json.loads(done.stdout.splitlines()[-1])
        if result.pop("errors"):
            raise Unavailable(f"{url} failed some requests")
        return result
