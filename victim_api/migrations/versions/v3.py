"""Rotating keys, quotas, usage by day, the warning of copying, and the ages of triggers and of the memo."""

import time

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("clients", sa.Column("old_digest", sa.LargeBinary()))
    op.add_column("clients", sa.Column("old_until", sa.Double()))
    op.add_column("clients", sa.Column("per_minute", sa.BigInteger()))
    op.add_column("clients", sa.Column("per_day", sa.BigInteger()))
    op.create_index("ix_clients_old_digest", "clients", ["old_digest"])
    op.add_column("series", sa.Column("rows", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("unmarked", sa.Column("seen", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column("triggers", sa.Column("made", sa.Double()))
    op.execute(sa.text("UPDATE triggers SET made = :now").bindparams(now=time.time()))  # at the latest
    op.create_table(
        "allowances",
        sa.Column("client", sa.Text(), primary_key=True),
        sa.Column("seconds", sa.BigInteger(), primary_key=True),
        sa.Column("period", sa.BigInteger(), nullable=False),
        sa.Column("taken", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "daily",
        sa.Column("day", sa.BigInteger(), primary_key=True),
        sa.Column("model", sa.LargeBinary(), primary_key=True),
        sa.Column("client", sa.Text(), primary_key=True),
        sa.Column("queries", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "habits",
        sa.Column("model", sa.LargeBinary(), primary_key=True),
        sa.Column("client", sa.Text(), primary_key=True),
        sa.Column("windows", sa.BigInteger(), nullable=False),
        sa.Column("shares", sa.LargeBinary(), nullable=False),
        sa.Column("updated", sa.Double(), nullable=False),
    )
