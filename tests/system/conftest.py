import shutil
from contextlib import ExitStack, closing

import pytest

from tests.support.needs import require
from tests.support.servers import PostgresServer, RedisServer, postgres_programs, wait_for
from tests.support.system import System, write_scan

QUICK = {
    "lease_seconds": 4,
    "page_timeout_seconds": 5,
    "device_timeout_seconds": 2,
    "quarantine_seconds": 1,
    "source_patience_seconds": 4,
    "lane_memory_mb": 300,
}


class Fleet(System):
    """A coordinator and a worker on servers of their own, which the tests of a module share and break."""

    def __init__(self, folder, model_dir, redis, postgres):
        database_url = postgres.new_database() if postgres else None
        super().__init__(folder, model_dir, broker_url=redis.url, database_url=database_url, **QUICK)
        self.redis, self.postgres = redis, postgres
        self.extra_env = {"SABOTAGE": "1"}
        self.coordinator = self.worker = None

    def mend(self, name):
        """Start whichever role is missing, and turn to new folders."""
        for file in self.control.iterdir():
            file.unlink()
        self.inbox, self.out = self.folder / name / "in", self.folder / name / "out"
        for role in ("coordinator", "worker"):
            if getattr(self, role) is None or getattr(self, role).poll() is not None:
                setattr(self, role, self.start(role))
        self.wait_ready(self.coordinator, self.worker)

    def restart_worker(self):
        self.worker.terminate()
        self.worker.wait()
        self.worker = self.start("worker")
        self.wait_ready(self.worker)

    def write_scans(self, files=4, pages=3):
        for n in range(files):
            write_scan(self.inbox / f"{n}.tif", *(f"File {n}, page {page}" for page in range(pages)))

    def begin_slowly(self):
        """A job of twelve pages, returned once some are in flight. `hurry` lets it go on at full speed."""
        self.write_scans()
        self.steer("delay", 0.5)
        job = self.submit(force=True)
        wait_for(lambda: self.job(job).pages.running == 2, "pages in flight")
        return job

    def hurry(self):
        self.steer("delay", 0)

    def device_events(self):
        return [kind for (kind,) in self.rows("SELECT kind FROM device_events ORDER BY id")]


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def _fleet(request, tmp_path_factory, model_dir):
    require(shutil.which("redis-server"), "redis-server")
    with ExitStack() as stack:
        redis, postgres = stack.enter_context(closing(RedisServer())), None
        if request.param == "postgresql":
            require(postgres_programs(), "PostgreSQL's server programs")
            postgres = stack.enter_context(closing(PostgresServer()))
        yield stack.enter_context(
            closing(Fleet(tmp_path_factory.mktemp("fleet"), model_dir, redis, postgres))
        )


@pytest.fixture
def fleet(_fleet, tmp_path):
    _fleet.mend(tmp_path.name)
    return _fleet
