"""Check that the triggers which a party shows are those that it committed."""

from dataclasses import dataclass

import numpy as np

from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.filings import Exhibits
from dawn.schemes.court import Terms
from dawn.schemes.marks.records import commit_trigger, input_digest, read_records


@dataclass(frozen=True)
class Opened:
    """The triggers that a party shows, in its own order."""

    records: np.ndarray
    inputs: np.ndarray
    commitments: list[bytes]


def open_triggers(exhibits: Exhibits, card: ModelCard, terms: Terms) -> Opened:
    if not card.labels:
        raise InvalidInput("this model has no classes, and so no marks")
    records, inputs = read_records(exhibits.records, len(card.labels)), exhibits.inputs
    kind = card.input_kind
    if inputs.shape[:1] != records.shape or not kind.holds(inputs):
        raise InvalidInput("the triggers do not have the shape and type of the model's input, one a record")
    for number, (row, digest) in enumerate(zip(inputs, records["input"].tolist(), strict=True), 1):
        if input_digest(kind.to_bytes(row)) != digest:
            raise InvalidInput(f"trigger {number} was changed: its input is not the one in its record")
    model, size = bytes.fromhex(terms.model), records.itemsize
    starts = range(0, len(exhibits.records), size)
    hashed = [commit_trigger(terms.party, model, exhibits.records[at : at + size]) for at in starts]
    if len(set(hashed)) != len(hashed):
        raise InvalidInput("a trigger is shown twice")
    return Opened(records, inputs, hashed)
