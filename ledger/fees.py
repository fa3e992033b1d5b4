"""What a transaction bids for gas, and how far it goes when it is stuck."""

from dataclasses import dataclass
from typing import Any

GWEI = 10**9
_LARGEST_TIP = 4  # times the node's first suggestion, or else the base fee


@dataclass(frozen=True)
class Bid:
    """Under EIP-1559 a transaction pays the block's base fee and its tip, however high `most` is."""

    most: int  # in wei for a unit of gas, with the tip
    tip: int
    tip_ceiling: int
    is_legacy: bool  # the chain has no base fee, so the tip is the whole price

    @classmethod
    def first(cls, eth: Any, cap: int) -> "Bid":
        """The node's own tip. A margin would compound, since a node suggests the tips of recent blocks."""
        base = eth.get_block("latest").get("baseFeePerGas")
        tip = min(eth.gas_price if base is None else eth.max_priority_fee, cap)
        ceiling = min(max(_LARGEST_TIP * tip, base or 0), cap)
        return cls(min(2 * (base or 0) + tip, cap), tip, ceiling, base is None)

    def raised(self, eth: Any, cap: int) -> "Bid":
        """High enough to replace this one, which takes a tenth more in both fields. At a limit, this one."""
        tip, most = (fee + fee // 8 + 1 for fee in (self.tip, self.most))
        if tip > self.tip_ceiling or most > cap:
            return self
        return Bid(max(most, Bid.first(eth, cap).most), tip, self.tip_ceiling, self.is_legacy)

    @property
    def fields(self) -> dict[str, int]:
        if self.is_legacy:
            return {"gasPrice": self.tip}
        return {"maxFeePerGas": self.most, "maxPriorityFeePerGas": self.tip}
