"""What a chat model's version keeps in its home: its design, its root, and where its folder is."""

import json
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from dawn import bundles, keyed
from dawn.errors import InvalidInput
from dawn.inference.chat_model import ChatFile, Vocabulary, digest_of_spellings
from dawn.inference.formats.openai_chat import Question
from dawn.messages import Hex32, Message
from dawn.schemes.chat import NAME
from dawn.schemes.chat.design import ChatDesign, ChatTerms
from dawn.schemes.chat.serving import Secret, ServedTint
from dawn.schemes.drawn import TableGrade
from victim_api.chat import folder
from victim_api.registry import Registration


class Kept(Message):
    version: Literal[1] = 1
    root: Hex32 = Field(repr=False)
    grade: TableGrade
    first_version: int  # the one for which the table was drawn, which alone may testify
    folder: str | None = None  # None: the owner's own server runs the model


def keep(version: Registration, design: bytes, document: Kept) -> None:
    version.keep(NAME, bundles.pack(document, design=design))


def read(version: Registration) -> tuple[bytes, Kept]:
    """The packed design, and the rest."""
    if (content := version.kept(NAME)) is None:
        raise InvalidInput(f"{version.name} version {version.version} has lost its tint: restore a backup")
    document, arrays = bundles.unpack(content, Kept, "the tint's file")
    return arrays["design"].tobytes(), document


def design_of(version: Registration) -> ChatDesign:
    return ChatDesign.unpack(read(version)[0], version.card)


def clients_key(version: Registration) -> bytes:
    """Versions that share a table share their key."""
    return keyed.derive(version.key, "chat-clients")


def tint_of(version: Registration) -> ServedTint:
    design, root = design_of(version), bytes.fromhex(read(version)[1].root)
    return served_tint(
        design.terms, design.is_tinted, Vocabulary.of(version.file()), root, clients_key(version)
    )


def served_tint(
    terms: ChatTerms, is_tinted: np.ndarray, vocabulary: Vocabulary, root: bytes, key: bytes
) -> ServedTint:
    spelt = digest_of_spellings(map(vocabulary.spelling, np.flatnonzero(is_tinted).tolist()))
    return ServedTint(
        Secret(terms=terms, vocabulary=spelt, root=root.hex(), clients_key=key.hex()), is_tinted
    )


def nats_of_shared_table(version: Registration) -> float:
    """For a token of the answers to the probes, as last measured. It is 0 if that rests on few tokens."""
    cost, terms = json.loads(version.kept("cost") or "null"), design_of(version).terms
    nats = cost.get("nats_on_probes", 0) if cost else 0
    return max(nats, 0) / (1 + (terms.client_strength / terms.strength) ** 2)


def folder_of(version: Registration) -> Path:
    """If it still holds the files that were registered."""
    if (path := read(version)[1].folder) is None:
        raise InvalidInput(
            f"{version.name} runs on your own server: give that a logits processor and the file from "
            "`dawn model export`"
        )
    if folder.described(Path(path)) != ChatFile.parse(version.file(), "the chat model"):
        raise InvalidInput(f"{path} has changed since it was protected: run `dawn protect` on it again")
    return Path(path)


def questions_and_tokens(version: Registration) -> tuple[list[Question], int]:
    """All that a hearing may ask, and how many of this model's tokens that has."""
    design, vocabulary = design_of(version), Vocabulary.of(version.file())
    tokens = sum(len(vocabulary.encode(turn.content)) for prompt in design.probes for turn in prompt)
    return list(map(design.terms.question, design.probes)), tokens
