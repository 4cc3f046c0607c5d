"""Alembic's entry point. `migrate.upgrade` holds the lock and the transaction."""

from alembic import context

from pagemill.db.migrate import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
