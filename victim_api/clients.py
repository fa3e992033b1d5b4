"""Who is asking. Keys are stored as digests, and shown once."""

import secrets
import time
from dataclasses import dataclass
from hashlib import sha256

import sqlalchemy as sa

from dawn import limits
from dawn.errors import InvalidInput, NotFound, Throttled, Unauthorized
from dawn.keyed import name_digest
from dawn.service.database import Database
from victim_api.quotas import Quotas
from victim_api.schema import clients, erased_clients, usage

_CACHE_SECONDS = 1.0
_RENEWED_SECONDS = 0.8 * _CACHE_SECONDS
_FORGOTTEN_SECONDS = 60
_LONGEST_OVERLAP = 366 * 86_400


def _checked(name: str) -> str:
    if not (0 < len(name) <= limits.CLIENT_NAME and name.isprintable() and name == name.strip()):
        raise InvalidInput(
            f"a client's name must be 1 to {limits.CLIENT_NAME} printable characters, unpadded"
        )
    return name


def _row(name: str) -> dict:
    return {"name": _checked(name), "revoked": False, "throttled_until": 0}


def _was_erased(db: sa.Connection, name: str) -> bool:
    return db.execute(sa.select(erased_clients).filter_by(digest=name_digest(name))).first() is not None


def erased(database: Database) -> list[bytes]:
    """The digests of the erased clients' names."""
    with database.read() as db:
        return list(db.scalars(sa.select(erased_clients.c.digest).order_by(erased_clients.c.digest)))


def _new_key() -> str:
    return "dawn_" + secrets.token_urlsafe(32)


def add(database: Database, name: str) -> str:
    """A key for a new client, or for one that was revoked."""
    key = _new_key()
    with database.write() as db:
        if _was_erased(db, _checked(name)):
            raise InvalidInput(
                f"a client named {name} was erased, and its watermarks remain: choose another name"
            )
        db.execute(database.insert_new(clients), _row(name))
        keyless = clients.update().where(clients.c.name == name, clients.c.key_digest.is_(None))
        if not db.execute(keyless, {"key_digest": sha256(key.encode()).digest(), "revoked": False}).rowcount:
            raise InvalidInput(f"the client {name} has a key already; replace it with `dawn client rotate`")
    return key


def rotate(database: Database, name: str, overlap: float) -> tuple[str, float]:
    """A new key, and until when the present one works too. Any older one stops."""
    if not 0 <= overlap <= _LONGEST_OVERLAP:
        raise InvalidInput("the overlap must be from 0 hours to a year")
    key, until = _new_key(), time.time() + overlap
    changes = {
        "old_digest": clients.c.key_digest,
        "old_until": until,
        "key_digest": sha256(key.encode()).digest(),
    }
    keyed = clients.update().where(clients.c.name == _checked(name), clients.c.key_digest.is_not(None))
    with database.write() as db:
        if not db.execute(keyed.values(changes)).rowcount:
            raise NotFound(f"there is no client named {name} with a key: see `dawn client list`")
    return key, until


def limit(database: Database, name: str, per_minute: int | None, per_day: int | None) -> sa.Row:
    """In rows. None leaves a limit as it is, and 0 lifts it."""
    given = {"per_minute": per_minute, "per_day": per_day}
    changes = {"name": name} | {column: value or None for column, value in given.items() if value is not None}
    with database.write() as db:
        named = clients.update().where(clients.c.name == _checked(name))
        if client := db.execute(named.values(changes).returning(clients)).first():
            return client
    raise NotFound(f"there is no client named {name}")


def revoke(database: Database, name: str) -> None:
    """Returns once every gateway refuses the client. Its triggers stay."""
    with database.write() as db:
        named = clients.update().where(clients.c.name == _checked(name))
        if not db.execute(named, {"key_digest": None, "old_digest": None, "revoked": True}).rowcount:
            raise NotFound(f"there is no client named {name}")
    time.sleep(_CACHE_SECONDS)


def listed(database: Database) -> dict[str, bool]:
    """Each client, and whether it is revoked."""
    return {row.name: row.revoked for row in every(database)}


def every(database: Database) -> list[sa.Row]:
    with database.read() as db:
        return list(db.execute(sa.select(clients).order_by(clients.c.name)))


@dataclass(slots=True)
class _Cached:
    client: sa.Row
    read: float
    is_due: bool = False  # one request is on its way to read it again


class Gate:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._cache: dict[bytes | str, _Cached] = {}
        self._swept = 0.0
        self.quotas = Quotas(database)

    def by_key(self, key: str) -> str:
        return self._admit(sha256(key.encode()).digest())

    def by_name(self, name: str) -> str:
        """For a name that a trusted proxy vouches for. A new one becomes a client."""
        return self._admit(_checked(name))

    def known(self, value: bytes | str) -> str | None:
        """From the cache alone, and only if it has no limit. `value` is a name, or the digest of a key."""
        if (cached := self._cache.get(value)) is None:
            return None
        age, client = time.monotonic() - cached.read, cached.client
        if age > _CACHE_SECONDS or (age > _RENEWED_SECONDS and not cached.is_due):
            cached.is_due = True  # so the rest of a busy client's requests never find it expired
            return None
        if client.per_minute or client.per_day or client.throttled_until > time.time():
            return None
        return client.name

    def throttle(self, name: str, seconds: float) -> None:
        """All of its requests: if only marked ones were refused, that would point them out."""
        with self._database.write() as db:
            db.execute(
                clients.update().where(clients.c.name == name), {"throttled_until": time.time() + seconds}
            )
        self._cache = {}

    def _admit(self, value: bytes | str) -> str:
        if (now := time.monotonic()) > self._swept + _FORGOTTEN_SECONDS:
            self._cache, self._swept = {}, now
        cached = self._cache.get(value)
        client = (
            cached.client if cached and now - cached.read <= _RENEWED_SECONDS else self._renew(value, now)
        )
        if (wait := client.throttled_until - time.time()) > 0:
            raise Throttled("this client has used its quota for today", wait)
        return client.name

    def _renew(self, value: bytes | str, now: float) -> sa.Row:
        cache = self._cache  # taken first, so that a row from before a throttle does not outlive it
        client = self._find(value)
        if client is None and isinstance(value, str):
            with self._database.write() as db:
                if not _was_erased(db, value):
                    db.execute(self._database.insert_new(clients), _row(value))
            client = self._find(value)
        if client is None or client.revoked:
            cache.pop(value, None)
            raise Unauthorized("the API key is missing, wrong or revoked")
        cache[value] = _Cached(client, now)
        return client

    def _find(self, value: bytes | str) -> sa.Row | None:
        """By a name, or the digest of a key."""
        named = clients.c.name == value
        if isinstance(value, bytes):
            overlaps = (clients.c.old_digest == value) & (clients.c.old_until > time.time())
            named = (clients.c.key_digest == value) | overlaps
        with self._database.read() as db:
            if client := db.execute(sa.select(clients).where(named)).first():
                self.quotas.learn(client.name, client.per_minute, client.per_day)
            return client


def seen(database: Database, model: bytes) -> dict[str, bool]:
    """The listed clients, and any other name under which this model was queried."""
    with database.read() as db:
        used = list(db.scalars(sa.select(usage.c.client).filter_by(model=model).order_by(usage.c.client)))
    return dict.fromkeys(used, False) | listed(database)
