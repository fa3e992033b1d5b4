"""What an owner is told of a version's tint."""

from dataclasses import asdict, dataclass
from typing import Any

from dawn import charges
from dawn.commitments import ModelCard
from dawn.schemes.tint.design import Design
from dawn.schemes.tint.output_tint import Cost
from dawn.schemes.tint.serving import Kept
from victim_api.tint import guarantees

_FEW_SIGNS = 200


@dataclass(frozen=True)
class TintReport:
    card: ModelCard
    design: Design  # as this version serves it
    document: Kept
    cost: Cost
    is_new: bool
    bits: float | None = None  # that an exact copy would give, if this version has just inherited its table

    def measures(self) -> dict[str, float]:
        return self.cost.measures()

    def facts(self) -> dict[str, Any]:
        names = self.card.input_kind.names
        return {
            "strength": self.design.terms.strength,
            "dimensions": self.design.dimensions,
            "probes": len(self.design.probes),
            "synthetic_probes": self.document.probes == "synthetic",
            "monotone": [names[at] if names else at for at in self.document.monotone],
            "bits_of_exact_copy": self.bits,
            "new": self.is_new,
            "grade": self.document.grade,
            "cost": asdict(self.cost),
        } | ({"table_version": self.document.first_version} if self.document.first_version else {})

    def lines(self) -> list[str]:
        card, design, document = self.card, self.design, self.document
        origin = f"the tint of version {document.first_version}" if document.first_version else "a new tint"
        probes = f"{len(design.probes):,} {'synthetic ' * (document.probes == 'synthetic')}probes"
        lines = [
            f"It has {origin if self.is_new else 'the tint that it had already'}: strength "
            f"{design.terms.strength:g}, in {design.dimensions} dimensions, with {probes}."
        ]
        if self.bits is not None:
            lines.append(
                f"An exact copy of this version would give {self.bits:.0f} bits, "
                f"where {charges.THRESHOLD:g} convict."
            )
        if design.dimensions * (card.width if card.width > 2 else 1) < _FEW_SIGNS:
            lines.append(
                "Its table is small. It can convict a reseller, but seldom a copy: see `dawn rehearse`."
            )
        if document.monotone:
            lines.append(
                f"It keeps the model monotone in {guarantees.column_names(card, document.monotone)}."
            )
        if len(card.input.shape) == 1 and card.input_kind.is_tensor and not card.input.names:
            lines.append(
                "The columns have no names, so requests must be lists in their order. --columns names them."
            )
        held_out = f"The cost, on {self.cost.rows:,} rows of the sample that were held out:"
        return [*lines, "", held_out, *self.cost.report(card.titles)]
