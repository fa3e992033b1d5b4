"""A claimant's description of the API that it accuses. `dawn.charges` says what each choice in it costs."""

import json
from dataclasses import replace
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, StringConstraints, field_validator, model_validator

from dawn import inputs, limits, outputs
from dawn.errors import InvalidInput, one_line
from dawn.inference.endpoint import Endpoint
from dawn.inference.formats import file, template
from dawn.inputs.kind import Layout, Preparation, Size
from dawn.inputs.spec import InputSpec, Scale
from dawn.inputs.tabular import Tabular
from dawn.messages import matching
from dawn.outputs.classes import ClassScores
from dawn.outputs.kind import OutputKind, OutputSpec

Pointer = Annotated[str, matching(r"^/\P{C}{0,199}$", "a JSON Pointer, such as /result/0/score")]
ColumnName = Annotated[str, matching(r"^\P{C}{1,128}$", "1 to 128 printable characters")]
Labels = Literal["index", "index-from-1", "names", "derived"]


class Suspect(Endpoint):
    version: Literal[1] = 1
    scale: Scale | None = None
    layout: Layout = "same"
    size: Size | None = None
    labels: Labels | None = None
    requests_per_second: float = Field(default=50, ge=0.01, le=1000)
    request: Annotated[str, StringConstraints(max_length=2000)] | None = None  # a template, as JSON
    answer: Pointer | None = None  # to the answer in a reply; by default the whole of it
    columns: dict[ColumnName, ColumnName] | None = Field(
        default=None, min_length=1, max_length=limits.COLUMNS
    )
    scores: Literal["logit"] | None = None  # its one number is the logit of the second class

    @field_validator("request")
    @classmethod
    def _is_template(cls, request: str | None) -> str | None:
        """In one spelling, so that a verdict shows just what is sent."""
        if request is None:
            return None
        template.leaves(request)
        if not (written := json.dumps(json.loads(request), ensure_ascii=False)).isprintable():
            raise ValueError("it must hold only printable characters")
        return written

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
        if self.takes_files and (self.scale or self.size or self.layout != "same"):
            raise ValueError(
                f"the {self.format} format sends image files or texts, so it takes no scale, size or layout"
            )
        return self

    @model_validator(mode="after")
    def _fields_suit_the_format(self) -> Self:
        is_template = self.format == template.NAME
        if is_template != (self.request is not None) or (self.answer and not is_template):
            raise ValueError(
                'format = "json" needs a request, and no other format takes a request or an answer'
            )
        if (is_template and (self.input or self.output)) or (self.is_file and (self.input or self.auth)):
            raise ValueError(f"the {self.format} format has no use for one of input, output and auth")
        if (is_template or self.is_file) and self.model:
            raise ValueError(f"the {self.format} format takes no model")
        return self

    @property
    def is_file(self) -> bool:
        return self.format == file.NAME

    @property
    def takes_files(self) -> bool:
        return self.wire.takes_files or template.IMAGE in template.leaves(self.request or '"$values"')

    @property
    def label_matching(self) -> Labels:
        return self.labels or ("names" if self.wire.takes_files else "index")

    @property
    def preparation(self) -> Preparation:
        return Preparation(self.takes_files, self.scale, self.layout, self.size)

    def sent(self, own: InputSpec) -> InputSpec | None:
        """The claimant's input, with this API's names for its columns. None if it goes as a flat tensor."""
        if not self.columns:
            return None if self.layout == "flat" else own
        kind = inputs.of(own)
        if self.layout == "flat" or not isinstance(kind, Tabular):
            raise InvalidInput("columns can be renamed only in a table that travels by name")
        names = kind.names or list(map(str, range(kind.size)))
        if unknown := self.columns.keys() - set(names):
            raise InvalidInput(
                f"columns: the model has no column {one_line(min(unknown), 60)}: write ours = theirs"
            )
        renamed = [self.columns.get(name, name) for name in names]
        return InputSpec.parse(own.model_dump() | {"names": renamed}, "columns")

    def reader(self, expected: OutputSpec) -> OutputKind:
        """Of its replies."""
        kind = outputs.of(expected)
        if not self.scores:
            return kind
        if not (isinstance(kind, ClassScores) and kind.width == 2):
            raise InvalidInput('scores = "logit" is for a model of two classes')
        return replace(kind, single="logit")
