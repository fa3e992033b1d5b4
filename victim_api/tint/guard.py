"""A protected model never answers without its tint, whatever state a gateway's home is in."""

import sqlalchemy as sa

from dawn.errors import InvalidInput, Unavailable
from dawn.inference.model import Model
from dawn.schemes.tint import NAME, serving
from dawn.schemes.tint.design import Design
from dawn.service.database import Database
from dawn.service.home import Home
from victim_api import registry
from victim_api.intake import scores
from victim_api.registry import Registration
from victim_api.schema import protected


class Guard:
    """Replicas learn through their database that a model is protected, since a home may be an old copy."""

    def __init__(self, home: Home, database: Database, registration: Registration, model: Model) -> None:
        """Raises InvalidInput or Unavailable if this version must not be served."""
        self._database, self._registration = database, registration
        self._key = {"owner": registration.stored.owner, "name": registration.name}
        self._is_tinted, self._is_behind = registration.has(NAME), False
        if self._is_tinted:
            packed = serving.unpack(registration.kept(NAME) or b"")[0]
            scores.refuse_tag_values(model, Design.unpack(packed, registration.card).probes)
        elif registry.is_protected(home, registration.name):
            raise InvalidInput(
                f"{registration.name} is protected, but version {registration.version} has no tint: run "
                "`dawn protect` on its file, or `dawn model rollback`"
            )
        self.ask_replicas()
        self.check()

    def tell_replicas(self) -> None:
        """Call it before the first answer."""
        if self._is_tinted and not self._is_recorded():
            with self._database.write() as db:
                db.execute(self._database.insert_new(protected), self._key)

    def ask_replicas(self) -> None:
        if not self._is_tinted and self._is_recorded():
            self._is_behind = True

    def check(self, has_table: bool = False) -> None:
        """`has_table` says that the witness has drawn a table for this very version."""
        if self._is_behind or (has_table and not self._is_tinted):
            raise Unavailable(
                f"{self._registration.name} has a tint that this home lacks: copy the newer home here, and "
                "start the gateway again"
            )

    def _is_recorded(self) -> bool:
        with self._database.read() as db:
            return db.execute(sa.select(protected).filter_by(**self._key)).first() is not None
