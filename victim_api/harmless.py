"""Inputs that an owner can show a suspect without spending a trigger or a probe."""

from pathlib import Path

import numpy as np
import sqlalchemy as sa

from dawn.errors import InvalidInput
from dawn.inference import onnx_tables
from dawn.schemes.tint import NAME, serving
from dawn.schemes.tint.design import Design
from dawn.service.database import Database
from victim_api.intake import samples
from victim_api.registry import Registration
from victim_api.schema import triggers

_ROWS = 60
_LEAST = 20
_TRIED = 2000


def rows(registration: Registration, database: Database, sample: Path | None) -> np.ndarray:
    """A few of the sample's, or else made-up ones."""
    kind = registration.model().input_kind
    if sample is None:
        return kind.examples(3)
    given = samples.read(sample, kind, onnx_tables.every_category(registration.file())).rows
    chosen = kind.rows(given[np.random.default_rng().permutation(len(given))[:_TRIED]])
    kept = registration.kept(NAME)
    probes = (
        set(map(kind.to_bytes, Design.unpack(serving.unpack(kept)[0], registration.card).probes))
        if kept
        else set()
    )
    hashes = [digest[:16] for digest in registration.mapping().hashes(registration.key, chosen)]
    marked = (
        sa.select(triggers.c.hash).filter_by(series=registration.series).where(triggers.c.hash.in_(hashes))
    )
    with database.read() as db:
        secret = set(db.scalars(marked))
    free = [
        at for at, row in enumerate(chosen) if hashes[at] not in secret and kind.to_bytes(row) not in probes
    ]
    if len(free) < _LEAST:
        raise InvalidInput(
            f"{sample} needs {_LEAST} rows that are neither probes nor triggers: give other inputs"
        )
    return chosen[free[:_ROWS]]
