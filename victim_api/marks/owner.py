"""The owner's side of marks: the gateway makes them as it serves, so there is only claiming to do."""

from dataclasses import replace
from typing import Literal

from dawn.errors import InvalidInput, NotFound
from dawn.filings import Exhibits, Opening
from dawn.messages import Message
from dawn.schemes.marks import NAME
from dawn.service import files
from dawn.verdict import MarksGrade, Verdict
from victim_api import clients, watermarks
from victim_api.marks import exhibits, losses
from victim_api.marks.draws import WitnessLink
from victim_api.owner_scheme import (
    Accusation,
    Naming,
    NothingToOpen,
    OwnerScheme,
    Party,
    Preparation,
    ReadyClaim,
    Report,
    Scope,
)
from victim_api.registry import Registration


class _AtFiling(Message):
    version: Literal[1] = 1
    shared: dict[str, int]  # how many marks of each client's log others had received


class MarksOwner(OwnerScheme):
    name = NAME

    def prepare(self, preparation: Preparation) -> Report:
        raise InvalidInput("marks need no sample: register the model, and serve it through the gateway")

    def is_served(self, claimed: Registration, current: Registration) -> bool:
        return claimed.series == current.series

    def can_name(self, party: Party, version: Registration, scope: Scope) -> bool:
        return True

    def claim(self, party: Party, version: Registration, accusation: Accusation) -> ReadyClaim | None:
        with party.database.read() as db:
            grades = exhibits.grades(db, version)
        if not grades or accusation.grade == "self-drawn":
            return None
        best: MarksGrade = accusation.grade or ("witnessed" if "witnessed" in grades else "self-attested")
        logged, lost = None, 0
        if best == "witnessed":
            logged = _settled_log(party, version)
            lost = len(losses.find(party.database, version, WitnessLink(party.judge, version)).commitments)
        else:
            watermarks.commit(party.home, party.database, version.name)
        try:
            with party.database.snapshot() as db:
                document, shown = exhibits.claim(
                    db, version, accusation.suspect, best, accusation.scope, logged
                )
                return ReadyClaim(document, shown, lost, _AtFiling(shared=exhibits.shared_marks(db, version)))
        except NotFound as error:
            raise NothingToOpen(f"{error}; {losses.warning(lost)}" if lost else str(error)) from None

    def add_to_contest(
        self, party: Party, model: Registration, served: int | None, opening: Opening, shown: Exhibits
    ) -> tuple[Opening, Exhibits]:
        logged = _settled_log(party, model)
        with party.database.snapshot() as db:
            opening, with_marks = exhibits.contest(db, model, logged, sum(map(len, shown.more.values())))
        return opening, replace(with_marks, more=shown.more)

    def naming(self, party: Party, version: Registration, verdict: Verdict) -> Naming:
        """Where the verdict does not say who is named, or no longer can, the gateway's own records decide.

        A suspect that passes the judge's queries on to this gateway receives their marks during the hearing.
        """
        names = {
            version.pseudonym(name).hex(): name for name in clients.seen(party.database, version.commitment)
        }
        note = party.home.filings / f"{verdict.case}.json"
        before, found = files.read(note, _AtFiling).shared if note.exists() else {}, Naming(names)
        with party.database.read() as db:
            now = exhibits.shared_marks(db, version)
            for client in (log.client for log in verdict.logs if log.client and log.state == "demonstrated"):
                others = exhibits.recipients_of(db, version, name := names.get(client, client))
                was_shared_since = now.get(name, 0) > before.get(name, 0)
                if not others if verdict.named is None else client in verdict.named and not was_shared_since:
                    found.named.append(name)
                else:
                    found.shared[name] = others
        return found


def _settled_log(party: Party, version: Registration) -> set[bytes] | None:
    """The commitments in the witness's log, once every draw that was asked for has been heard."""
    witness = WitnessLink(party.judge, version)
    witness.settle(party.database)
    return {bytes.fromhex(draw.commitment) for draw in witness.log(0, witness.log_length())} or None
