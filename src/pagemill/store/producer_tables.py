"""What producers add to the schema: keys, receipts, uploads and the outbox."""

import sqlalchemy as sa

from pagemill.store.columns import FileName, RowId
from pagemill.store.tables import counter, metadata, partial_index

# `key` and `request` are hashes.
idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    sa.Column("key", sa.LargeBinary, primary_key=True),
    sa.Column("request", sa.LargeBinary, nullable=False),
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE")),
    sa.Index("idempotency_keys_by_job", "job_id"),
)

# Entries of the broker that have been answered, so that one delivered again is not taken again.
receipts = sa.Table(
    "receipts",
    metadata,
    sa.Column("id", sa.LargeBinary, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
    sa.Index("receipts_by_age", "at"),
)

# A row exists before its folder does. It is swept up once `due` has passed; a job's own has none.
uploads = sa.Table(
    "uploads",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("folder", FileName, nullable=False),
    sa.Column("job_id", sa.Text),
    sa.Column("due", sa.Double),
    sa.Index("uploads_by_job", "job_id"),
    partial_index("uploads_due", "due IS NOT NULL", "due"),
)

# Events that are still to be sent: to the webhook at `url` or, without one, to the Redis stream.
outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("id", RowId, primary_key=True),
    sa.Column("url", sa.Text),
    sa.Column("body", sa.Text, nullable=False),
    counter("attempt", sa.Integer),
    counter("due", sa.Double),
    sa.Column("created_at", sa.Double, nullable=False),
    partial_index("outbox_events", "url IS NULL", "id"),
    partial_index("outbox_webhooks", "url IS NOT NULL", "due"),
    sqlite_autoincrement=True,
)
