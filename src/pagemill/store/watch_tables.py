"""What scheduled ingestion remembers."""

import sqlalchemy as sa

from pagemill.store.tables import counter, metadata

watches = sa.Table(
    "watches",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    # The lease on scanning the source and moving its files.
    counter("attempt", sa.Integer),
    counter("due", sa.Double),
    sa.Column("scanned_at", sa.Double, nullable=False),
    # JSON: the `Anchor` of each folder that the watch writes to.
    sa.Column("anchors", sa.Text),
)

# Each file as it was last seen. It outlives its job, so that deleting jobs brings no file back.
watched_files = sa.Table(
    "watched_files",
    metadata,
    sa.Column("watch_id", sa.Text, primary_key=True),
    sa.Column("location_hash", sa.LargeBinary, primary_key=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("modified_ns", sa.BigInteger, nullable=False),
    # Since when it has looked like this; null once it is taken, or known to be litter.
    sa.Column("waiting_since", sa.Double),
)

# Jobs whose outcome their watch has yet to act on.
watch_jobs = sa.Table(
    "watch_jobs",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("watch_id", sa.Text, nullable=False),
)
