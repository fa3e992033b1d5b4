"""Every forgery against the witness, and against the paper's protocol with and without screening."""

import sys
import tempfile
from pathlib import Path

from attacks.false_claims import FORGERIES
from benchmarks import report
from experiments.forgeries import LOW_BITS, Trials


def main(attempts: int = 1000) -> None:
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        trials = Trials(Path(folder))
        for name in FORGERIES:
            results[name] = {
                "witnessed": trials.witnessed(name, attempts),
                "self_attested": trials.self_attested(name, attempts * 3 // 25),
            }
            print(name, results[name], file=sys.stderr, flush=True)
    report.save("false_claims", {"low_bits": LOW_BITS, "forgeries": results})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
