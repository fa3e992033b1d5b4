"""Double extraction on MNIST, as in the removal study, from a thief who needs 45,000 queries."""

import sys
from dataclasses import replace

from attacks.removal import ATTACKS
from benchmarks import report
from experiments.studies import removal, runner


def main() -> None:
    scene, runs = replace(removal.STUDY.presets["cpu"], queries=45_000), []
    for seed in range(scene.seeds):
        api = scene.api("mnist", seed)
        runs.append(scene.judged("mnist", api, ATTACKS["double-extraction"](scene.theft("mnist", seed, api))))
        print(runs[-1], file=sys.stderr, flush=True)
    report.save("second_copy", {"runs": runs})


if __name__ == "__main__":
    with runner.remembered():
        main()
