"""Revisions of pages with their search index, checked pages, and each result's confidence."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_ROW_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# As for the index of results, in 0005.
_SQLITE = (
    """CREATE VIRTUAL TABLE revision_fts USING fts5(
        terms, content = revision_entries, content_rowid = page_id, tokenize = ascii, columnsize = 0
    )""",
    """CREATE TRIGGER revision_entries_added AFTER INSERT ON revision_entries BEGIN
        INSERT INTO revision_fts (rowid, terms) VALUES (new.page_id, new.terms);
    END""",
    """CREATE TRIGGER revision_entries_removed AFTER DELETE ON revision_entries BEGIN
        INSERT INTO revision_fts (revision_fts, rowid, terms) VALUES ('delete', old.page_id, old.terms);
    END""",
)
_POSTGRESQL = (
    "ALTER TABLE revision_entries SET (toast_tuple_target = 128), ALTER pairs SET STORAGE PLAIN",
    "CREATE INDEX revision_fts ON revision_entries"
    " USING gin (array_to_tsvector(string_to_array(terms, ' ')))",
    "ALTER INDEX revision_fts ALTER 1 SET STATISTICS 0",
)


def upgrade() -> None:
    _add_columns()
    _add_revisions()
    op.create_table(
        "rewrites",
        sa.Column("id", _ROW_ID, autoincrement=False),
        _counter("requests", sa.BigInteger()),
        _counter("attempt", sa.Integer()),
        _counter("due", sa.Double()),
        sa.Column("blocked_since", sa.Double()),
        sa.Column("blocked_by", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="rewrites_pk"),
        sa.ForeignKeyConstraint(["id"], ["documents.id"], name="rewrites_id_fk", ondelete="CASCADE"),
    )


def _counter(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, server_default="0")


def _partial_index(name: str, table: str, where: str, *columns: str) -> None:
    op.create_index(name, table, list(columns), sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def _add_columns() -> None:
    # Filled in afterwards, a batch to a transaction, so that a large store opens without that wait.
    op.add_column("results", sa.Column("confidence", sa.Double()))
    op.add_column("results", sa.Column("words", sa.Integer()))
    _partial_index("results_unscored", "results", "words IS NULL", "id")
    _partial_index("results_by_confidence", "results", "confidence IS NOT NULL", "confidence", "id")
    op.add_column("pages", _counter("revision", sa.Integer()))
    op.add_column("pages", sa.Column("checked_at", sa.Double()))
    op.add_column("pages", sa.Column("checked_by", sa.Text()))
    _partial_index("pages_corrected", "pages", "revision > 0", "job_id", "id")
    _partial_index("pages_checked", "pages", "checked_at IS NOT NULL", "job_id", "id")
    op.add_column("jobs", _counter("pages_corrected", sa.BigInteger()))
    op.add_column("jobs", _counter("pages_checked", sa.BigInteger()))
    op.add_column("jobs", _counter("scored_pages", sa.BigInteger()))
    op.add_column("jobs", _counter("scored_words", sa.BigInteger()))
    op.add_column("jobs", _counter("wrong_words", sa.Double()))


def _add_revisions() -> None:
    op.create_table(
        "revisions",
        sa.Column("page_id", _ROW_ID, autoincrement=False),
        sa.Column("number", sa.Integer(), autoincrement=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("changes", sa.Text(), nullable=False),
        sa.Column("undo_to", sa.Integer()),
        sa.Column("confidence", sa.Double()),
        sa.Column("words", sa.Integer()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("body", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("page_id", "number", name="revisions_pk"),
        sa.ForeignKeyConstraint(["page_id"], ["pages.id"], name="revisions_page_id_fk", ondelete="CASCADE"),
    )
    op.create_table(
        "revision_entries",
        sa.Column("page_id", _ROW_ID, autoincrement=False),
        sa.Column("pairs", sa.LargeBinary()),
        sa.Column("terms", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("page_id", name="revision_entries_pk"),
        sa.ForeignKeyConstraint(
            ["page_id"], ["pages.id"], name="revision_entries_page_id_fk", ondelete="CASCADE"
        ),
    )
    for statement in _SQLITE if op.get_bind().dialect.name == "sqlite" else _POSTGRESQL:
        op.execute(statement)
