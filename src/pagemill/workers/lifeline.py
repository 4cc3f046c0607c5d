"""How a role hears that it should stop, and says that it has started."""

import logging
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from pagemill.errors import StoreUnavailableError
from pagemill.processes.collector import collect_in_own_thread

log = logging.getLogger(__name__)


def _log_start(note: str, args: tuple[object, ...] | None = None) -> None:
    log.info("%s", note)


@dataclass(frozen=True)
class Lifeline:
    """`started` takes a line for the log and, optionally, the role's arguments for any restart."""

    stop: threading.Event = field(default_factory=threading.Event)
    started: Callable[..., None] = _log_start

    @classmethod
    def from_signals(cls) -> Self:
        """For a role that has this process to itself."""
        collect_in_own_thread()
        lifeline = cls()
        lifeline.stop_on_signals("Stopping.")
        return lifeline

    def stop_on_signals(self, note: str = "") -> None:
        """The first SIGTERM or Ctrl-C drains. A second Ctrl-C ends the process and its children at once."""

        def stop() -> None:
            if note:
                log.info("%s", note)
            self.stop.set()

        def drain(number: int, frame: object) -> None:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            # In a thread, because the code that this handler interrupts may hold the event's lock.
            threading.Thread(target=stop).start()

        signal.signal(signal.SIGINT, drain)
        signal.signal(signal.SIGTERM, drain)

    def wait(self) -> None:
        # In steps, as Windows runs no signal handler during a wait.
        while not self.stop.wait(0.5):
            pass


class Loop:
    """A thread that repeats `step`, which returns the seconds to rest. It outlasts every failure."""

    def __init__(self, name: str, step: Callable[[], float]) -> None:
        self._step = step
        self._stopped = False
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wake.set()

    def stop(self, wait_seconds: float = 0) -> None:
        self._stopped = True
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(max(0, wait_seconds))

    def _run(self) -> None:
        store_was_away = False
        while not self._stopped:
            try:
                rest = self._step()
                store_was_away = False
            except StoreUnavailableError as error:
                log.log(
                    logging.DEBUG if store_was_away else logging.WARNING, "%s: %s", self._thread.name, error
                )
                rest, store_was_away = 1, True
            except Exception:
                log.exception("%s failed and will be tried again", self._thread.name)
                rest = 5
            self._wake.wait(rest)
            self._wake.clear()
