"""Against a self-attested claim, a seed can outweigh the order of two registrations.

It counts only if it is in both models and the other party's is not. An extraction thief's seed is in
its surrogate alone, and so is one that a thief grafts onto leaked weights.
"""

from functools import cache

from dawn.errors import InvalidInput
from dawn.symmetry import lineage
from dawn.symmetry.network import Network
from dawn.symmetry.seeds import Seed


class Seeds:
    def __init__(self, accused: Seed | None, served: bytes, claimant: Seed | None, claimed: bytes) -> None:
        self._seeds = {"accused": accused, "claimant": claimant}
        # The accused's model first: a claimant cannot stall a contest with a model that is slow to align.
        self._files, self._network = (served, claimed), cache(lambda file: Network(file, fold=True))
        self.bits = 0.0

    def against(self, first: str) -> str | None:
        """The party that registered later, if its seed counts."""
        later = "claimant" if first == "accused" else "accused"
        self.bits = self._in_both(self._seeds[later])
        return later if self.bits and not self._in_both(self._seeds[first]) else None

    def _in_both(self, seed: Seed | None) -> float:
        found = []
        for file in self._files:
            try:
                found.append(lineage.origin_bits(seed, self._network(file)) if seed else 0.0)
            except InvalidInput:
                return 0.0
            if found[-1] < lineage.THRESHOLD:
                return 0.0
        return min(found)
