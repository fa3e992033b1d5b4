"""All that a tint commits before its table is drawn, and the tables that seeds expand to."""

from dataclasses import dataclass, replace
from hashlib import shake_256
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from dawn import bundles, limits, outputs
from dawn.commitments import ModelCard
from dawn.errors import InvalidInput
from dawn.messages import Message
from dawn.schemes.court import TABLE_LOG

_FEATURE = "feature."
_REFERENCES = 12

EVERY_OUTPUT = -1
_Finite = Annotated[float, Field(gt=-1e30, lt=1e30)]
# A class or an output, and a probability or a value that it never crosses.
Threshold = tuple[Annotated[int, Field(ge=EVERY_OUTPUT)], _Finite]
Ranges = Annotated[list[tuple[_Finite, _Finite]], Field(max_length=limits.TINT_CLASSES)]
# A number y is shifted in units of the first, plus the second times |y|.
Unit = tuple[Annotated[float, Field(gt=0, lt=1e30)], Annotated[float, Field(ge=0, lt=1e6)]]


class TintTerms(Message):
    version: Literal[1, 2] = 1  # 2: its features may have a range, unread parts or terms
    statistic: Literal[1] = 1
    strength: float = Field(gt=0, le=100)
    form: str  # of the model's scores, which is one of those of its kind of output
    floor: float = Field(default=0, ge=0, le=0.1)  # added to each probability first
    slack: float = Field(default=0, ge=0, le=100)  # by which a first class may lose its lead
    thresholds: list[Threshold] = Field(default=[], max_length=limits.THRESHOLDS)
    client_strength: float = Field(default=0, ge=0, le=1)  # of each client's own table, as a share
    # For each output of a model whose answers are numbers:
    units: list[Unit] | None = Field(default=None, max_length=limits.TINT_CLASSES)
    ranges: Ranges | None = None  # the least and the most in the sample, which are never crossed

    def comparable(self, scores: np.ndarray) -> np.ndarray:
        """Scores of this form, as a hearing compares them: log-probabilities, say, or vectors of length 1."""
        return outputs.KINDS[outputs.name_of_form(self.form)]().comparable(scores, self.form)

    def suit(self, card: ModelCard) -> bool:
        kind = card.output_kind
        is_chance = kind.activation != "none"
        return (
            self.form in kind.forms
            and len(self.units or ()) == card.width * kind.are_numbers
            and len(self.ranges or ()) in (0, len(self.units or ()))
            and all(
                (EVERY_OUTPUT if kind.are_numbers else 0) <= index < card.width
                and (0 < level < 1 or not is_chance)
                for index, level in self.thresholds
            )
        )


class Adjustments(Message):
    """How a later version serves a design that it inherited. No hearing reads them."""

    thresholds: list[Threshold] = Field(max_length=limits.THRESHOLDS)
    unread: list[Annotated[int, Field(ge=0)]] = Field(max_length=limits.TINT_FEATURES)  # parts of the input
    ranges: Ranges | None = None


@dataclass(frozen=True)
class Design:
    terms: TintTerms
    features: bundles.Arrays  # their settings, which the kind of input reads
    projection: np.ndarray  # from the features and the model's answer, to the tint's d dimensions
    offset: np.ndarray
    probes: np.ndarray
    references: np.ndarray  # each reference copy's answer to each probe, in the comparable form

    @property
    def dimensions(self) -> int:
        return self.projection.shape[1]

    def reads_answer(self, card: ModelCard) -> bool:
        """Whether φ depends on a classifier's scores, which are its last features."""
        return bool(self.projection[-2 * card.width :].any())

    def adjusted(self, adjustments: Adjustments | None, card: ModelCard) -> "Design":
        if adjustments is None:
            return self
        try:
            unread = adjustments.unread
            features = card.input_kind.blinded(self.features, unread) if unread else self.features
        except (LookupError, ValueError, TypeError):
            raise InvalidInput("the tint's features are not those of this kind of input") from None
        changed = {"thresholds": adjustments.thresholds, "ranges": adjustments.ranges or self.terms.ranges}
        if not (terms := self.terms.model_copy(update=changed)).suit(card):
            raise InvalidInput("the tint's thresholds or ranges do not suit the model")
        return replace(self, terms=terms, features=features)

    def pack(self) -> bytes:
        arrays = {name: getattr(self, name) for name in ("projection", "offset", "probes", "references")}
        return bundles.pack(
            self.terms, **arrays, **{_FEATURE + name: array for name, array in self.features.items()}
        )

    @classmethod
    def unpack(cls, data: bytes, card: ModelCard) -> "Design":
        terms, arrays = bundles.unpack(data, TintTerms, "the tint's design")
        features = {
            name.removeprefix(_FEATURE): array for name, array in arrays.items() if name.startswith(_FEATURE)
        }
        try:
            design = cls(
                terms, features, *(arrays[name] for name in ("projection", "offset", "probes", "references"))
            )
        except KeyError:
            raise InvalidInput("the tint's design lacks one of its arrays") from None
        design = replace(design, probes=card.input_kind.widened(design.probes))
        if not design._suits(card):
            raise InvalidInput("the tint's design does not suit the model, or is past the judge's limits")
        return replace(design, features=card.input_kind.completed(features, design.probes))

    def _suits(self, card: ModelCard) -> bool:
        classes, numbers = card.width, (self.projection, self.offset, self.references)
        return (
            len(card.labels) <= limits.TINT_CLASSES
            and self.terms.suit(card)
            and all(array.dtype == np.float32 and np.isfinite(array).all() for array in numbers)
            and self.projection.ndim == 2
            and 0 < self.dimensions <= len(self.projection) <= limits.TINT_FEATURES
            and self.offset.shape == (self.dimensions,)
            and card.input_kind.holds(self.probes)
            and 0 < len(self.probes) <= most_probes(card)
            and self.references.shape[1:] == (len(self.probes), classes)
            and len(self.references) <= _REFERENCES
        )


def most_probes(card: ModelCard) -> int:
    by_size = limits.PROBE_BYTES // card.input_kind.row_bytes
    return min(
        limits.PROBES if card.labels or card.output_kind.are_numbers else limits.EMBEDDING_PROBES,
        by_size,
        limits.PROBE_SCORES // card.width,
    )


def log_of(pseudonym: bytes) -> bytes:
    """Of a client's own table, in a tint that has no root."""
    return TABLE_LOG + pseudonym[:8]


def pseudonym_of(log: bytes) -> bytes:
    """As a verdict names that client. The log holds half of a pseudonym, and nothing commits the rest."""
    return log.removeprefix(TABLE_LOG) + bytes(8)


def table(seed: bytes, dimensions: int, classes: int) -> np.ndarray:
    """Fair signs. Two outputs share one column, which is added to the second and taken from the first."""
    columns = classes if classes > 2 else 1
    stream = shake_256(b"dawn/v1/table\0" + seed).digest(-(-dimensions * columns // 8))
    bits = np.unpackbits(np.frombuffer(stream, np.uint8), count=dimensions * columns)
    return (2 * bits.astype(np.float32) - 1).reshape(dimensions, columns)


def for_each_output(signs: np.ndarray, width: int) -> np.ndarray:
    return np.hstack([-signs, signs]) if width == 2 else signs
