"""How a role hears that it should stop, and says that it has started."""

import gc
import logging
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from pagemill.processes.collector import collect_in_own_thread

log = logging.getLogger(__name__)


def _log_start(note: str, args: tuple[object, ...] | None = None) -> None:
    log.info("%s", note)


@dataclass(frozen=True)
class RoleContext:
    """`started` takes a line for the log and, optionally, the role's arguments for any restart."""

    stop: threading.Event = field(default_factory=threading.Event)
    started: Callable[..., None] = _log_start

    @classmethod
    def from_signals(cls) -> Self:
        """For a role that has this process to itself."""
        collect_in_own_thread()
        context = cls()
        context.stop_on_signals("Stopping.")
        return context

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
        """Until the role is to stop. Garbage collection no longer visits what it has set up by now."""
        gc.freeze()
        # In steps, as Windows runs no signal handler during a wait.
        while not self.stop.wait(0.5):
            pass
