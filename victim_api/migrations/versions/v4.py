"""The models that some replica has served with a tint, and the clients that were erased."""

import sqlalchemy as sa
from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.create_table(
        "protected",
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
    )
    op.create_table("erased_clients", sa.Column("digest", sa.LargeBinary(), primary_key=True))
