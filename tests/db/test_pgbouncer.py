"""The store behind a real PgBouncer in transaction mode."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from pagemill.db import history, jobs
from pagemill.db.database import Store
from pagemill.errors import StoreUnavailableError
from pagemill.settings import Settings
from tests.support import backlog
from tests.support.needs import require
from tests.support.servers import PgBouncer, pgbouncer_program
from tests.support.system import write_scan

_LIMIT = "SHOW idle_in_transaction_session_timeout"


@pytest.fixture
def pooler(postgres_server):
    require(pgbouncer_program(), "PgBouncer")
    with closing(PgBouncer(postgres_server)) as started:
        yield started


def test_roles_migrate_and_work_at_once_over_shared_server_connections(pooler):
    with ThreadPoolExecutor(5) as pool:
        stores = list(pool.map(Store.open, [Settings(database_url=pooler.url, database_pooler=True)] * 5))
        job_id = backlog.add_job(stores[0], count=60)
        assert sum(pool.map(backlog.read_all, stores)) == 60
        assert not any(pool.map(history.merge_some, stores))
    backlog.close_jobs(stores[1])
    assert jobs.get(stores[2], job_id).state == "done"
    with psycopg.connect(pooler.direct_url) as direct:
        locks = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"
        assert direct.execute(locks).fetchone() == (0,)
    for store in stores:
        store.close()


def test_every_transaction_has_its_time_limit_and_other_clients_have_none(pooler):
    settings = Settings(database_url=pooler.url, database_pooler=True)
    # The other's open transaction keeps a server connection that the store has used.
    with Store.open(settings) as store, psycopg.connect(pooler.url) as other:
        assert other.execute(_LIMIT).fetchone() == ("0",)
        for _ in range(8):
            with store.write() as connection:
                assert connection.exec_driver_sql(_LIMIT).one() == ("10s",)


def test_a_forgotten_setting_is_named(pooler):
    with (
        pytest.raises(StoreUnavailableError, match="database_pooler"),
        Store.open(Settings(database_url=pooler.url)) as store,
        psycopg.connect(pooler.url) as other,
    ):
        for _ in range(20):
            store.now()
        other.execute("SELECT 1")
        for _ in range(20):
            store.now()


@pytest.mark.slow
def test_a_run_is_read_exported_and_found(pooler, make_system):
    system = make_system(database_url=pooler.url, database_pooler=True, provider="cpu")
    write_scan(system.inbox / "a.tif", *(f"Harbour {number}" for number in range(12)))
    assert "Traceback" not in system.cli("run", system.inbox, "-o", system.out).stderr
    assert (system.out / "a.txt").read_text().count("Harbour") == 12
    assert "a.tif" in system.cli("search", "harbour").stdout
