"""The judge's tables. A change here needs a migration."""

from pathlib import Path

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, LargeBinary, Text

from dawn.service.database import Database, Serial

metadata = sa.MetaData()

enrolments = sa.Table(
    "enrolments",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("owner", Text, nullable=False),
    Column("model", LargeBinary, nullable=False),
    Column("token_digest", LargeBinary, nullable=False, unique=True),
    Column("draws", BigInteger, nullable=False),
    Column("clients", BigInteger, nullable=False),
    Column("checkpointed", BigInteger, nullable=False),
    Column("on_board", BigInteger),  # the board's sum over the model's checkpoints, when they last agreed
    sa.UniqueConstraint("owner", "model"),
)
# `number` runs across owners. The pooled log has the empty name.
logs = sa.Table(
    "logs",
    metadata,
    Column("number", Serial, primary_key=True),
    Column("enrolment", BigInteger, nullable=False),
    Column("name", LargeBinary, nullable=False),
    Column("day", BigInteger, nullable=False),
    Column("drawn_today", BigInteger, nullable=False),
    sa.UniqueConstraint("enrolment", "name"),
)
draws = sa.Table(
    "draws",
    metadata,
    Column("enrolment", BigInteger, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("client", LargeBinary, nullable=False),
    Column("commitment", LargeBinary, nullable=False),
    Column("seed", LargeBinary, nullable=False),
    Column("drawn_at", Double),
    sa.UniqueConstraint("enrolment", "commitment"),
)
hearings = sa.Table(
    "hearings",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("model", LargeBinary, primary_key=True),
    Column("name", LargeBinary, primary_key=True),
    Column("count", BigInteger, nullable=False),
)
cases = sa.Table(
    "cases",
    metadata,
    Column("id", Text, primary_key=True),
    Column("party", Text, nullable=False, index=True),
    Column("model", LargeBinary, nullable=False),
    Column("contests", Text, index=True),
    Column("digest", LargeBinary, nullable=False),  # of the sealed filing
    Column("filed", Double, nullable=False),
    Column("lease", Text),  # names the attempt that may decide it
    Column("free_at", Double, nullable=False),  # when another attempt may begin
    Column("deaths", BigInteger, nullable=False),
    Column("note", Text, nullable=False),
    Column("verdict", LargeBinary),
    Column("decided", Double, index=True),
    Column("anchored", Boolean, nullable=False),
    Column("keep_until", Double, index=True),  # None once nothing sealed is left
    Column("window_end", Double),  # once the accused has notice
    Column("notice_due", Double, index=True),  # when to post the notice again, until its origin answers
    Column("retest", Boolean),  # of the case that it `contests`
    Column("accused", Text),  # an address that the operator knows to speak for the API
    # How often each link to the case's page has been replaced: its filer's, and the other side's.
    Column("filer_links", BigInteger),
    Column("other_links", BigInteger),
)
# What each address has lately used of the operator's allowance, and what is left of its payments.
accounts = sa.Table(
    "accounts",
    metadata,
    Column("party", Text, primary_key=True),
    Column("gas", Double, nullable=False),
    Column("bytes", Double, nullable=False),
    Column("credit", BigInteger, nullable=False),  # in gas
    Column("as_of", Double, nullable=False),
)
payments = sa.Table(
    "payments",
    metadata,
    Column("party", Text, primary_key=True),
    Column("reference", LargeBinary, primary_key=True),  # of a transaction, or of a model on the board
    Column("gas", BigInteger, nullable=False),
)

statements = sa.Table(
    "statements",
    metadata,
    Column("case_id", Text, primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("filed", Double, nullable=False),
    Column("signed", LargeBinary, nullable=False),
)

# A copy of the board for its page. No verdict rests on it.
board_entries = sa.Table(
    "board_entries",
    metadata,
    Column("number", BigInteger, primary_key=True, autoincrement=False),
    Column("block", BigInteger, nullable=False),
    Column("block_hash", Text, nullable=False),
    Column("timestamp", BigInteger, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("sender", Text, nullable=False, index=True),
    Column("commitment", Text, nullable=False, index=True),
    Column("count", Text, nullable=False),  # anyone may post one that no signed integer holds
    Column("overturned", Text, index=True),  # the digest that it overturns
)
sealed = sa.Table(
    "sealed",
    metadata,
    Column("case_id", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("part", BigInteger, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)


def connect(url: str | Path) -> Database:
    return Database(url, Path(__file__).parent / "migrations", "judge_version")
