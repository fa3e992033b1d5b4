"""A suspect that is a model's file, which the judge runs in its sandbox. Its URL is its digest."""

from hashlib import sha3_256

import numpy as np

from dawn.errors import InvalidInput
from dawn.inference.formats.wire import Caller, WireFormat
from dawn.outputs.answers import Answers

NAME, URL = "file", r"sha3-256:[0-9a-f]{64}"


def url_of(file: bytes) -> str:
    return f"sha3-256:{sha3_256(file).hexdigest()}"


class File(WireFormat):
    needs_model = is_usual = False

    def ask(self, caller: Caller, rows: np.ndarray, every_score: bool) -> Answers:
        raise InvalidInput("a file is no server, and cannot be called")
