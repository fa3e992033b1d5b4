"""The gateway's tables. A change here needs a migration."""

import sqlite3
from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import BigInteger, Column, Double, LargeBinary, Text

from dawn.service.database import Database
from dawn.service.home import Home

metadata = sa.MetaData()

clients = sa.Table(
    "clients",
    metadata,
    Column("name", Text, primary_key=True),
    Column("key_digest", LargeBinary, unique=True),  # None: revoked, or named by a trusted header
    Column("revoked", sa.Boolean, nullable=False),
    Column("throttled_until", Double, nullable=False),
    Column("old_digest", LargeBinary, index=True),  # of the key before a rotation
    Column("old_until", Double),
    Column("per_minute", BigInteger),  # rows; None for no limit
    Column("per_day", BigInteger),
)

# Nobody may use an erased client's name again: it would be let back in, and get that client's table.
erased_clients = sa.Table("erased_clients", metadata, Column("digest", LargeBinary, primary_key=True))

# The models that some replica has served with a tint. No replica serves them without one.
protected = sa.Table(
    "protected", metadata, Column("owner", Text, primary_key=True), Column("name", Text, primary_key=True)
)

# What workers have taken of a limited client's present minute and day.
allowances = sa.Table(
    "allowances",
    metadata,
    Column("client", Text, primary_key=True),
    Column("seconds", BigInteger, primary_key=True),
    Column("period", BigInteger, nullable=False),
    Column("taken", BigInteger, nullable=False),
)
# Its row is the lock under which a series' answers are decided.
series = sa.Table(
    "series",
    metadata,
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    Column("triggers", BigInteger, nullable=False),
    Column("rows", BigInteger, nullable=False, server_default="0"),  # decided so far: the memo's clock
)
triggers = sa.Table(
    "triggers",
    metadata,
    Column("series", BigInteger, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("model", LargeBinary, nullable=False),
    Column("client", Text, nullable=False),
    Column("grade", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("hash", LargeBinary, nullable=False),
    Column("sketch", LargeBinary, nullable=False),
    Column("record", LargeBinary, nullable=False),
    Column("seed", LargeBinary),  # its draw
    Column("position", BigInteger),
    Column("receipt", LargeBinary),
    Column("ranking", LargeBinary),
    Column("input", LargeBinary, nullable=False),
    Column("made", Double),
    sa.Index("triggers_by_hash", "series", "hash"),
    sa.Index("triggers_by_client", "model", "client", "grade", "state"),
)
# Every client beyond the first who was given a trigger's mark.
UNKNOWN_CLIENT = ""  # stands for those from before recipients were recorded
recipients = sa.Table(
    "recipients",
    metadata,
    Column("series", BigInteger, primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("client", Text, primary_key=True),
    sa.Index("recipients_by_client", "series", "client"),
)
# The memo: inputs that were answered unmarked, so that each stays so when a trigger appears beside it.
unmarked = sa.Table(
    "unmarked",
    metadata,
    Column("series", BigInteger, primary_key=True),
    Column("cell", BigInteger, primary_key=True),
    Column("hash", LargeBinary, primary_key=True),
    Column("sketch", LargeBinary, nullable=False),
    Column("seen", BigInteger, nullable=False, server_default="0"),  # the series' `rows` when it last came
    sqlite_with_rowid=False,
)
usage = sa.Table(
    "usage",
    metadata,
    Column("model", LargeBinary, primary_key=True),
    Column("client", Text, primary_key=True),
    Column("queries", BigInteger, nullable=False),
    Column("unwitnessed", BigInteger, nullable=False),  # selected, but the witness was down
    Column("dry", BigInteger, nullable=False),  # selected in dry mode
)
daily = sa.Table(
    "daily",
    metadata,
    Column("day", BigInteger, primary_key=True),  # since 1970, in UTC
    Column("model", LargeBinary, primary_key=True),
    Column("client", Text, primary_key=True),
    Column("queries", BigInteger, nullable=False),
)

# The shape of each client's recent queries, for the warning of copying.
habits = sa.Table(
    "habits",
    metadata,
    Column("model", LargeBinary, primary_key=True),
    Column("client", Text, primary_key=True),
    Column("windows", BigInteger, nullable=False),
    Column("shares", LargeBinary, nullable=False),
    Column("updated", Double, nullable=False),
)

commits = sa.Table(
    "commits",
    metadata,
    Column("model", LargeBinary, primary_key=True),
    Column("below", BigInteger, primary_key=True),  # it covers the triggers with lower numbers
    Column("root", LargeBinary, nullable=False),
    Column("watermarks", BigInteger, nullable=False),
)


def connect(home: Home, url: str | Path | sqlite3.Connection | None = None) -> Database:
    return Database(url or home.triggers, Path(__file__).parent / "migrations", "gateway_version")
