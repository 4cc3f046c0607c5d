"""Jobs, documents, pages, results and the fleet."""

import secrets

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "device_events",
        sa.Column("id", _ROW_ID, nullable=False),
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("device_events_pk")),
    )
    op.create_index("device_events_by_device", "device_events", ["device_id", "at"])
    op.create_table(
        "identity",
        sa.Column("id", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("identity_pk")),
    )
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("password", sa.LargeBinary(), nullable=True),
        sa.Column("priority", sa.SmallInteger(), nullable=False),
        sa.Column("walked", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("attempt", sa.Integer(), server_default="0", nullable=False),
        sa.Column("due", sa.Double(), server_default="0", nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("served_at", sa.Double(), server_default="0", nullable=False),
        sa.Column("documents_total", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("documents_open", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("documents_failed", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("documents_skipped", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("pages_total", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("pages_done", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("pages_failed", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("pages_reused", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("pages_flagged", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("cpu_seconds", sa.Double(), server_default="0", nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.CheckConstraint(
            "state IN ('active', 'paused', 'done', 'partial', 'failed', 'cancelled', 'deleting')",
            name=op.f("jobs_state_ck"),
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("jobs_pk")),
    )
    op.create_index("jobs_by_age", "jobs", ["created_at"])
    op.create_index("jobs_by_state", "jobs", ["state", "finished_at"])
    op.create_table(
        "results",
        sa.Column("id", _ROW_ID, nullable=False),
        sa.Column("key", sa.LargeBinary(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("flags", sa.Text(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("profile", sa.Text(), nullable=False),
        sa.Column("cpu_seconds", sa.Double(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("results_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index("results_by_key", "results", ["key"])
    op.create_table(
        "roles",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("provider", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("profile", sa.Text(), nullable=False),
        sa.Column("profiles", sa.Text(), nullable=False),
        sa.Column("lanes", sa.Integer(), nullable=False),
        sa.Column("trace", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("roles_pk")),
    )
    op.create_table(
        "throughput",
        sa.Column("minute", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("pages_read", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("pages_reused", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("pages_failed", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("cpu_seconds", sa.Double(), server_default="0", nullable=False),
        sa.Column("busy_seconds", sa.Double(), server_default="0", nullable=False),
        sa.Column("lines", sa.Double(), server_default="0", nullable=False),
        sa.Column("batch_rows", sa.Double(), server_default="0", nullable=False),
        sa.Column("decode_seconds", sa.Double(), server_default="0", nullable=False),
        sa.Column("detect_seconds", sa.Double(), server_default="0", nullable=False),
        sa.Column("recognise_seconds", sa.Double(), server_default="0", nullable=False),
        sa.Column("process_seconds", sa.Double(), server_default="0", nullable=False),
        sa.PrimaryKeyConstraint("minute", "device_id", name=op.f("throughput_pk")),
    )
    op.create_table(
        "documents",
        sa.Column("id", _ROW_ID, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("location", sa.LargeBinary(), nullable=False),
        sa.Column("location_hash", sa.LargeBinary(), nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("output_name", sa.LargeBinary(), nullable=False),
        sa.Column("skip_reason", sa.Text(), nullable=True),
        sa.Column("sha256", sa.Text(), nullable=True),
        sa.Column("size", sa.BigInteger(), nullable=True),
        sa.Column("modified_ns", sa.BigInteger(), nullable=True),
        sa.Column("pages_total", sa.Integer(), server_default="0", nullable=False),
        sa.Column("pages_open", sa.Integer(), server_default="0", nullable=False),
        sa.Column("attempt", sa.Integer(), server_default="0", nullable=False),
        sa.Column("due", sa.Double(), server_default="0", nullable=False),
        sa.Column("faults", sa.Integer(), server_default="0", nullable=False),
        sa.Column("blocked_since", sa.Double(), nullable=True),
        sa.Column("blocked_by", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "state IN ('new', 'reading', 'read', 'done', 'partial', 'failed', 'skipped')",
            name=op.f("documents_state_ck"),
        ),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("documents_job_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("documents_pk")),
        sa.UniqueConstraint("job_id", "location_hash", name=op.f("documents_job_id_location_hash_uq")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "documents_blocked",
        "documents",
        ["job_id"],
        sqlite_where=sa.text("blocked_by IS NOT NULL"),
        postgresql_where=sa.text("blocked_by IS NOT NULL"),
    )
    op.create_index("documents_by_job", "documents", ["job_id", "id"])
    op.create_index(
        "documents_new",
        "documents",
        ["job_id", "id"],
        sqlite_where=sa.text("state = 'new'"),
        postgresql_where=sa.text("state = 'new'"),
    )
    op.create_index(
        "documents_read",
        "documents",
        ["job_id", "id"],
        sqlite_where=sa.text("state = 'read'"),
        postgresql_where=sa.text("state = 'read'"),
    )
    op.create_table(
        "pages",
        sa.Column("id", _ROW_ID, nullable=False),
        sa.Column("document_id", _ROW_ID, nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("profile", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), server_default="0", nullable=False),
        sa.Column("faults", sa.Integer(), server_default="0", nullable=False),
        sa.Column("lost_leases", sa.Integer(), server_default="0", nullable=False),
        sa.Column("due", sa.Double(), nullable=True),
        sa.Column("blocked_since", sa.Double(), nullable=True),
        sa.Column("worker_id", sa.Text(), nullable=True),
        sa.Column("result_id", _ROW_ID, nullable=True),
        sa.Column("reused", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("flagged", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.CheckConstraint(
            "(due IS NULL) = (state IN ('waiting', 'done', 'failed'))", name=op.f("pages_due_ck")
        ),
        sa.CheckConstraint("state <> 'done' OR result_id IS NOT NULL", name=op.f("pages_done_has_result_ck")),
        sa.CheckConstraint(
            "state IN ('waiting', 'held', 'deferred', 'dispatched', 'running', 'done', 'failed')",
            name=op.f("pages_state_ck"),
        ),
        sa.ForeignKeyConstraint(["document_id"], ["documents.id"], name=op.f("pages_document_id_fk")),
        sa.ForeignKeyConstraint(["result_id"], ["results.id"], name=op.f("pages_result_id_fk")),
        sa.PrimaryKeyConstraint("id", name=op.f("pages_pk")),
        sa.UniqueConstraint("document_id", "number", name=op.f("pages_document_id_number_uq")),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "pages_by_result",
        "pages",
        ["result_id"],
        sqlite_where=sa.text("result_id IS NOT NULL"),
        postgresql_where=sa.text("result_id IS NOT NULL"),
    )
    op.create_index(
        "pages_due",
        "pages",
        ["state", "due"],
        sqlite_where=sa.text("due IS NOT NULL"),
        postgresql_where=sa.text("due IS NOT NULL"),
    )
    op.create_index(
        "pages_waiting",
        "pages",
        ["profile", "job_id", "id"],
        sqlite_where=sa.text("state = 'waiting'"),
        postgresql_where=sa.text("state = 'waiting'"),
    )
    op.create_table(
        "attempts",
        sa.Column("page_id", _ROW_ID, nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("worker_id", sa.Text(), nullable=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("charged", sa.Boolean(), nullable=False),
        sa.Column("ended_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["page_id"], ["pages.id"], name=op.f("attempts_page_id_fk"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("page_id", "attempt", name=op.f("attempts_pk")),
    )
    op.execute(sa.table("identity", sa.column("id")).insert().values(id=secrets.token_hex(4)))
    if op.get_bind().dialect.name == "postgresql":
        # By default a table is vacuumed when a fifth of it is dead. The head of the queue's indexes would
        # then hold ever more dead entries as the backlog grows.
        for table in ("pages", "documents"):
            options = "autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 50000"
            op.execute(f"ALTER TABLE {table} SET ({options})")
