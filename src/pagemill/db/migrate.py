"""Bring a store to this version's schema, however many roles start at once."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa
from filelock import FileLock

from pagemill.errors import StartError

if TYPE_CHECKING:
    from pagemill.db.database import Store

MIGRATIONS = Path(__file__).parent / "migrations"
# Revisions are the numbers that their files begin with, so an up-to-date store needs no Alembic import.
REVISIONS = sorted(path.name[:4] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
VERSION_TABLE = "pagemill_version"
_ADVISORY_LOCK = int.from_bytes(b"pagemill")


def upgrade(store: "Store") -> None:
    # SQLite cannot wait for its turn to change the journal mode, so that takes a lock of its own.
    with FileLock(f"{store.name}.lock") if store.is_sqlite else nullcontext():
        with store.read() as connection:
            if store.is_sqlite:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            if _is_current(connection, store.name):
                return
        from alembic import command
        from alembic.config import Config

        with store.write(durable=True) as connection:
            if not store.is_sqlite:
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
            if not _is_current(connection, store.name):
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
                command.upgrade(config, "head")


def _is_current(connection: sa.Connection, name: str) -> bool:
    if not sa.inspect(connection).has_table(VERSION_TABLE):
        return False
    revision = connection.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar()
    if revision is not None and revision not in REVISIONS:
        raise StartError(
            f"The store {name} was written by a newer pagemill (schema {revision}; this one knows up to "
            f"{REVISIONS[-1]}). Upgrade pagemill on this machine. The store was not changed."
        )
    return revision == REVISIONS[-1]
