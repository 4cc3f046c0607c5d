"""The search index's tables. The full-text index on `terms` differs by database: see the migration."""

import sqlalchemy as sa

from pagemill.store.columns import RowId
from pagemill.store.tables import counter, metadata

# One row for each indexed result, even one without text.
search_entries = sa.Table(
    "search_entries",
    metadata,
    sa.Column(
        "result_id",
        RowId,
        sa.ForeignKey("results.id", ondelete="CASCADE"),
        primary_key=True,
        autoincrement=False,
    ),
    # Only on PostgreSQL: see search_pairs.py.
    sa.Column("pairs", sa.LargeBinary),
    sa.Column("terms", sa.Text, nullable=False),
)

# One row. Every result up to `settled` is indexed. PostgreSQL hands out ids before their rows are committed,
# so `settled` may move up to `horizon` only when every transaction older than `horizon_xid` has ended.
search_progress = sa.Table(
    "search_progress", metadata, counter("settled"), counter("horizon"), counter("horizon_xid")
)
