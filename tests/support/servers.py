"""Real Redis, PostgreSQL and PgBouncer on loopback, for tests and benchmarks to start, stop and kill."""

import contextlib
import glob
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import psycopg
import redis


def free_port():
    """Below the range that the kernel hands out, so that a stopped server's port stays free."""
    while True:
        port = 10_000 + secrets.randbelow(20_000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


def wait_for(condition, what="the condition", timeout=90):
    """Poll until `condition()` is true, and return its value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return value


def _answers(probe, error):
    try:
        probe()
    except error:
        return False
    return True


class RedisServer:
    def __init__(self, *more_options):
        self.port = free_port()
        self._more_options = more_options
        self.url = f"redis://:sesame@127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        options = ["--port", str(self.port), "--bind", "127.0.0.1", "--requirepass", "sesame", "--save", ""]
        options += map(str, self._more_options)
        self._process = subprocess.Popen(["redis-server", *options], stdout=subprocess.DEVNULL)
        wait_for(lambda: _answers(self.client.ping, redis.ConnectionError), "Redis")

    def stop(self):
        """Kill it. Nothing was saved, so it comes back empty."""
        self._process.kill()
        self._process.wait()

    close = stop


def postgres_programs():
    """The folder with initdb and postgres, which Debian keeps off PATH."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class PostgresServer:
    def __init__(self, *, fsync=False, folder=None):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="pagemill-postgres-", dir=folder))
        self._fsync = "on" if fsync else "off"
        # PostgreSQL refuses to run as root.
        self._as_user = {"cwd": self.folder} | ({"user": "nobody"} if os.geteuid() == 0 else {})
        if os.geteuid() == 0:
            shutil.chown(self.folder, "nobody")
        options = ["-D", "data", "-U", "pagemill", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"]
        options += ["--wal-segsize", "1"] if folder else []
        initdb = postgres_programs() / "initdb"
        subprocess.run([initdb, *options], check=True, stdout=subprocess.DEVNULL, **self._as_user)
        self.start()

    def start(self):
        options = [
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-k",
            "",
            "-c",
            f"fsync={self._fsync}",
        ]
        program = postgres_programs() / "postgres"
        self._process = subprocess.Popen([program, *options], stderr=subprocess.DEVNULL, **self._as_user)
        wait_for(lambda: _answers(lambda: self._connect().close(), psycopg.OperationalError), "PostgreSQL")

    @property
    def running(self):
        return self._process.poll() is None

    def stop(self):
        """As in a crash: the next start has to replay the log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        with self._connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, name):
        return f"postgresql://pagemill@127.0.0.1:{self.port}/{name}"

    def _connect(self):
        return psycopg.connect(self._url("postgres"), autocommit=True)


def pgbouncer_program():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


class PgBouncer:
    """In transaction mode, before a new database. Its clients get the server connections in turn."""

    def __init__(self, postgres):
        port = free_port()
        self.direct_url = postgres.new_database()
        self.url = self.direct_url.replace(f":{postgres.port}/", f":{port}/")
        name = self.url.rpartition("/")[2]
        configuration = postgres.folder / f"{name}.ini"
        configuration.write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={postgres.port} user=pagemill\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        as_user = {"user": "nobody"} if os.geteuid() == 0 else {}
        command = [pgbouncer_program(), configuration]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **as_user)
        wait_for(
            lambda: _answers(lambda: psycopg.connect(self.url).close(), psycopg.OperationalError), "PgBouncer"
        )

    def close(self):
        self._process.kill()
        self._process.wait()
