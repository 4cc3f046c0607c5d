"""The broker of a home that has no PAGEMILL_BROKER_URL: a private Redis, or else a folder.

Every role on the home shares it. Whichever holds the lock runs the server, and when that one ends
another takes over on the same port. Nothing is lost in between, as the store holds every page.
"""

import json
import os
import secrets
import shutil
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from pagemill.broker.app import Broker, broker_at
from pagemill.broker.publisher import check_broker
from pagemill.errors import BrokerUnavailableError, StartError
from pagemill.processes import targets
from pagemill.processes.child import Child, ChildDiedError
from pagemill.processes.periodic import PeriodicTask
from pagemill.settings import Settings

_START_SECONDS = 15
_STALE_SECONDS = 60


@dataclass(frozen=True)
class _Address:
    """With no port, the broker is the folder."""

    port: int | None
    password: str


@contextmanager
def open_broker(settings: Settings) -> Iterator[Broker]:
    if settings.broker_url is not None:
        yield broker_at(settings.broker_url.get_secret_value())
        return
    home = _EmbeddedBroker(settings.home / "broker")
    upkeep = PeriodicTask("private broker", home.upkeep)
    try:
        try:
            broker = home.join()
        except OSError as error:
            raise StartError(f"Cannot set up the broker in {settings.home}: {error.strerror}.") from None
        upkeep.start()
        yield broker
    finally:
        upkeep.stop(2)
        home.close()


def server_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


class _EmbeddedBroker:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._note = folder / "address.json"
        self._messages = folder / "messages"
        self._lock = FileLock(folder / "owner.lock", thread_local=False)
        self._server: Child | None = None
        self._address = _Address(None, "")

    def join(self) -> Broker:
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._messages.mkdir(exist_ok=True)
        deadline = time.monotonic() + _START_SECONDS
        while True:
            # One at a time, so that nobody reads the address that a new owner is about to replace.
            with FileLock(self._folder / "join.lock"):
                known = self._read_address()
                if not self._lock.is_locked and self._own():
                    known = self._choose_address(known)
                self._address = known or self._address
            if self._address.port is None:
                return Broker(folder=self._messages)
            self.upkeep()
            broker = Broker(f"redis://:{self._address.password}@127.0.0.1:{self._address.port}/0")
            try:
                # Kombu sleeps for two seconds after a refused connection.
                if _listens(self._address.port) or time.monotonic() > deadline:
                    check_broker(broker)
                    return broker
            except BrokerUnavailableError as error:
                if time.monotonic() > deadline:
                    advice = "Mend it, take it off PATH, or set PAGEMILL_BROKER_URL."
                    raise StartError(
                        f"The private {server_program()} did not start. {advice} {error}"
                    ) from None
            time.sleep(0.01)

    def upkeep(self) -> float:
        if self._address.port is None:
            if self._own():
                _drop_stale(self._messages)
            return 5
        program = server_program()
        if program and self._own() and not (self._server and self._server.alive):
            self._server = Child(targets.REDIS, program, str(self._folder), *astuple(self._address))
        return 0.5

    def close(self) -> None:
        if self._server is not None:
            self._server.send(None)
            with suppress(ChildDiedError, TimeoutError):
                self._server.receive(5)
            self._server.kill()
        self._lock.release()

    def _own(self) -> bool:
        if not self._lock.is_locked:
            with suppress(Timeout):
                self._lock.acquire(blocking=False)
        return self._lock.is_locked

    def _read_address(self) -> _Address | None:
        try:
            return _Address(**json.loads(self._note.read_bytes()))
        except (OSError, ValueError, TypeError):
            return None

    def _choose_address(self, known: _Address | None) -> _Address:
        """The same as last time if possible, since other roles may be waiting for it to come back."""
        password = known.password if known else secrets.token_urlsafe(24)
        address = _Address(_free_port(known.port if known else None) if server_program() else None, password)
        if address != known:
            with open(os.open(self._note, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as note:
                json.dump(asdict(address), note)
        return address


def _listens(port: int) -> bool:
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=0.2):
        return True
    return False


def _free_port(preferred: int | None) -> int:
    try:
        probe = socket.create_server(("127.0.0.1", preferred or 0))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])


def _drop_stale(folder: Path) -> None:
    """Nothing expires in a folder, so the events for a dashboard that was killed would pile up."""
    for path in folder.iterdir():
        with suppress(OSError):
            if path.is_file() and path.stat().st_mtime < time.time() - _STALE_SECONDS:
                path.unlink()
