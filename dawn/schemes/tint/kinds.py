"""The tint of each kind of output, by that kind's name in `dawn.outputs.KINDS`."""

from dawn import outputs
from dawn.errors import InvalidInput
from dawn.schemes.tint.classes.tint import ClassTint
from dawn.schemes.tint.embedding.tint import EmbeddingTint
from dawn.schemes.tint.numbers.tint import NumberTint, RelevanceTint, TagTint
from dawn.schemes.tint.output_tint import OutputTint

TINTS: dict[str, OutputTint] = {
    "classes": ClassTint(),
    "embedding": EmbeddingTint(),
    "numbers": NumberTint(),
    "tags": TagTint(),
    "relevance": RelevanceTint(),
}


def named(kind: str) -> OutputTint:
    if kind not in TINTS:
        raise InvalidInput(f"there is no tint for outputs of the kind {kind}")
    return TINTS[kind]


def of_form(form: str) -> OutputTint:
    return named(outputs.name_of_form(form))
