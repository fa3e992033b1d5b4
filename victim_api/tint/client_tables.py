"""Which clients have a table of their own, and by which pseudonyms the judge knows those."""

from collections import defaultdict
from collections.abc import Sequence

from dawn import bundles
from dawn.schemes import roots
from dawn.schemes.court import FIRST_TABLE_LOG, TABLE_LOG
from dawn.schemes.tint import NAME, serving
from dawn.schemes.tint.design import TintTerms, log_of, pseudonym_of
from dawn.service.database import Database
from victim_api import clients
from victim_api.registry import Registration
from victim_api.tint import exhibits
from victim_api.witness import Witness


def of_root(database: Database, registration: Registration, named: Sequence[str] = ()) -> list[bytes]:
    """Of the `named` clients, or else of all, the erased ones too. None unless the root gives them tables."""
    if not exhibits.document_of(registration).root:
        return []
    packed, first = serving.unpack(registration.kept(NAME) or b"")[0], exhibits.table_version(registration)
    if not bundles.unpack(packed, TintTerms, "the tint's design")[0].client_strength:
        return []
    digests = [clients.name_digest(name) for name in named or clients.seen(database, first.commitment)]
    digests += [] if named else clients.erased(database)
    return list(dict.fromkeys(roots.pseudonym(first.client_number(digest)) for digest in digests))


def to_claim(database: Database, own: Registration, witness: Witness, named: Sequence[str]) -> list[bytes]:
    """The same, also for a tint without a root, whose clients' tables are in the witness's log."""
    if exhibits.document_of(own).root:
        return of_root(database, own, named)
    logs = {bytes.fromhex(draw.client) for draw in witness.log(0, witness.log_length())} - {FIRST_TABLE_LOG}
    if named:
        logs &= {log_of(own.pseudonym(name)) for name in named}
    return [pseudonym_of(log) for log in sorted(logs) if log.startswith(TABLE_LOG)]


def names(database: Database, own: Registration) -> dict[str, str]:
    """By each pseudonym that a verdict on the tint may give. Clients who share a table are left out."""
    has_root, found = exhibits.document_of(own).root, defaultdict[bytes, list[str | None]](list)
    for name in clients.seen(database, own.commitment):
        number, whole = own.client_number(clients.name_digest(name)), own.pseudonym(name)
        for form in [roots.pseudonym(number)] if has_root else [whole, pseudonym_of(log_of(whole))]:
            found[form].append(name)
    for digest in clients.erased(database) if has_root else ():
        found[roots.pseudonym(own.client_number(digest))].append(None)
    return {form.hex(): only for form, (only, *others) in found.items() if only and not others}
