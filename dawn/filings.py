"""What a party hands to the judge: a claim or a contest, with its exhibits."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from dawn import bundles
from dawn.errors import InvalidInput
from dawn.inference.endpoint import AuthHeader, Secret
from dawn.inference.suspect import Suspect
from dawn.messages import Hex32, Message, Tolerant
from dawn.symmetry.seeds import Seed
from dawn.verdict import Grade

FIRST_SCHEME = "marks"  # that of a claim or a transcript which names none


class Opening(Message):
    """Opens a model's commitment. It is the whole document of a contest."""

    version: Literal[1] = 1
    card: str
    salt: Hex32
    key: Hex32 | None = Field(default=None, repr=False)  # only where the judge must re-derive something
    seed: Seed | None = Field(default=None, repr=False)  # of its initialisation, for a contest
    # In a contest: when the accused's gateway first made a mark, by its own records. Another judge may have
    # witnessed that, or none. This word can only turn a lost contest into an undecided one.
    first_mark_at: float | None = Field(default=None, ge=0, allow_inf_nan=False)


class Claim(Opening):
    """Each scheme adds fields of its own."""

    scheme: str | None = None
    grade: Grade
    suspect: Suspect
    # The claimant's gateway would not now give this watermark to a reseller. That only withholds a clearance.
    is_unserved: bool = False

    @field_validator("suspect", mode="before")
    @classmethod
    def _without_batch(cls, suspect: object) -> object:
        """A filing that a judge has stored may hold that field."""
        return (
            {name: value for name, value in suspect.items() if name != "batch"}
            if isinstance(suspect, dict)
            else suspect
        )


class Again(Message):
    """The whole document of a retest. The claimant's credential was not kept, so the accused may give one."""

    version: Literal[1] = 1
    auth_header: AuthHeader | None = None  # by default the hearing's
    auth: Secret | None = Field(default=None, repr=False)


class _Named(Tolerant):
    scheme: str = FIRST_SCHEME


@dataclass(frozen=True)
class Exhibits:
    """The model's file, and what opens a scheme's commitments: packed records, and inputs of the model."""

    model: bytes
    records: bytes
    inputs: np.ndarray
    more: bundles.Arrays = field(default_factory=dict)


def pack(document: Opening, exhibits: Exhibits) -> bytes:
    return bundles.pack(
        document, model=exhibits.model, records=exhibits.records, inputs=exhibits.inputs, **exhibits.more
    )


def unpack(data: bytes) -> tuple[bytes, Exhibits]:
    document, arrays = bundles.split(data, "the filing")
    if not arrays.keys() >= {"model", "records", "inputs"}:
        raise InvalidInput("the filing must hold the arrays model, records and inputs")
    model, records, inputs = (arrays.pop(name) for name in ("model", "records", "inputs"))
    return document, Exhibits(model.tobytes(), records.tobytes(), inputs, arrays)


def scheme_of(document: bytes) -> str:
    return _Named.parse(document, "the filing").scheme
