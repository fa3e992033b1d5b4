"""Count a verdict's bits again, from the model, the design and the answers whose digests it signs."""

import numpy as np

from dawn.inference.model import Model
from dawn.schemes.count import counts
from dawn.schemes.court import LOGGED, Loaded
from dawn.schemes.evidence import Evidence, Recounted
from dawn.schemes.tint import baselines, directions, looks
from dawn.schemes.tint.collected import Collected
from dawn.schemes.tint.tables import open_tables
from dawn.verdict import Verdict


def recount(verdict: Verdict, evidence: Evidence) -> list[Recounted]:
    card, (collected, arrays) = evidence.card, Collected.unpack(evidence.answers)
    draws = np.frombuffer(arrays["draws"].tobytes(), LOGGED)
    tables = open_tables(evidence.design, card, evidence.party, evidence.commitment, evidence.salt, draws)
    model, pool = Model.of(evidence.model, card), len(tables.design.probes)
    for_shared, for_clients = baselines.of(tables, card, Loaded(model, model, model.tokenize))

    curves: dict[str | None, list[float]] = {log.client: [] for log in verdict.logs}
    for size in collected.looks:
        for baseline, is_shared in ((for_shared, True), (for_clients, False)):
            logs = [log for log in verdict.logs if (log.client is None) == is_shared and size <= log.tested]
            if not logs:
                continue
            drawn = (
                tables.of_client(bytes.fromhex(log.client)) if log.client else tables.shared for log in logs
            )
            found = counts(directions.of(collected.look(baseline, size)), map(tables.signs, drawn))
            for log, count in zip(logs, found, strict=True):
                curves[log.client].append(count.bits - log.charge - looks.surcharge(pool, size))
    return [
        Recounted(log.client, log.bits, max(curves[log.client], default=-log.charge)) for log in verdict.logs
    ]
