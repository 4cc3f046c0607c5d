"""A code beside each error's text, and the devices that a worker passed over."""

import re

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

# The code within a text such as "page 2: damaged: ..." or "no pdf output: source_changed: ...".
_CODE = re.compile(r"(?:^|: )([a-z][a-z_]+): ")


def upgrade() -> None:
    op.add_column("roles", sa.Column("passed_over", sa.Text(), server_default="", nullable=False))
    for table in ("documents", "pages"):
        op.add_column(table, sa.Column("error_code", sa.Text(), nullable=True))
    _fill("documents", "error IS NOT NULL")
    _fill("pages", "state = 'failed'")


def _fill(table: str, condition: str) -> None:
    connection, after = op.get_bind(), 0
    read = sa.text(f"SELECT id, error FROM {table} WHERE id > :after AND {condition} ORDER BY id LIMIT 5000")
    write = sa.text(f"UPDATE {table} SET error_code = :code WHERE id = :id")
    while rows := connection.execute(read, {"after": after}).all():
        found = ((row.id, _CODE.search(row.error or "")) for row in rows)
        connection.execute(write, [{"id": key, "code": code[1] if code else "error"} for key, code in found])
        after = rows[-1].id
