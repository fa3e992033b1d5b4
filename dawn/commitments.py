"""What goes on the bulletin board, and the card that says what a model is."""

from collections.abc import Iterable
from hashlib import sha3_256
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from dawn import inputs, limits, outputs
from dawn.inputs.kind import InputKind
from dawn.inputs.mapping import MappingSpec
from dawn.inputs.spec import InputSpec
from dawn.messages import Hex32, Message
from dawn.outputs.kind import OutputKind, OutputSpec

CHAT = "chat"


class ModelCard(Message):
    """The content of a model's commitment. It is hashed as the bytes that were registered."""

    version: Literal[1, 2] = 2
    file: Hex32  # SHA3-256 of the self-contained ONNX file, or of a chat model's `ChatFile`
    input: InputSpec
    output: str  # the name of the tensor that holds its answers
    labels: list[Annotated[str, StringConstraints(min_length=1, max_length=200)]] = Field(
        max_length=limits.CLASSES
    )
    mapping: MappingSpec
    key: Hex32  # commitment to the marking key
    seed: Hex32 | None = None  # commitment to the initialisation seed
    answers: OutputSpec  # their kind, and how many numbers each has

    @model_validator(mode="before")
    @classmethod
    def _from_version_1(cls, card: Any) -> Any:
        """That knew two kinds: an embedding had its width in `embedding`, and any other had labels."""
        if not isinstance(card, dict) or card.get("version") != 1 or not isinstance(card.get("labels"), list):
            return card
        card, width = dict(card), card.get("embedding")
        card.pop("embedding", None)
        return {
            "answers": {"kind": "embedding" if width else "classes", "width": width or len(card["labels"])}
        } | card

    @model_validator(mode="after")
    def _labels_suit_the_kind(self) -> Self:
        if len(set(self.labels)) != len(self.labels):
            raise ValueError("two classes have the same label")
        if self.is_chat:
            if self.labels or not 2 <= self.width <= limits.VOCABULARY:
                raise ValueError(f"a chat model has no labels, and at most {limits.VOCABULARY} tokens")
            return self
        if self.answers.kind not in outputs.KINDS:
            raise ValueError("this release does not know its kind of output")
        kind, names = self.output_kind, self.answers.names
        if len(self.labels) != (self.width if kind.has_labels else 0) or self.width < kind.least_width:
            raise ValueError(
                "a classifier has a label for each of two or more classes, and other models none"
            )
        if names is not None and not (kind.are_numbers and len(set(names)) == len(names) == self.width):
            raise ValueError("each of its outputs must have a name of its own")
        if self.answers.form not in (None, *kind.forms):
            raise ValueError("its form is not one of its kind of output")
        if not self.labels and self.width > limits.EMBEDDING_WIDTH:
            raise ValueError(f"an answer without labels has at most {limits.EMBEDDING_WIDTH} numbers")
        return self

    @property
    def is_chat(self) -> bool:
        """Then its answers are texts, its `width` is its vocabulary's, and no judge runs it."""
        return self.answers.kind == CHAT

    @property
    def input_kind(self) -> InputKind:
        return inputs.of(self.input)

    @property
    def output_kind(self) -> OutputKind:
        return outputs.of(self.answers)

    @property
    def titles(self) -> list[str]:
        """Of its classes or outputs. Those that have no name have their number."""
        return self.labels or list(self.answers.names or map(str, range(self.width)))

    @property
    def width(self) -> int:
        """Of the model's output."""
        return self.answers.width or 0


def commit(tag: str, owner: str, salt: bytes, content: bytes) -> bytes:
    """SHA3-256 over a domain tag, the owner's address, a 32-byte salt and the content."""
    if len(salt) != 32:
        raise ValueError("a salt has 32 bytes")
    return sha3_256(b"dawn/v1/%b\0%b%b%b" % (tag.encode(), bytes.fromhex(owner[2:]), salt, content)).digest()


def commit_model(owner: str, salt: bytes, card: bytes) -> bytes:
    return commit("model", owner, salt, card)


def commit_key(owner: str, salt: bytes, key: bytes) -> bytes:
    return commit("key", owner, salt, key)


def commit_watermark(owner: str, salt: bytes, client: bytes, triggers: Iterable[bytes]) -> bytes:
    """One client's watermark: the commitments of its triggers, in order."""
    return commit("watermark", owner, salt, client + b"".join(triggers))


def commit_table(owner: str, salt: bytes, model: bytes, content: bytes, log: bytes) -> bytes:
    """What the witness is shown for the one draw of a log."""
    return commit("table", owner, salt, model + content + log)
