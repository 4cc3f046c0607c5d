"""Volumes: documents whose pages lie in many files."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def _document_id(table: str) -> sa.Column[int]:
    return sa.Column(
        "document_id",
        sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
        sa.ForeignKey("documents.id", name=f"{table}_document_id_fk", ondelete="CASCADE"),
        autoincrement=False,
        nullable=False,
    )


def upgrade() -> None:
    op.add_column("documents", sa.Column("volume", sa.Text(), nullable=True))
    op.add_column("pages", sa.Column("member", sa.Integer(), nullable=True))
    op.create_table(
        "deliveries",
        _document_id("deliveries"),
        sa.Column("files", sa.Text(), nullable=False),
        sa.Column("mets", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("document_id", name="deliveries_pk"),
    )
    op.create_table(
        "members",
        _document_id("members"),
        sa.Column("first_page", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("page_count", sa.Integer(), nullable=False),
        sa.Column("name", sa.LargeBinary(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=True),
        sa.Column("size", sa.BigInteger(), nullable=True),
        sa.Column("signature", sa.Text(), nullable=True),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("error_code", sa.Text(), nullable=True),
        sa.Column("mets_file_id", sa.Text(), nullable=True),
        sa.Column("mets_div_id", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("document_id", "first_page", name="members_pk"),
    )
