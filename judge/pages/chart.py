"""Where the counts of a hearing lie in a drawing. Only what was measured is drawn."""

_FEW = 12  # counts, up to which each gets a large dot


class Chart:
    width, height = 420, 240
    left, right, top, bottom = 46, 396, 16, 196

    def __init__(self, curve: list[tuple[int, float]], threshold: float) -> None:
        self.points = [
            (count, bits) for count, bits in curve if count
        ]  # a verdict also lists its charge, at 0
        levels = [0, threshold, *(bits for _, bits in self.points)]
        margin = 0.08 * (max(levels) - min(levels))
        self._low, self._high = min(levels) - margin * (min(levels) < 0), max(levels) + margin
        self.triggers, self.last = self.points[-1]
        self.are_few = len(self.points) <= _FEW
        self.levels = [0, threshold]
        for level in (round(min(levels)), round(max(levels))):
            self.levels += [level] * all(abs(self.y(level) - self.y(other)) > 14 for other in self.levels)
        self.counts = sorted({round(self.triggers * quarter / 4) for quarter in range(5)})

    def x(self, count: int) -> float:
        return round(self.left + (self.right - self.left) * count / self.triggers, 1)

    def y(self, bits: float) -> float:
        return round(
            self.bottom - (self.bottom - self.top) * (bits - self._low) / (self._high - self._low), 1
        )
