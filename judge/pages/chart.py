"""Where the evidence curve and its marks lie in a drawing."""


class Chart:
    width, height = 420, 240
    left, right, top, bottom = 46, 404, 16, 196

    def __init__(self, curve: list[tuple[int, float]], threshold: float) -> None:
        levels = [0, threshold, *(bits for _, bits in curve)]
        self._low, self._high = min(levels), max(levels) + 0.08 * (max(levels) - min(levels))
        self.triggers, self.last = curve[-1]
        self.points = " ".join(f"{self.x(count)},{self.y(bits)}" for count, bits in curve)
        self.levels = [0, threshold, *([round(self._low)] if self.y(self._low) - self.y(0) > 14 else [])]
        self.counts = sorted({round(self.triggers * quarter / 4) for quarter in range(5)})

    def x(self, count: int) -> float:
        return round(self.left + (self.right - self.left) * count / self.triggers, 1)

    def y(self, bits: float) -> float:
        return round(
            self.bottom - (self.bottom - self.top) * (bits - self._low) / (self._high - self._low), 1
        )
