"""What a claim on a tint shows the judge, and what a contest shows of the accused's own."""

from collections.abc import Sequence

import numpy as np

from dawn import limits
from dawn.bundles import Arrays
from dawn.commitments import commit_table
from dawn.errors import InvalidInput, NotFound, TooLarge
from dawn.filings import Exhibits
from dawn.inference.suspect import Suspect
from dawn.schemes.court import ROOT_LOG
from dawn.schemes.drawn import digest
from dawn.schemes.roots import CLIENT_BYTES
from dawn.schemes.tint import NAME, serving
from dawn.schemes.tint.claim import TintClaim
from dawn.schemes.tint.serving import Kept
from dawn.schemes.tint.tables import CLIENTS, INHERITED, Inheritance
from victim_api.registry import Registration


def document_of(registration: Registration) -> Kept:
    """That of a version without a tint has no draw."""
    if not registration.has(NAME):
        return Kept()
    return Kept.parse(registration.kept_document(NAME), "the tint's file")


def is_drawn(registration: Registration) -> bool:
    return document_of(registration).is_drawn


def is_self_drawn(registration: Registration) -> bool:
    return is_drawn(registration) and document_of(registration).grade == "self-drawn"


def self_drawn_commitment(registration: Registration) -> bytes | None:
    """To the design of its tint, if that is self-drawn. On the board, it dates the tint for a contest."""
    if not is_self_drawn(registration):
        return None
    first, packed = table_version(registration), serving.unpack(registration.kept(NAME) or b"")[0]
    salt = bytes.fromhex(first.stored.salt)
    return commit_table(first.stored.owner, salt, first.commitment, digest(packed), ROOT_LOG)


def table_version(registration: Registration) -> Registration:
    """The version for which this one's table was drawn: itself, unless it inherited the table."""
    first = document_of(registration).first_version
    return registration.other_version(first) if first else registration


def may_hold_sample(registration: Registration) -> bool:
    """Whether its probes may be rows of the owner's sample. Formats 2 and 3 do not record their source."""
    return document_of(registration).probes is None


def design(registration: Registration, beside: Registration | None = None) -> Arrays:
    """As exhibits of a case about this version, or about another `beside` it. None without a draw."""
    if not is_drawn(registration):
        return {}
    (packed, document), first = serving.unpack(registration.kept(NAME) or b""), table_version(registration)
    shown = {NAME: packed}
    if first.version != (beside or registration).version or document.adjustments:
        opened = Inheritance(
            model=first.commitment.hex(), salt=first.stored.salt, adjustments=document.adjustments
        )
        shown[INHERITED] = opened.to_bytes()
    return {name: np.frombuffer(content, np.uint8) for name, content in shown.items()}


def clients(numbers: Sequence[bytes]) -> Arrays:
    """In a contest: the clients whose tables the judge is to try, since it may have had one's account."""
    return {CLIENTS: np.frombuffer(b"".join(number[:CLIENT_BYTES] for number in numbers), np.uint8)}


def served_version(versions: Sequence[Registration], model: Registration, chosen: int | None) -> Registration:
    """The version of this model's file whose tint a contest shows. Its owner chooses, if they differ."""
    same_file = [version for version in versions if version.card.file == model.card.file]
    if chosen is not None:
        if found := [version for version in same_file if version.version == chosen]:
            return found[0]
        raise NotFound(f"version {chosen} of {model.name} is not this file")
    tints = {
        (table_version(version).version, repr(document_of(version).adjustments)): version
        for version in same_file
        if is_drawn(version)
    }
    if len(tints) > 1:
        numbers = ", ".join(str(version.version) for version in tints.values())
        raise InvalidInput(
            f"versions {numbers} are this file with different tints: give the one that your API "
            "served at the hearing as --version"
        )
    return next(iter(tints.values()), model)


def claim(
    registration: Registration, suspect: Suspect, pseudonyms: Sequence[bytes] = ()
) -> tuple[TintClaim, Exhibits]:
    """On the shared table, and on those of the clients with these pseudonyms."""
    kind, shown = registration.card.input_kind, design(registration)
    if not shown:
        raise NotFound(f"{registration.name} has no tint to claim with: see `dawn protect`")
    if len(pseudonyms) > limits.CLIENT_TABLES:
        parts = -(-len(pseudonyms) // limits.CLIENT_TABLES)
        raise TooLarge(
            f"the tables do not fit one case: sweep in at least {parts} parts, with --part 1/{parts}"
        )
    kind.prepared(kind.examples()[:1], suspect.preparation)
    document = TintClaim(
        **registration.opening(with_key=False),
        scheme="tint",
        grade=document_of(registration).grade,
        answers_key=registration.answers_key.public_key().public_bytes_raw().hex(),
        suspect=suspect,
        clients=[pseudonym.hex() for pseudonym in pseudonyms],
    )
    return document, Exhibits(registration.file(), b"", kind.empty(), shown)
