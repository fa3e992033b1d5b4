"""Kinds of output. Each owns how it is read from a reply and written into one."""

from dawn.errors import InvalidInput, one_line
from dawn.outputs.classes import ClassScores
from dawn.outputs.embedding import Embedding
from dawn.outputs.kind import OutputKind, OutputSpec
from dawn.outputs.numbers import Numbers, Relevance, Tags

KINDS: dict[str, type[OutputKind]] = {
    "classes": ClassScores,
    "embedding": Embedding,
    "numbers": Numbers,
    "tags": Tags,
    "relevance": Relevance,
}


def of(spec: OutputSpec) -> OutputKind:
    if spec.kind not in KINDS:
        raise InvalidInput(f"this release does not know outputs of the kind {one_line(spec.kind, 40)}")
    return KINDS[spec.kind].of(spec)


def name_of_form(form: str) -> str:
    """Of the kind that has this form."""
    return next(name for name, kind in KINDS.items() if form in kind.forms)
