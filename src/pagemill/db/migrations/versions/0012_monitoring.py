"""What workers report of their rate and their obstacles, pages by recogniser and flag, and structure time."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    for name in ("pages_per_second", "busy_share", "working_seconds", "stalled_seconds"):
        op.add_column("roles", sa.Column(name, sa.Double(), server_default="0", nullable=False))
    op.add_column("roles", sa.Column("refused_profiles", sa.Text(), server_default="{}", nullable=False))
    op.add_column("roles", sa.Column("disk_full", sa.Boolean(), server_default=sa.false(), nullable=False))
    op.add_column(
        "throughput", sa.Column("structure_seconds", sa.Double(), server_default="0", nullable=False)
    )
    op.create_table(
        "page_totals",
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("pages", sa.BigInteger(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("device_id", "label", "value", name="page_totals_pk"),
    )
    failed = sa.text("state = 'failed'")
    op.create_index("pages_failed", "pages", ["job_id", "id"], sqlite_where=failed, postgresql_where=failed)
