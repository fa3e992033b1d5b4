"""Claim with a chat model's tint, and say which client a verdict names."""

from collections import defaultdict

import numpy as np

from dawn import keyed, limits
from dawn.errors import InvalidInput, TooLarge
from dawn.filings import Exhibits
from dawn.inference.formats import openai_chat
from dawn.inference.suspect import Suspect
from dawn.schemes.chat import NAME
from dawn.schemes.chat.hearing import ChatClaim
from dawn.schemes.chat.serving import client_number
from dawn.service.home import Home
from dawn.verdict import Verdict
from victim_api import clients
from victim_api.chat import kept
from victim_api.owner_scheme import (
    Accusation,
    Naming,
    OwnerScheme,
    Party,
    Preparation,
    ReadyClaim,
    Report,
    Scope,
)
from victim_api.registry import Registration


class ChatOwner(OwnerScheme):
    name = NAME

    def prepare(self, preparation: Preparation) -> Report:
        raise InvalidInput("the chat scheme is for the folder of a causal language model")

    def can_serve(self, home: Home, version: Registration) -> bool:
        return version.has(NAME) or not version.card.is_chat

    def first_version(self, version: Registration) -> int | None:
        return kept.read(version)[1].first_version if version.has(NAME) else None

    def commitments(self, version: Registration) -> list[bytes]:
        return (
            [version.commitment] if version.has(NAME) and kept.read(version)[1].grade == "self-drawn" else []
        )

    def claimed_version(self, version: Registration, accusation: Accusation) -> Registration | None:
        if not version.has(NAME) or accusation.grade not in (None, (document := kept.read(version)[1]).grade):
            return None
        return version.other_version(document.first_version)

    def can_name(self, party: Party, version: Registration, scope: Scope) -> bool:
        return bool(_clients_to_test(party, version, scope))

    def claim(self, party: Party, version: Registration, accusation: Accusation) -> ReadyClaim:
        require_chat_format(accusation.suspect)
        (design, document), numbers = kept.read(version), _clients_to_test(party, version, accusation.scope)
        if len(numbers) > limits.CHAT_CLIENT_TABLES:
            parts = -(-len(numbers) // limits.CHAT_CLIENT_TABLES) * accusation.scope.part[1]
            raise TooLarge(
                f"the tables do not fit one case: sweep in at least {parts} parts, with --part 1/{parts}"
            )
        claim = ChatClaim(
            **version.opening(with_key=False),
            scheme="chat",
            grade=document.grade,
            answers_key=version.answers_key.public_key().public_bytes_raw().hex(),
            suspect=accusation.suspect,
            nats=kept.nats_of_shared_table(version),
            clients=[number.hex() for number in numbers],
        )
        shown = {NAME: np.frombuffer(design, np.uint8)}
        return ReadyClaim(claim, Exhibits(version.file(), b"", version.card.input_kind.empty(), shown))

    def naming(self, party: Party, version: Registration, verdict: Verdict) -> Naming:
        """Clients who share a table are not named."""
        names = {
            number.hex(): only
            for number, (only, *others) in _known_clients(party, version).items()
            if only and not others
        }
        proved = (log.client for log in verdict.logs if log.client and log.state == "demonstrated")
        return Naming(names, [names.get(client, client) for client in proved])


def require_chat_format(suspect: Suspect) -> None:
    if suspect.format != openai_chat.NAME:
        raise InvalidInput(
            f'this is a chat model, so describe the suspect with format = "{openai_chat.NAME}"'
        )


def _known_clients(party: Party, version: Registration) -> dict[bytes, list[str | None]]:
    """By the number of their table. An erased client has no name."""
    key, found = kept.clients_key(version), defaultdict[bytes, list[str | None]](list)
    for name in clients.seen(party.database, version.commitment):
        found[client_number(key, keyed.name_digest(name))].append(name)
    for digest in clients.erased(party.database):
        found[client_number(key, digest)].append(None)
    return found


def _clients_to_test(party: Party, version: Registration, scope: Scope) -> list[bytes]:
    if scope.pooled or not kept.design_of(version).terms.client_strength:
        return []
    named = [client_number(kept.clients_key(version), keyed.name_digest(name)) for name in scope.clients]
    return (named or list(_known_clients(party, version)))[scope.part[0] - 1 :: scope.part[1]]
