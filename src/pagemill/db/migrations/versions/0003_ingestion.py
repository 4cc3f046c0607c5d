"""Watched folders, their files and their jobs."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "watches",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), server_default="0", nullable=False),
        sa.Column("due", sa.Double(), server_default="0", nullable=False),
        sa.Column("scanned_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("watches_pk")),
    )
    op.create_table(
        "watched_files",
        sa.Column("watch_id", sa.Text(), nullable=False),
        sa.Column("location_hash", sa.LargeBinary(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.Column("modified_ns", sa.BigInteger(), nullable=False),
        sa.Column("waiting_since", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("watch_id", "location_hash", name=op.f("watched_files_pk")),
    )
    op.create_table(
        "watch_jobs",
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("watch_id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", name=op.f("watch_jobs_pk")),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name=op.f("watch_jobs_job_id_fk"), ondelete="CASCADE"
        ),
    )
