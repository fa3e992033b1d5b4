"""The gateway's own tint, marker and store for a party of the simulated court, in memory."""

import random
from dataclasses import replace
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np

from attacks.forger import Filing, Forger
from attacks.simulation import SimulatedCourt
from dawn import protocol
from dawn.filings import Exhibits, Opening
from dawn.inference.model import tokenizer_of
from dawn.inference.suspect import Suspect
from dawn.schemes.marks.rankings import Rankings
from dawn.schemes.tint import NAME
from dawn.schemes.tint.options import TintOptions
from dawn.schemes.tint.serving import Tinting
from dawn.service.database import IN_MEMORY
from dawn.service.home import Home
from victim_api import erasure, schema
from victim_api.clients import name_digest
from victim_api.intake.training_sample import TrainingSample
from victim_api.marks import exhibits
from victim_api.marks.draws import WitnessLink
from victim_api.marks.marker import Marker
from victim_api.marks.trigger import Trigger
from victim_api.owner_scheme import Scope
from victim_api.registry import Secrets, Unpublished
from victim_api.settings import Settings
from victim_api.tint import exhibits as tint_exhibits
from victim_api.tint import protection
from victim_api.tint.report import TintReport

_NOWHERE = Home(Path())


class _Judge:
    def __init__(self, simulation: SimulatedCourt, owner: str) -> None:
        self._witness, self._owner = simulation.witness, owner
        self.signing_key = simulation.keys.signing.public_key().public_bytes_raw().hex()

    def enrol(self, model: bytes, token: str, seconds: float) -> None:
        self._witness.enrol(self._owner, model, sha256(token.encode()).digest())

    def draw(self, token: str, request: protocol.DrawRequest, seconds: float) -> protocol.Draws:
        return self._witness.draw(token, request)

    def read_log(self, token: str, start: int, seconds: float) -> protocol.LogPage:
        return self._witness.page(token, start)


class SimulatedGateway:
    """It is the `Holder` of its own tint."""

    def __init__(
        self,
        simulation: SimulatedCourt,
        party: Forger,
        rate: float | None = None,
        show: str = "scores",
        marker: type[Marker] = Marker,
    ) -> None:
        """Without a `rate` it makes no marks."""
        stored = Secrets(owner=party.owner, card=party.card, salt=party.salt.hex(), key=party.key.hex())
        self.registration = own = Unpublished("model", 1, _NOWHERE.path, stored, party.file)
        self.card, self.kept, self.pseudonym = own.card, own.kept, own.pseudonym
        if hidden := simulation.hidden_layers.get(party.file):
            own.mapping = partial(own.card.input_kind.mapping, own.key, own.card.mapping, hidden)  # type: ignore[method-assign]
        self._model, self._rate, self._random = party.model, rate, random.Random(party.salt)
        self.tokenize = tokenizer_of(party.model)
        self._database = schema.connect(_NOWHERE, IN_MEMORY)
        self._witness = WitnessLink(_Judge(simulation, party.owner), own)
        self._witness.reconnect()
        self.draw = self._witness.table
        self._tinting: Tinting | None = None
        self._clients: dict[str, bytes] = {}
        settings = Settings(_NOWHERE, rate=rate, show=show, hide_latency=False)
        self._marker_for = partial(
            marker, settings, own, self._database, self._witness, lambda *_: None, self._model
        )
        self._mark(is_served=True)

    def tint(
        self, material: TrainingSample, options: TintOptions | None = None, witnessed: bool = True
    ) -> TintReport:
        """As `dawn protect` does."""
        witness = self._witness if witnessed else None
        chance = np.random.default_rng(int.from_bytes(self.registration.key))
        done = protection.protect(
            self.registration, self._model, witness, material, options or TintOptions(), chance
        )
        self._tinting = Tinting(self, self.kept(NAME) or b"")
        self._mark(is_served=False)
        return done

    def client_number(self, client: str) -> bytes:
        self._clients[client] = number = self.registration.client_number(name_digest(client))
        return number

    def foreign_answers(self) -> None:
        return None

    def _mark(self, is_served: bool) -> None:
        if self.card.labels:
            self.marker = self._marker_for(is_served)
            self.marker.rankings = Rankings(self._random)

    def __call__(self, rows: np.ndarray, client: str = "client") -> np.ndarray:
        values = self.tinted(rows, client)
        return self.marker.mark(client, rows, values)[0] if self._rate else values

    def tinted(self, rows: np.ndarray, client: str = "client") -> np.ndarray:
        values = self._model(rows)
        return self._tinting.apply(client, rows, values) if self._tinting else values

    def tint_claim(self, suspect: Suspect, *clients: str) -> Filing:
        return tint_exhibits.claim(self.registration, suspect, list(map(self.client_number, clients)))

    def erase(self, client: str) -> None:
        erasure.erase(self._database, erasure.of_client(client))

    def erase_older_than(self, days: float) -> None:
        erasure.erase(self._database, erasure.older_than(days))

    def triggers(self) -> list[Trigger]:
        with self._database.read() as db:
            return list(map(Trigger.of, db.execute(schema.triggers.select().order_by("number")).mappings()))

    def claim(self, suspect: Suspect, *clients: str, pooled: bool = False) -> Filing:
        with self._database.snapshot() as db:
            return exhibits.claim(db, self.registration, suspect, "witnessed", Scope(clients, pooled))

    def sweep(self, suspect: Suspect, part: tuple[int, int]) -> Filing:
        with self._database.snapshot() as db:
            return exhibits.claim(db, self.registration, suspect, "witnessed", Scope(part=part))

    def contest(self) -> tuple[Opening, Exhibits]:
        with self._database.snapshot() as db:
            opening, shown = exhibits.contest(db, self.registration)
        more = tint_exhibits.design(self.registration)
        return opening, replace(
            shown, more=more and more | tint_exhibits.clients(list(self._clients.values()))
        )
