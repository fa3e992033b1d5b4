"""What the judge spends on parties: no more than its operator allows, and then no more than they have paid.

The operator allows so much gas and disk a day, of which one address gets a quarter at most. An allowance
refills evenly. Beyond it, a party draws on its credit: the gas that it spent to register its models, and the
ether that it sent to the judge. So whatever addresses a stranger makes, in any time of T days the judge is
out of pocket by at most T + 1 days' allowance.
"""

import math
import time
from typing import Any, Literal

import sqlalchemy as sa
from sqlalchemy import bindparam

from dawn.errors import Unpaid
from dawn.service.database import Database, fetch
from judge.schema import accounts, payments
from judge.settings import Settings

Resource = Literal["gas", "bytes"]

# In gas, on the board. Each is a little more than a transaction of its own takes.
VERDICT_GAS = 52_000
CHECKPOINT_GAS = 100_000
OVERTURNING_GAS = 23_000  # beside the verdict that does it. The claim pays, since it can fall only once.
REGISTRATION_GAS = VERDICT_GAS  # which a party has spent on each of its models
BYTES_PER_GAS = 100  # what credit buys of the disk
CASE_BYTES = 2048  # for a case's rows, beside its filing and its verdict
ROW_BYTES = 256  # for a draw or a log, with its indexes

_OPERATOR = ""  # the account of all addresses together
_SHARES = 4
_DAY = 86_400


class Budget:
    def __init__(self, database: Database, settings: Settings, is_gas_free: bool) -> None:
        """A development chain gives gas away, so there only the disk is counted."""
        self._database, self._is_gas_free = database, is_gas_free
        self._daily: dict[Resource, int] = {"gas": settings.daily_gas, "bytes": settings.daily_bytes}
        self._sponsored = {address.lower() for address in settings.sponsored}
        # Compiled once: a draw is on the path of a gateway's answer.
        sql, own = database.sql, accounts.c.party == bindparam("party")
        self._open = sql(database.insert_new(accounts))
        self._read = sql(sa.select(accounts).where(own).with_for_update())
        self._write = sql(accounts.update().where(own), "gas", "bytes", "credit", "as_of")

    def spend(self, db: Any, party: str, gas: int = 0, size: int = 0, on_trust: bool = False) -> None:
        """In a `direct` transaction. Raises Unpaid, and writes nothing, if the party cannot afford it.

        What is taken `on_trust` may leave a debt, which bars the party until it has paid.
        """
        if party.lower() in self._sponsored:
            return
        operator, own = self._account(db, _OPERATOR), self._account(db, party)
        costs: dict[Resource, int] = {"gas": 0 if self._is_gas_free else gas, "bytes": size}
        for resource, cost in costs.items():
            free = min(cost, self._left(operator, own, resource)) if own["credit"] >= 0 else 0
            operator[resource] += free
            own[resource] += free
            own["credit"] -= math.ceil((cost - free) / (1 if resource == "gas" else BYTES_PER_GAS))
        if own["credit"] < 0 and not on_trust:
            raise Unpaid(
                f"the judge's free allowance for {party} is used up for now: wait, ask its operator to "
                f"sponsor you, or run `dawn pay {_rounded_up(-own['credit'])}`"
            )
        self._save(db, operator, own)

    def spare_gas(self, party: str, gas: int) -> bool:
        """Take gas for what can wait, if half of the allowance is then left for cases."""
        if self._is_gas_free or party.lower() in self._sponsored:
            return True
        with self._database.direct(durable=False) as db:
            operator, own = self._account(db, _OPERATOR), self._account(db, party)
            if can_spare := self._left(operator, own, "gas", share=0.5) >= gas:
                operator["gas"] += gas
                own["gas"] += gas
                self._save(db, operator, own)
        return can_spare

    def credit(self, party: str, reference: bytes, gas: int) -> int:
        """Count a payment once, however often it is shown. Returns the party's credit."""
        with self._database.write() as connection:
            paid = {"party": party, "reference": reference, "gas": min(gas, 2**50)}
            added = connection.scalar(self._database.insert_new(payments).returning(payments.c.gas), paid)
            db = connection.connection.cursor()
            self._account(db, _OPERATOR)  # whose lock guards every account
            own = self._account(db, party)
            own["credit"] += added or 0
            self._save(db, own)
        return own["credit"]

    def _left(
        self, operator: dict[str, Any], own: dict[str, Any], resource: Resource, share: float = 1
    ) -> int:
        daily = share * self._daily[resource]
        return int(max(0, min(daily - operator[resource], daily / _SHARES - own[resource])))

    def _account(self, db: Any, party: str) -> dict[str, Any]:
        """Locked, and with what has been refilled since it was last used."""
        now, name = time.time(), {"party": party}
        if not (found := fetch(db, self._read, name)):
            fresh = name | {"gas": 0.0, "bytes": 0.0, "credit": 0, "as_of": now}
            if party != _OPERATOR:  # a refused stranger leaves no row
                return fresh
            db.execute(self._open, fresh)
            found = fetch(db, self._read, name)
        account, days = found[0], max(0, now - found[0]["as_of"]) / _DAY
        for resource, daily in self._daily.items():
            account[resource] = max(0, account[resource] - days * daily / (_SHARES if party else 1))
        return account | {"as_of": now}

    def _save(self, db: Any, *changed: dict[str, Any]) -> None:
        for account in changed:
            if not db.execute(self._write, account).rowcount:
                db.execute(self._open, account)


def _rounded_up(gas: int) -> int:
    """Others may take what is left of the allowance while the payment is on its way."""
    return (gas // 200_000 + 1) * 200_000
