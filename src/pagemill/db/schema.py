"""The schema. docs/architecture.md draws the states. Times are Unix time by the database's clock."""

from typing import Any

import sqlalchemy as sa

from pagemill.db.columns import FileName, Message, RowId

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
        "ck": "%(table_name)s_%(constraint_name)s_ck",
    }
)

PRIORITIES = ("high", "normal", "low")
STAGES = ("decode", "detect", "recognise", "process")


def _state(*states: str) -> tuple[sa.Column[str], sa.CheckConstraint]:
    listed = ", ".join(f"'{state}'" for state in states)
    return sa.Column("state", sa.Text, nullable=False), sa.CheckConstraint(f"state IN ({listed})", "state")


def counter(name: str, kind: Any = sa.BigInteger) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default="0")


def partial_index(name: str, where: str, *columns: str) -> sa.Index:
    return sa.Index(name, *columns, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


# One row. The id goes into queue names, so that two stores can share a broker.
identity = sa.Table("identity", metadata, sa.Column("id", sa.Text, primary_key=True))

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    *_state("active", "paused", "done", "partial", "failed", "cancelled", "deleting"),
    # Abridged if the job has a row in `long_requests`.
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("password", FileName),
    sa.Column("priority", sa.SmallInteger, nullable=False),
    sa.Column("walked", sa.Boolean, nullable=False, server_default=sa.false()),
    # The lease on walking the sources or finishing the manifest.
    counter("attempt", sa.Integer),
    counter("due", sa.Double),
    sa.Column("error", Message),
    counter("served_at", sa.Double),
    counter("documents_total"),
    counter("documents_open"),
    counter("documents_failed"),
    counter("documents_skipped"),
    counter("pages_total"),
    counter("pages_done"),
    counter("pages_failed"),
    counter("pages_reused"),
    counter("pages_flagged"),
    counter("cpu_seconds", sa.Double),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("finished_at", sa.Double),
    # Whether the output folder's manifest has had a line of this job.
    sa.Column("has_written", sa.Boolean, nullable=False, server_default=sa.false()),
    counter("pages_corrected"),
    counter("pages_checked"),
    # Sums over the machine's readings, as of the last time that `accuracy.refresh` visited them.
    counter("scored_pages"),
    counter("scored_words"),
    counter("wrong_words", sa.Double),
    sa.Index("jobs_by_state", "state", "finished_at"),
    sa.Index("jobs_by_age", "created_at"),
)

# Kept out of the job's row, which is read at every claim and written at every commit.
long_requests = sa.Table(
    "long_requests",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("request", sa.Text, nullable=False),
)

documents = sa.Table(
    "documents",
    metadata,
    sa.Column("id", RowId, primary_key=True),
    sa.Column("job_id", sa.ForeignKey("jobs.id"), nullable=False),
    *_state("new", "reading", "read", "done", "partial", "failed", "skipped"),
    sa.Column("location", FileName, nullable=False),
    sa.Column("location_hash", sa.LargeBinary, nullable=False),
    sa.Column("path", FileName, nullable=False),
    sa.Column("output_name", FileName, nullable=False),
    sa.Column("skip_reason", Message),
    sa.Column("sha256", sa.Text),
    sa.Column("size", sa.BigInteger),
    sa.Column("modified_ns", sa.BigInteger),
    counter("pages_total", sa.Integer),
    counter("pages_open", sa.Integer),
    # The lease on inspecting a new document or exporting a read one.
    counter("attempt", sa.Integer),
    counter("due", sa.Double),
    counter("faults", sa.Integer),
    sa.Column("blocked_since", sa.Double),
    sa.Column("blocked_by", Message),
    sa.Column("error", Message),
    sa.Column("signature", sa.Text),
    # A JSON list of sentences about the outputs.
    sa.Column("warnings", sa.Text),
    sa.Column("error_code", sa.Text),
    # "folder" or "zip" if its pages lie in `members`.
    sa.Column("volume", sa.Text),
    sa.UniqueConstraint("job_id", "location_hash"),
    sa.Index("documents_by_job", "job_id", "id"),
    partial_index("documents_new", "state = 'new'", "job_id", "id"),
    partial_index("documents_read", "state = 'read'", "job_id", "id"),
    partial_index("documents_blocked", "blocked_by IS NOT NULL", "job_id"),
    sqlite_autoincrement=True,
)

