"""Connections and transactions on SQLite or PostgreSQL."""

import logging
import math
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import sqlalchemy as sa

from pagemill.db import migrate
from pagemill.db.columns import NOW
from pagemill.db.schema import identity
from pagemill.errors import StartError, StoreUnavailableError, UsageError
from pagemill.settings import Settings

log = logging.getLogger(__name__)
T = TypeVar("T")

_POSTGRESQL_SETTINGS = (
    # A process frozen inside a transaction must not keep its row locks.
    "idle_in_transaction_session_timeout = '10s'",
    # Compiling a plan takes longer than any of these queries.
    "jit = off",
)
# A pooler may give each transaction another session, so the settings go with the transaction.
_POOLED_BEGIN = "; SET LOCAL ".join(["BEGIN", *_POSTGRESQL_SETTINGS])
# The SQLSTATEs of a prepared statement that exists already, and of one that does not exist.
_SESSION_CHANGED = ("42P05", "26000")
# PostgreSQL's SQLSTATE, and SQLite's name for the same.
_DISK_FULL = ("53100", "SQLITE_FULL")
_JUST_NOW_SECONDS = 10
_LEAST_FREE_BYTES = 1 << 16
_SQLITE_LOCK_SECONDS = 15


class Store:
    """The only truth. Any failure that may pass comes out as StoreUnavailableError."""

    def __init__(self, url: sa.URL, *, pooler: bool = False) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.name = str(url.database if self.is_sqlite else url.set(query={}).render_as_string())
        self._engine = _sqlite_engine(url) if self.is_sqlite else _postgresql_engine(url, pooler)
        self._begin = "BEGIN IMMEDIATE" if self.is_sqlite else _POOLED_BEGIN if pooler else "BEGIN"
        # SQLite's own waiting sleeps in steps of up to 100 ms; threads queue here instead.
        self._write_turn = threading.Lock() if self.is_sqlite else nullcontext()
        self._full_at = -math.inf

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """Connect, and create or upgrade the schema."""
        url = _database_url(settings)
        store = cls(url, pooler=settings.database_pooler)
        try:
            if store.is_sqlite:
                _prepare_sqlite_file(Path(store.name))
            migrate.upgrade(store)
        except OSError as error:
            raise StartError(f"Cannot create the store {store.name}: {error.strerror}.") from None
        except BaseException as error:
            store.close()
            if isinstance(error, sa.exc.DBAPIError):
                raise StartError(f"Cannot use the store {store.name}: {_first_line(error)}") from None
            raise
        return store

    @staticmethod
    def exists(settings: Settings) -> bool:
        """False if opening it would create an SQLite file."""
        url = _database_url(settings)
        return url.get_backend_name() != "sqlite" or Path(url.database or "").exists()

    def close(self) -> None:
        self._engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @cached_property
    def id(self) -> str:
        with self.read() as connection:
            return str(connection.execute(sa.select(identity.c.id)).scalar_one())

    def now(self) -> float:
        with self.read() as connection:
            return connection.execute(sa.select(NOW)).scalar_one()

    @property
    def was_just_full(self) -> bool:
        """Whether a write of this process has just failed for lack of space."""
        return time.monotonic() - self._full_at < _JUST_NOW_SECONDS

    def is_disk_full(self) -> bool:
        """As far as this machine can see, which is not PostgreSQL's disk."""
        with suppress(OSError):
            return self.is_sqlite and shutil.disk_usage(Path(self.name).parent).free < _LEAST_FREE_BYTES
        return False

    def refusal_of(self, write: sa.Executable) -> str | None:
        """Try one statement, with little patience for SQLite's lock. The database's error, if it fails."""
        with self.read() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("PRAGMA busy_timeout = 500")
            try:
                connection.execute(write)
            except (sa.exc.OperationalError, sa.exc.InternalError) as error:
                return _first_line(error)
            except sa.exc.ProgrammingError:
                # This user may only read, which says nothing of the others.
                return None
            finally:
                if self.is_sqlite:
                    connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * _SQLITE_LOCK_SECONDS}")
        return None

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Statements that each stand alone. On PostgreSQL, one may also write."""
        with self._translating(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self, *, durable: bool = False) -> Iterator[sa.Connection]:
        """One transaction.

        After a power cut SQLite may forget its last transactions, which only means reading those pages
        again. A `durable` one is on disk when it ends, as every one is on PostgreSQL.
        """
        flush = durable and self.is_sqlite
        with self._write_turn, self.read() as connection:
            if flush:
                connection.exec_driver_sql("PRAGMA synchronous = FULL")
            try:
                connection.exec_driver_sql(self._begin)
                yield connection
                connection.commit()
            finally:
                if flush:
                    connection.rollback()
                    connection.exec_driver_sql("PRAGMA synchronous = NORMAL")

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
            cause = getattr(error, "orig", None)
            code = getattr(cause, "sqlite_errorname" if self.is_sqlite else "sqlstate", None)
            if code in _DISK_FULL:
                self._full_at = time.monotonic()
            if code in _SESSION_CHANGED:
                raise StoreUnavailableError(
                    f"The store {self.name} seems to be behind a pooler such as PgBouncer: "
                    f"{_first_line(error)}. Set database_pooler = true for every role and command."
                ) from None
            passing = (
                sa.exc.OperationalError,
                sa.exc.InterfaceError,
                sa.exc.InternalError,
                sa.exc.TimeoutError,
            )
            if not isinstance(error, passing) and not error.connection_invalidated:
                raise
            message = f"The store {self.name} is not available: {_first_line(error)}"
            if code not in _DISK_FULL and self.is_disk_full():
                message += ". Its disk is full."
            raise StoreUnavailableError(message) from None


def retry_while_unavailable(action: Callable[[], T], give_up: threading.Event) -> T:
    """Repeat `action` until the store is back, or `give_up` is set."""
    delay = 0.05
    while True:
        try:
            return action()
        except StoreUnavailableError as error:
            log.debug("%s", error)
            if give_up.wait(delay):
                raise
            delay = min(2 * delay, 2)


def _first_line(error: Exception) -> str:
    return str(getattr(error, "orig", error)).strip().partition("\n")[0]


def _database_url(settings: Settings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.home / "pagemill.db"))
    usage = "PAGEMILL_DATABASE_URL must look like postgresql://user:password@host/name or sqlite:///path."
    try:
        url = sa.make_url(settings.database_url.get_secret_value())
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError(usage) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise UsageError(usage)
    return url


def _prepare_sqlite_file(path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Closing any descriptor of the file would drop the locks of this process's other connections.
    if not path.exists():
        # The store holds documents' text and, for a while, their passwords.
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))


def _engine(url: sa.URL, connect_args: dict[str, Any], **pool: Any) -> sa.Engine:
    # Autocommit, so that `write` alone says where a transaction begins, and a read is one round trip.
    return sa.create_engine(
        url, isolation_level="AUTOCOMMIT", hide_parameters=True, connect_args=connect_args, **pool
    )


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = _engine(
        url, {"timeout": _SQLITE_LOCK_SECONDS, "check_same_thread": False}, pool_size=8, max_overflow=-1
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        for pragma in ("synchronous = NORMAL", "foreign_keys = ON", "secure_delete = FAST"):
            connection.execute(f"PRAGMA {pragma}")
        connection.execute(f"PRAGMA journal_size_limit = {64 << 20}")
        # Each checkpoint waits for the disk twice, and so do the threads that queue behind its writer.
        connection.execute("PRAGMA wal_autocheckpoint = 4000")

    return engine


def _postgresql_engine(url: sa.URL, pooler: bool) -> sa.Engine:
    defaults = {
        "connect_timeout": 5,
        "client_encoding": "utf8",
        "keepalives_idle": 10,
        "keepalives_interval": 5,
        "keepalives_count": 3,
        "tcp_user_timeout": 30_000,
    }
    connect_args = {name: value for name, value in defaults.items() if name not in url.query}
    try:
        from psycopg.types.array import ListBinaryDumper

        # No overflow: each such connection is a new server process, which plans every statement again.
        engine = _engine(url, connect_args, pool_size=8, max_overflow=0, pool_use_lifo=True)
    except ImportError:
        raise StartError("PostgreSQL needs the `postgres` extra: pip install '.[postgres]'.") from None

    @sa.event.listens_for(engine, "connect")
    def configure(connection: Any, record: Any) -> None:
        # As text, an array of pages is turned into hexadecimal, searched for quotes and parsed again.
        connection.adapters.register_dumper(list, ListBinaryDumper)
        if pooler:
            connection.prepare_threshold = None
            return
        for setting in _POSTGRESQL_SETTINGS:
            connection.execute(f"SET {setting}")
        connection.commit()

    return engine
