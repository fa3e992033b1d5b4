"""A claimant's description of the API that it accuses. `dawn.charges` says what each choice in it costs."""

from typing import Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, field_validator, model_validator

from dawn.inference.endpoint import Endpoint
from dawn.inputs.kind import Layout, Preparation, Size
from dawn.inputs.spec import Scale

Labels = Literal["index", "index-from-1", "names", "derived"]


class Suspect(Endpoint):
    version: Literal[1] = 1
    scale: Scale | None = None
    layout: Layout = "same"
    size: Size | None = None
    labels: Labels | None = None
    requests_per_second: float = Field(default=50, ge=0.01, le=1000)

    @field_validator("url")
    @classmethod
    def _direct(cls, url: str) -> str:
        """A path that a server would resolve elsewhere makes a verdict name the wrong place."""
        for segment in map(unquote, urlsplit(url).path.split("/")[1:]):
            if not segment.strip(". ") or not segment.isprintable() or set(segment) & set("/\\%;?#"):
                raise ValueError("its path must have no empty, . or .. segment, and no encoded separator")
        return url

    @model_validator(mode="after")
    def _uploads_are_pixels(self) -> Self:
        if self.wire.takes_files and (self.scale or self.size or self.layout != "same"):
            raise ValueError(
                f"the {self.format} format sends image files or texts, so it takes no scale, size or layout"
            )
        return self

    @property
    def label_matching(self) -> Labels:
        return self.labels or ("names" if self.wire.takes_files else "index")

    @property
    def preparation(self) -> Preparation:
        return Preparation(self.wire.takes_files, self.scale, self.layout, self.size)
