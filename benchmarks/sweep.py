"""Find 35 colluders among 100,000 clients, before a real judge.

The task is scikit-learn's digits with noise, whose small inputs let a million triggers fit one case.
The witness's logs are filled in this process, which spares 100,000 HTTP requests.
"""

import sys
import time
from contextlib import closing
from dataclasses import replace
from hashlib import sha256
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from torch import nn

from attacks import forger
from attacks.training import train
from benchmarks import report
from benchmarks.rig import rig
from dawn import filings, protocol
from dawn.inference.suspect import Suspect
from dawn_judge.conversion.pytorch import to_onnx
from judge import schema
from judge.keys import Keys
from judge.witness import Witness
from victim_api import cases
from victim_api.judge_client import JudgeClient

COLLUDERS, COLLUDER_TRIGGERS, COLLUDER_QUERIES, INNOCENT_TRIGGERS = 35, 80, 800, 10


def _network(width: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(64, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 10)
    )


def main(clients: int = 100_000) -> None:
    random, (digits, truth) = np.random.default_rng(0), load_digits(return_X_y=True)

    def queries(count: int) -> np.ndarray:
        return (random.choice(digits, count) / 16 + random.normal(0, 0.15, (count, 64))).astype(np.float32)

    guilty = set(random.choice(clients, COLLUDERS, replace=False).tolist())
    results: dict[str, Any] = {"clients": clients, "colluders": COLLUDERS}
    with rig() as stand, closing(schema.connect(stand.court.court / "judge.db")) as database:
        victim = train(lambda: _network(64), (digits / 16).astype(np.float32), truth, 40, seed=0)
        home, registration, _ = stand.owner(to_onnx(victim, queries(2), stand.folder / "victim.onnx"), None)
        owner, witness = forger.at_home(home), Witness(database, Keys.of(stand.court), 10**9)
        witness.enrol(owner.owner, registration.commitment, sha256(b"token").digest())

        def ask_witness(client: bytes, hashed: list[bytes]) -> list[bytes]:
            wanted = protocol.DrawRequest(
                client=client.hex(), commitments=[commitment.hex() for commitment in hashed]
            )
            return [bytes.fromhex(draw.seed) for draw in witness.draw("token", wanted).draws]

        owner, logs = replace(owner, ask_witness=ask_witness), []
        clean = queries(COLLUDERS * (COLLUDER_QUERIES - COLLUDER_TRIGGERS))
        loot = [(clean, owner.model(clean).argmax(axis=1))]
        for number in range(clients):
            rows = queries(COLLUDER_TRIGGERS if number in guilty else INNOCENT_TRIGGERS)
            drawn = owner.draw(records := owner.records(rows, number.to_bytes(16)))
            logs.append((records, rows))
            loot += [(rows, drawn)] * (number in guilty)
        asked, answers = map(np.concatenate, zip(*loot, strict=True))
        stolen = train(lambda: _network(384), asked, answers, 120, seed=1)
        surrogate = to_onnx(stolen, queries(2), stand.folder / "surrogate.onnx")
        records, rows = map(np.concatenate, zip(*logs, strict=True))

        for show in ("labels", "scores"):
            url = stand.start(stand.court, "serve", surrogate, "--show", show, "--workers", 1).url
            suspect = Suspect(url=url, model="surrogate", format="oip-binary", requests_per_second=1000)
            claim, exhibits = owner.witnessed(suspect, records, rows)
            started, evidence = (
                time.monotonic(),
                filings.pack(claim.model_copy(update={"sweep": True}), exhibits),
            )
            verdict = cases.await_verdict(
                home, JudgeClient(home).file(evidence, registration.commitment)
            ).verdict
            named = {int(log.client or "", 16): log for log in verdict.logs if log.state == "demonstrated"}
            on_innocents = verdict.triggers_shown - sum(log.tested for log in named.values())
            results[show] = {
                "outcome": verdict.outcome,
                "reason": verdict.reason,
                "colluders_named": len(named.keys() & guilty),
                "innocents_named": len(named.keys() - guilty),
                "triggers_for_each_innocent": round(on_innocents / (clients - COLLUDERS), 2),
                "all_queries_for_each_innocent": round(verdict.queries / (clients - COLLUDERS), 2),
                "seconds": round(time.monotonic() - started),
            }
            print(show, results[show], file=sys.stderr, flush=True)
    report.save("sweep", results)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
