"""The system that the API's benchmarks run against: real roles and Redis, with the stand-in engine."""

import io
import tempfile
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from pathlib import Path

from tests.support import weights
from tests.support.api import api_url
from tests.support.servers import PostgresServer, RedisServer, free_port
from tests.support.system import System

KEY = "benchmark"


@contextmanager
def running(*, postgres=False, readers=True, **values):
    """A System with `.url`, `.redis`, and the processes `.api` and, with `readers`, the other two."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pagemill-")))
        redis = stack.enter_context(closing(RedisServer()))
        if postgres:
            values["database_url"] = stack.enter_context(closing(PostgresServer(fsync=True))).new_database()
        values |= {"api_key": KEY, "api_port": free_port(), "allowed_roots": str(folder / "in")}
        system = System(folder, weights.supply(), broker_url=redis.url, profile="standard", **values)
        stack.callback(_close, system)
        system.redis, system.api = redis, system.start("api")
        system.url = api_url(system.api)
        yield system.serve() if readers else system


def _close(system):
    with redirect_stdout(io.StringIO()) as logs:
        system.close()
    if "Traceback" in logs.getvalue():
        print(logs.getvalue())
