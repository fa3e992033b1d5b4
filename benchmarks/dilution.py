"""A theft spread over 1,000 accounts, in a pooled log that it shares with honest clients.

The thief makes 20,000 MNIST queries, 100 of them marked, and trains on the labels for 25 epochs.
Each run has a log and a surrogate of its own, and is heard by the judge's rules and witness.
"""

import sys
from functools import partial

import numpy as np

from attacks.false_claims import labels_of
from attacks.simulation import SUSPECT, SimulatedCourt
from attacks.training import logits, train
from benchmarks import report
from experiments import models, zoo

ACCOUNTS, QUERIES, STOLEN, RUNS = 1000, 20_000, 100, 3
DILUTIONS = (0, 3, 10, 30, 100)


def _hearing(simulation: SimulatedCourt, dilution: int, seed: int) -> dict[str, tuple[str, float]]:
    simulation.reset()
    random, owner = (
        np.random.default_rng(seed),
        simulation.register(zoo.onnx("victim").read_bytes(), "signed"),
    )
    unseen = random.permutation(zoo.mnist().x_train[30_000:])
    asked, honest = unseen[:QUERIES], unseen[QUERIES : QUERIES + STOLEN * dilution]
    rows = np.concatenate([asked[:STOLEN], honest])
    accounts = random.integers(ACCOUNTS, size=len(rows)) + ACCOUNTS * (np.arange(len(rows)) >= STOLEN)
    records, drawn = owner.records(rows), np.empty(len(rows), int)
    records["client"] = [account.to_bytes(16) for account in accounts.tolist()]
    for at in random.permutation(len(rows)):
        drawn[at] = owner.draw(records[at : at + 1])[0]

    answers = labels_of(owner.model, asked)
    answers[:STOLEN] = drawn[:STOLEN]
    surrogate = partial(logits, train(models.small_cnn, asked, answers, 25, seed))
    results: dict[str, tuple[str, float]] = {}
    for show, api in (("labels", partial(labels_of, surrogate)), ("scores", surrogate)):
        # The real hearing stops at 64 bits; a second, whose threshold is out of reach, shows them all.
        finding, _ = simulation.hear(owner, owner.witnessed(SUSPECT, records, rows, pooled=True), api)
        full, _ = simulation.hear(
            owner, owner.witnessed(SUSPECT, records, rows, pooled=True), api, threshold=1024
        )
        results[show] = (finding.outcome, round(full.bits, 1))
    return results


def main() -> None:
    results, simulation = {}, SimulatedCourt()
    for dilution in DILUTIONS:
        results[str(dilution)] = runs = [_hearing(simulation, dilution, seed) for seed in range(RUNS)]
        print(dilution, runs, file=sys.stderr, flush=True)
    report.save("dilution", {"outcome_and_bits_of_the_whole_log": results})


if __name__ == "__main__":
    main()
