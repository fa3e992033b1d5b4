"""What an owner may choose of a tint."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TintOptions:
    strength: float | None = None
    label_budget: float = 0.0  # the share of labels that may change
    thresholds: Sequence[tuple[int, float]] = ()
    per_client: bool = False
    dimensions: int | None = None
    monotone: Sequence[int] | None = None  # the columns whose order to keep; by default all that have one
    accuracy_budget: float = 0.0  # the points of accuracy that changed labels may cost

    @property
    def may_change_labels(self) -> bool:
        return bool(self.label_budget or self.accuracy_budget)
