"""The accused's statements and retests, and a copy of the board."""

import sqlalchemy as sa
from alembic import op

revision = "3"
down_revision = "2"


def upgrade() -> None:
    op.add_column("cases", sa.Column("retest", sa.Boolean()))
    op.add_column("cases", sa.Column("accused", sa.Text()))
    op.create_table(
        "statements",
        sa.Column("case_id", sa.Text(), primary_key=True),
        sa.Column("digest", sa.LargeBinary(), primary_key=True),
        sa.Column("filed", sa.Double(), nullable=False),
        sa.Column("signed", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "board_entries",
        sa.Column("number", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("block", sa.BigInteger(), nullable=False),
        sa.Column("block_hash", sa.Text(), nullable=False),
        sa.Column("timestamp", sa.BigInteger(), nullable=False, index=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("sender", sa.Text(), nullable=False, index=True),
        sa.Column("commitment", sa.Text(), nullable=False, index=True),
        sa.Column("count", sa.Text(), nullable=False),
        sa.Column("overturns", sa.Boolean(), nullable=False),
    )