results = sa.Table(
    "results",
    metadata,
    sa.Column("id", RowId, primary_key=True),
    sa.Column("key", sa.LargeBinary, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("flags", sa.Text, nullable=False),
    sa.Column("provider", sa.Text, nullable=False),
    sa.Column("device", Message, nullable=False),
    sa.Column("profile", sa.Text, nullable=False),
    sa.Column("cpu_seconds", sa.Double, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
    # The default names what read every result that is older than this column.
    sa.Column("provenance_id", sa.Text, nullable=False, server_default="0005"),
    # Null for a page with no words. `words` is null until both have been computed: see confidences.py.
    sa.Column("confidence", sa.Double),
    sa.Column("words", sa.Integer),
    # NAME, or NAME@VERSION for one of the store's. Null if the profile's own read the page.
    sa.Column("recogniser", sa.Text),
    # What to install for a script that could not be read.
    sa.Column("advice", sa.Text),
    sa.Index("results_by_key", "key"),
    partial_index("results_unscored", "words IS NULL", "id"),
    partial_index("results_by_confidence", "confidence IS NOT NULL", "confidence", "id"),
    sqlite_autoincrement=True,
)

# Each `facts` is a `Provenance` as JSON. No row is ever changed or removed.
provenances = sa.Table(
    "provenances",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("profile", sa.Text, primary_key=True),
    sa.Column("facts", sa.Text, nullable=False),
)

pages = sa.Table(
    "pages",
    metadata,
    sa.Column("id", RowId, primary_key=True),
    sa.Column("document_id", sa.ForeignKey("documents.id"), nullable=False),
    sa.Column("job_id", sa.Text, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("profile", sa.Text, nullable=False),
    *_state("waiting", "held", "deferred", "dispatched", "running", "done", "failed"),
    # Counts claims. Only the holder of the current one may commit.
    counter("attempt", sa.Integer),
    # Counts the attempts that were the page's own fault.
    counter("faults", sa.Integer),
    counter("lost_leases", sa.Integer),
    # When the current state runs out; null in the states that never do.
    sa.Column("due", sa.Double),
    sa.Column("blocked_since", sa.Double),
    sa.Column("worker_id", sa.Text),
    sa.Column("result_id", sa.ForeignKey("results.id")),
    sa.Column("reused", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("flagged", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("error", Message),
    # Of a page that has failed for good.
    sa.Column("error_code", sa.Text),
    # The number of its last row in `revisions`, or 0.
    counter("revision", sa.Integer),
    sa.Column("checked_at", sa.Double),
    sa.Column("checked_by", sa.Text),
    # In a volume, the `first_page` of the member that holds it.
    sa.Column("member", sa.Integer),
    sa.CheckConstraint("state <> 'done' OR result_id IS NOT NULL", "done_has_result"),
    sa.CheckConstraint("(due IS NULL) = (state IN ('waiting', 'done', 'failed'))", "due"),
    sa.UniqueConstraint("document_id", "number"),
    partial_index("pages_waiting", "state = 'waiting'", "profile", "job_id", "id"),
    partial_index("pages_due", "due IS NOT NULL", "state", "due"),
    partial_index("pages_by_result", "result_id IS NOT NULL", "result_id"),
    partial_index("pages_failed", "state = 'failed'", "job_id", "id"),
    partial_index("pages_corrected", "revision > 0", "job_id", "id"),
    partial_index("pages_checked", "checked_at IS NOT NULL", "job_id", "id"),
    sqlite_autoincrement=True,
)


def _owner(name: str, key: str) -> sa.Column[Any]:
    return sa.Column(
        name, RowId, sa.ForeignKey(key, ondelete="CASCADE"), primary_key=True, autoincrement=False
    )


# What came with a volume, as JSON: a `Delivery`, and a `DeliveredMets` if one gave the order.
deliveries = sa.Table(
    "deliveries",
    metadata,
    _owner("document_id", "documents.id"),
    sa.Column("files", sa.Text, nullable=False),
    sa.Column("mets", sa.Text),
)

# The files that hold a volume's pages.
members = sa.Table(
    "members",
    metadata,
    _owner("document_id", "documents.id"),
    sa.Column("first_page", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("page_count", sa.Integer, nullable=False),
    sa.Column("name", FileName, nullable=False),
    sa.Column("sha256", sa.Text),
    sa.Column("size", sa.BigInteger),
    sa.Column("signature", sa.Text),
    sa.Column("media_type", sa.Text, nullable=False),
    sa.Column("error", Message),
    sa.Column("error_code", sa.Text),
    sa.Column("mets_file_id", sa.Text),
    sa.Column("mets_div_id", sa.Text),
)

# A page's whole content after each correction. A row is never changed, and goes only with its page.
revisions = sa.Table(
    "revisions",
    metadata,
    _owner("page_id", "pages.id"),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("author", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    # JSON: what was asked for, and the lines that it changed.
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("changes", sa.Text, nullable=False),
    # The revision that an undo of this one restores; null if no change is left to take back.
    sa.Column("undo_to", sa.Integer),
    sa.Column("confidence", sa.Double),
    # With those that are thought to be unread.
    sa.Column("words", sa.Integer),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("body", sa.LargeBinary, nullable=False),
)

# Documents whose output folder has yet to get a correction.
rewrites = sa.Table(
    "rewrites",
    metadata,
    _owner("id", "documents.id"),
    # Counts corrections, so that one made during a rewrite brings on another.
    counter("requests"),
    counter("attempt", sa.Integer),
    counter("due", sa.Double),
    sa.Column("blocked_since", sa.Double),
    sa.Column("blocked_by", Message),
)

# Attempts that ended without a result.
attempts = sa.Table(
    "attempts",
    metadata,
    sa.Column("page_id", sa.ForeignKey("pages.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("attempt", sa.Integer, primary_key=True),
    sa.Column("worker_id", sa.Text),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("message", Message, nullable=False),
    sa.Column("charged", sa.Boolean, nullable=False),
    sa.Column("ended_at", sa.Double, nullable=False),
)

# Workers and coordinators, as of their last heartbeat.
roles = sa.Table(
    "roles",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("host", Message, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("detail", Message, nullable=False),
    sa.Column("device_id", Message, nullable=False),
    sa.Column("provider", sa.Text, nullable=False),
    sa.Column("device", Message, nullable=False),
    sa.Column("profile", sa.Text, nullable=False),
    sa.Column("profiles", sa.Text, nullable=False),
    sa.Column("lanes", sa.Integer, nullable=False),
    sa.Column("trace", Message, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("seen_at", sa.Double, nullable=False),
    sa.Column("passed_over", Message, nullable=False, server_default=""),
    sa.Column("language_data", sa.Text, nullable=False, server_default=""),
    counter("pages_per_second", sa.Double),
    counter("busy_share", sa.Double),
    counter("working_seconds", sa.Double),
    counter("stalled_seconds", sa.Double),
    # JSON.
    sa.Column("refused_profiles", sa.Text, nullable=False, server_default="{}"),
    sa.Column("disk_full", sa.Boolean, nullable=False, server_default=sa.false()),
)

device_events = sa.Table(
    "device_events",
    metadata,
    sa.Column("id", RowId, primary_key=True),
    sa.Column("device_id", Message, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("message", Message, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Index("device_events_by_device", "device_id", "at"),
)

# Finished pages by minute and device, written with the pages themselves and kept when jobs are deleted.
# Pages that no device finished (reused, or set aside by the coordinator) have the device id "".
# `history` merges old minutes in place, which keeps the sums.
throughput = sa.Table(
    "throughput",
    metadata,
    sa.Column("minute", sa.BigInteger, primary_key=True, autoincrement=False),
    sa.Column("device_id", Message, primary_key=True),
    counter("pages_read"),
    counter("pages_reused"),
    counter("pages_failed"),
    counter("cpu_seconds", sa.Double),
    counter("busy_seconds", sa.Double),
    counter("lines", sa.Double),
    counter("batch_rows", sa.Double),
    *(counter(f"{stage}_seconds", sa.Double) for stage in STAGES),
    # The part of `detect` and `recognise` that the structure models took.
    counter("structure_seconds", sa.Double),
)

# Pages read, by the `value` of a `label`: "recogniser" or "flag". No two workers wait for the same row.
page_totals = sa.Table(
    "page_totals",
    metadata,
    sa.Column("device_id", Message, primary_key=True),
    sa.Column("label", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, primary_key=True),
    counter("pages"),
)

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

watches = sa.Table(
    "watches",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    # The lease on scanning the source and moving its files.
    counter("attempt", sa.Integer),
    counter("due", sa.Double),
    sa.Column("scanned_at", sa.Double, nullable=False),
    # JSON: the `FolderIdentity` of each folder that the watch writes to.
    sa.Column("folder_identities", sa.Text),
)

# Each file as it was last seen. It outlives its job, so that deleting jobs brings no file back.
watched_files = sa.Table(
    "watched_files",
    metadata,
    sa.Column("watch_id", sa.Text, primary_key=True),
    sa.Column("location_hash", sa.LargeBinary, primary_key=True),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("modified_ns", sa.BigInteger, nullable=False),
    # Since when it has looked like this; null once it is taken, or known to be no document.
    sa.Column("waiting_since", sa.Double),
)

# Jobs whose outcome their watch has yet to act on.
watch_jobs = sa.Table(
    "watch_jobs",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("watch_id", sa.Text, nullable=False),
)

device_event_totals = sa.Table(
    "device_event_totals",
    metadata,
    sa.Column("device_id", Message, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    counter("events"),
)

# One row for each indexed result, even one without text. Migration 0005 has each database's index on `terms`.
search_entries = sa.Table(
    "search_entries",
    metadata,
    _owner("result_id", "results.id"),
    # Only on PostgreSQL: see search/pair_filter.py.
    sa.Column("pairs", sa.LargeBinary),
    sa.Column("terms", sa.Text, nullable=False),
)

# The same for the current revision of each corrected page, with its index in migration 0008.
revision_entries = sa.Table(
    "revision_entries",
    metadata,
    _owner("page_id", "pages.id"),
    sa.Column("pairs", sa.LargeBinary),
    sa.Column("terms", sa.Text, nullable=False),
)

# One row. Every result up to `settled` is indexed. PostgreSQL hands out ids before their rows are committed,
# so `settled` may move up to `horizon` only when every transaction older than `horizon_xid` has ended.
search_progress = sa.Table(
    "search_progress", metadata, counter("settled"), counter("horizon"), counter("horizon_xid")
)

# `content` is a file as `engine/recogniser_file.py` writes it, and `facts` is JSON.
recognisers = sa.Table(
    "recognisers",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("sha256", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("facts", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

_IS_RUNNING = sa.text("state = 'running'")
trainings = sa.Table(
    "trainings",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("stage", sa.Text, nullable=False),
    counter("done", sa.Integer),
    counter("total", sa.Integer),
    sa.Column("due", sa.Double, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("recogniser", sa.Text),
    sa.Column("report", sa.Text),
    sa.Column("error", Message),
    sa.Index(
        "trainings_running", "state", unique=True, sqlite_where=_IS_RUNNING, postgresql_where=_IS_RUNNING
    ),
)
