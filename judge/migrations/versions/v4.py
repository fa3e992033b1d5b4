"""Every verdict is signed in one format, so a case no longer records its filer's."""

from alembic import op

revision = "4"
down_revision = "3"


def upgrade() -> None:
    op.drop_column("cases", "format")
