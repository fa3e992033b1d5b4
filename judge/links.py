"""Links to a case's page. Its filer has one and the other side another, so each can revoke only its own."""

import hmac
from typing import Literal

import sqlalchemy as sa

from dawn.service.database import Database
from judge.keys import Keys
from judge.schema import cases

Holder = Literal["filer", "other"]
HOLDERS: tuple[Holder, ...] = ("filer", "other")


class Links:
    def __init__(self, database: Database, keys: Keys, site: str) -> None:
        self._database, self._keys, self._site = database, keys, site

    def of(self, case: sa.Row, holder: Holder) -> str:
        """Anyone who has it can open the page."""
        return f"{self._site}/cases/{case.id}/{self._key(case, holder)}"

    def opens(self, case: sa.Row, key: str) -> bool:
        return any(hmac.compare_digest(key.encode(), self._key(case, holder).encode()) for holder in HOLDERS)

    def replace(self, case: str, holder: Holder) -> str:
        """Revoke a link, and return the new one."""
        column = cases.c[f"{holder}_links"]
        replaced = cases.update().where(cases.c.id == case).values({column: sa.func.coalesce(column, 0) + 1})
        with self._database.write() as db:
            return self.of(db.execute(replaced.returning(cases)).one(), holder)

    def _key(self, case: sa.Row, holder: Holder) -> str:
        replaced = getattr(case, f"{holder}_links") or 0
        is_first = holder == "filer" and not replaced
        return self._keys.page_key(case.id if is_first else f"{case.id} {holder} {replaced}")
