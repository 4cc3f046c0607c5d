"""Background work that repeats in a thread."""

import logging
import threading
from collections.abc import Callable

from pagemill.errors import StoreUnavailableError

log = logging.getLogger(__name__)


class PeriodicTask:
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
