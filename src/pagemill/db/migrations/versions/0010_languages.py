"""The languages that each worker has data for, and what to install for a page that none could read."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("roles", sa.Column("language_data", sa.Text(), server_default="", nullable=False))
    op.add_column("results", sa.Column("advice", sa.Text(), nullable=True))
