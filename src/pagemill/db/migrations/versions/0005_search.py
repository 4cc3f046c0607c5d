"""The search index."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

# Terms arrive folded and parted by spaces, and the `ascii` tokenizer leaves such text as it is.
_SQLITE = (
    """CREATE VIRTUAL TABLE search_fts USING fts5(
        terms, content = search_entries, content_rowid = result_id, tokenize = ascii, columnsize = 0
    )""",
    """CREATE TRIGGER search_entries_added AFTER INSERT ON search_entries BEGIN
        INSERT INTO search_fts (rowid, terms) VALUES (new.result_id, new.terms);
    END""",
    """CREATE TRIGGER search_entries_removed AFTER DELETE ON search_entries BEGIN
        INSERT INTO search_fts (search_fts, rowid, terms) VALUES ('delete', old.result_id, old.terms);
    END""",
)
# The terms move out of the row and the pairs stay, so that a search for a common word reads little.
# No statistics are wanted on the index's expression: gathering them would compute it for 30,000 pages.
_POSTGRESQL = (
    "ALTER TABLE search_entries SET (toast_tuple_target = 128), ALTER pairs SET STORAGE PLAIN",
    "CREATE INDEX search_fts ON search_entries USING gin (array_to_tsvector(string_to_array(terms, ' ')))",
    "ALTER INDEX search_fts ALTER 1 SET STATISTICS 0",
)


def upgrade() -> None:
    op.create_table(
        "search_entries",
        sa.Column("result_id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=False),
        sa.Column("pairs", sa.LargeBinary),
        sa.Column("terms", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("result_id", name="search_entries_pk"),
        sa.ForeignKeyConstraint(
            ["result_id"], ["results.id"], name="search_entries_result_id_fk", ondelete="CASCADE"
        ),
    )
    counters = ("settled", "horizon", "horizon_xid")
    op.create_table(
        "search_progress",
        *(sa.Column(name, sa.BigInteger, nullable=False, server_default="0") for name in counters),
    )
    op.execute("INSERT INTO search_progress DEFAULT VALUES")
    for statement in _SQLITE if op.get_bind().dialect.name == "sqlite" else _POSTGRESQL:
        op.execute(statement)
