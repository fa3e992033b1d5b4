"""What a model's file says beyond its graph. It lies in the file's metadata, so the commitment covers it."""

from typing import Self

import onnx

from dawn.inputs.spec import Resize, Scale
from dawn.messages import Message
from dawn.outputs.classes import Single

KEY = "dawn-judge"


class Notes(Message):
    tokenizer: str | None = None  # a tokenizer.json
    labels: list[str] | None = None
    embedding: bool | None = None
    kind: str | None = None  # of output, if it is neither class scores nor an embedding
    form: str | None = None  # of that kind's
    columns: list[str] | None = None  # their names
    pairs: bool | None = None  # whether its conversion was checked on pairs of texts
    prompts: dict[str, str] | None = None  # that a request may choose by name
    prompt: str | None = None  # that goes before every other text
    scale: Scale | None = None
    resize: Resize | None = None
    single: Single | None = None  # what the owner's file gave in place of two scores
    flat: bool | None = None  # whether that was of shape [n], and not [n, 1]

    @property
    def output_kind(self) -> str:
        return self.kind or ("embedding" if self.embedding else "classes")

    @classmethod
    def of(cls, metadata: dict[str, str]) -> Self:
        return cls.parse(metadata.get(KEY, "{}"), "the model's notes")


def add(proto: onnx.ModelProto, notes: Notes) -> None:
    metadata = {entry.key: entry.value for entry in proto.metadata_props}
    merged = Notes.of(metadata).model_copy(update={name: value for name, value in notes if value is not None})
    onnx.helper.set_model_props(proto, metadata | {KEY: merged.to_bytes().decode()})
