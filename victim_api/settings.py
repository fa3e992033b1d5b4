"""What the gateway's operator decides."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from dawn import limits
from dawn.errors import InvalidInput
from dawn.inference.endpoint import Endpoint
from dawn.service.home import Home
from dawn.verdict import MarksGrade

RATE = 0.005


@dataclass(frozen=True)
class Settings:
    home: Home
    model: str | None = None
    database: str | None = field(default=None, repr=False)
    rate: float | None = None  # RATE, unless a tint makes marks needless
    grade: MarksGrade = "witnessed"
    show: str = "scores"  # or "labels", or how many of the best scores
    upstream: Endpoint | None = None
    trusted_header: str | None = None
    dry: bool = False
    hide_latency: bool = True
    commit_seconds: float = 3600
    threads: int = 1  # of ONNX Runtime, in each worker
    origins: Sequence[str] = ()  # of web pages that may call it
    memo_rows: int = limits.MEMO_ROWS
    retain_days: float | None = None  # after which triggers are erased

    def __post_init__(self) -> None:
        if self.rate is not None and not 0 < self.rate <= 1:
            raise InvalidInput("the rate must be above 0 and at most 1; 0.005 marks one answer in 200")
        if self.grade not in ("witnessed", "self-attested"):
            raise InvalidInput("the grade must be witnessed or self-attested")
        if self.retain_days is not None and not self.retain_days > 0:
            raise InvalidInput("--retain-days must be above 0")
        top_of(self.show)

    @property
    def top(self) -> int | None:
        return top_of(self.show)


def top_of(show: str) -> int | None:
    """How many classes an answer shows, or None for all."""
    if show in ("scores", "labels"):
        return 1 if show == "labels" else None
    if not (show.isdecimal() and len(show) < 6 and int(show) > 0):
        raise InvalidInput("--show takes scores, labels, or how many of the best scores to show")
    return int(show)
