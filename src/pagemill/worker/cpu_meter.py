"""CPU time of a process that works on several pages at once."""

import threading
import time
from collections.abc import Callable


class CpuMeter:
    """Shares out a clock's seconds, each once."""

    def __init__(self, clock: Callable[[], float] = time.process_time) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._last = clock()

    def take(self) -> float:
        """The seconds since the last take."""
        with self._lock:
            before, self._last = self._last, self._clock()
            return self._last - before
