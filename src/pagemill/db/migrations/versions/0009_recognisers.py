"""Recognisers, their training from the console, and which of them read each result."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("results", sa.Column("recogniser", sa.Text()))
    op.create_table(
        "recognisers",
        sa.Column("name", sa.Text()),
        sa.Column("version", sa.Integer(), autoincrement=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("facts", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("name", "version", name="recognisers_pk"),
    )
    op.create_table(
        "trainings",
        sa.Column("id", sa.Text()),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("done", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("total", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("due", sa.Double(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("recogniser", sa.Text()),
        sa.Column("report", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="trainings_pk"),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="trainings_job_id_fk", ondelete="CASCADE"),
    )
    running = sa.text("state = 'running'")
    op.create_index(
        "trainings_running",
        "trainings",
        ["state"],
        unique=True,
        sqlite_where=running,
        postgresql_where=running,
    )
