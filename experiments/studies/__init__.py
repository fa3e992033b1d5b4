"""The studies. Each module has a `STUDY`: presets, the trials that they need, and how to show the rows."""

from importlib import import_module
from typing import TYPE_CHECKING

from dawn.errors import InvalidInput

if TYPE_CHECKING:
    from experiments.studies.design import Study

SUMMARIES = {
    "embedding": "Does a surrogate learn 250 marks, whatever its size and regularisation?",
    "mapping": "Do noisy and shifted copies of a trigger keep its mark?",
    "extraction": "PRADA and Knockoff against a marked API.",
    "removal": "What is left of the evidence after each way of removing it?",
    "tint": "The tint on tables: copies of each kind, and what the bits cost.",
    "escape": "The least that a thief pays to escape the tint of a table, images, text or embeddings.",
    "tint-removal": "The removal attacks, against the tint and marks together.",
    "chat": "Does a student that is distilled from a tinted chat model show the tint?",
    "collusion": "One theft, shared among many clients.",
    "detection": "Can a thief tell the marks, or the judge's queries?",
    "false-claims": "How often does each forgery convict an innocent API?",
    "misalignment": "Why do a shadow model's units differ from its target's, and what re-aligns them?",
    "membership": "What does misalignment cost a white-box membership attack?",
}


def load(name: str) -> "Study":
    if name not in SUMMARIES:
        raise InvalidInput(f"there is no such study: choose from {', '.join(SUMMARIES)}")
    return import_module(f"{__name__}.{name.replace('-', '_')}").STUDY
