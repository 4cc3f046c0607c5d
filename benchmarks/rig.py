"""What the system benchmarks share: real servers on loopback, and a `System` in a temporary folder."""

import argparse
import io
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

import psutil

from tests.support import weights
from tests.support.servers import PostgresServer, RedisServer
from tests.support.system import System


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="sqlite")
    return parser


class Rig(System):
    def __init__(
        self, folder: Path, redis: RedisServer, postgres: PostgresServer | None, **settings: Any
    ) -> None:
        urls = {"broker_url": redis.url, "database_url": postgres.new_database() if postgres else None}
        super().__init__(folder, weights.supply(), **urls, **settings)
        self.redis, self.postgres = redis, postgres

    def store_bytes(self) -> int:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(self.rows("SELECT pg_database_size(current_database())" if self.postgres else query)[0][0])


@contextmanager
def rig(database: str, **settings: Any) -> Iterator[Rig]:
    """PostgreSQL has its default configuration, and so flushes every commit to disk."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pagemill-bench-")))
        redis = stack.enter_context(closing(RedisServer()))
        postgres = (
            stack.enter_context(closing(PostgresServer(fsync=True))) if database == "postgresql" else None
        )
        system = Rig(folder, redis, postgres, **settings)
        try:
            yield system
        except BaseException:
            system.close()
            raise
        # The processes' logs matter only after a failure.
        with redirect_stdout(io.StringIO()):
            system.close()


def cpu_seconds(processes: list[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:2])
    return total


def resident_mb(processes: list[psutil.Process]) -> float:
    return sum(process.memory_info().rss for process in processes) / 2**20
