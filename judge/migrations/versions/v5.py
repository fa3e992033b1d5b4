"""What parties have used and paid, links that can be revoked, and which verdict an entry overturns."""

import sqlalchemy as sa
from alembic import op

revision = "5"
down_revision = "4"


def upgrade() -> None:
    op.add_column("cases", sa.Column("filer_links", sa.BigInteger()))
    op.add_column("cases", sa.Column("other_links", sa.BigInteger()))
    op.create_table(
        "accounts",
        sa.Column("party", sa.Text(), primary_key=True),
        sa.Column("gas", sa.Double(), nullable=False),
        sa.Column("bytes", sa.Double(), nullable=False),
        sa.Column("credit", sa.BigInteger(), nullable=False),
        sa.Column("as_of", sa.Double(), nullable=False),
    )
    op.create_table(
        "payments",
        sa.Column("party", sa.Text(), primary_key=True),
        sa.Column("reference", sa.LargeBinary(), primary_key=True),
        sa.Column("gas", sa.BigInteger(), nullable=False),
    )
    op.add_column("board_entries", sa.Column("overturned", sa.Text()))
    op.create_index("ix_board_entries_overturned", "board_entries", ["overturned"])
    op.execute("DELETE FROM board_entries")  # it is only a copy, and is read from the chain again
    op.drop_column("board_entries", "overturns")
