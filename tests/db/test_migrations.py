import importlib
import pkgutil
import subprocess
import sys

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import pagemill.db
from pagemill.db import migrate, schema
from pagemill.db.database import Store
from pagemill.errors import StartError, UsageError
from pagemill.settings import Settings
from tests.support.servers import free_port


def test_the_migrations_produce_the_schema(store):
    for module in pkgutil.iter_modules(pagemill.db.__path__, "pagemill.db."):
        importlib.import_module(module.name)

    def declared(name, kind, parents):
        # The search index is made of each database's own parts, which SQLAlchemy does not describe.
        return (
            name in schema.metadata.tables if kind == "table" else name not in ("search_fts", "revision_fts")
        )

    with store.read() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": declared})
        assert compare_metadata(context, schema.metadata) == []
        checks = {check["name"] for check in sa.inspect(connection).get_check_constraints("pages")}
    assert checks == {"pages_state_ck", "pages_due_ck", "pages_done_has_result_ck"}


def test_roles_that_start_together_migrate_once(database_url):
    script = (
        "import sys; from pagemill.settings import Settings; from pagemill.db.database import Store;"
        "print(flush=True); input(); print(Store.open(Settings(database_url=sys.argv[1])).id)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    roles = [subprocess.Popen([sys.executable, "-c", script, database_url], **pipes) for _ in range(3)]
    for role in roles:
        role.stdout.readline()
    for role in roles:
        role.stdin.write(b"\n")
        role.stdin.flush()
    assert len({role.communicate()[0] for role in roles}) == 1
    assert [role.returncode for role in roles] == [0, 0, 0]


def test_a_store_from_a_newer_version_is_refused(store, settings):
    with store.write() as connection:
        connection.exec_driver_sql(f"UPDATE {migrate.VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(StartError, match=r"written by a newer pagemill \(schema 9999"):
        Store.open(settings)


def test_an_unusable_store_is_named_without_its_password(tmp_path):
    (tmp_path / "pagemill.db").write_text("These are somebody's notes, not a database. " * 9)
    with pytest.raises(StartError, match=r"pagemill\.db: file is not a database"):
        Store.open(Settings(home=tmp_path))
    with pytest.raises(StartError, match="is not available") as refusal:
        Store.open(Settings(database_url=f"postgres://me:hunter2@127.0.0.1:{free_port()}/x"))
    assert "hunter2" not in str(refusal.value)
    with pytest.raises(UsageError, match="must look like"):
        Store.open(Settings(database_url="mysql://me@127.0.0.1/x"))
