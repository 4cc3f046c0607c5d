"""How many pages a worker takes from its queue at once."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# A fast worker takes ahead what it reads in this time, so that no lane waits for the broker or the store.
_AHEAD_SECONDS = 0.04
# Its speed is that of so many pages.
_RECENT_PAGES = 32


class Slots:
    """One for each lane, and up to as many again while pages go by quickly.

    A page that is taken ahead can be neither paused nor passed, so it is to wait for one page at most.
    """

    def __init__(self, lanes: int) -> None:
        self.most = 2 * lanes
        self.freed = threading.Event()
        self._lanes = lanes
        self._released: set[int] = set()
        self._released_at = deque([float("-inf")], _RECENT_PAGES)

    def room(self, unacknowledged: int) -> int:
        """For how many more pages. Those that are taken ahead are topped up several at a time."""
        seconds = max(time.monotonic() - self._released_at[0], _AHEAD_SECONDS)
        ahead = min(int(_AHEAD_SECONDS * _RECENT_PAGES / seconds), self._lanes)
        free = self._lanes + ahead - unacknowledged + len(self._released)
        return free if 2 * free > ahead else 0

    @contextmanager
    def early_release(self) -> Iterator[Callable[[], None]]:
        """Around a task. What it yields frees the task's slot ahead of its acknowledgement."""
        thread = threading.get_ident()

        def release() -> None:
            self._released.add(thread)
            self._released_at.append(time.monotonic())
            self.freed.set()

        try:
            yield release
        finally:
            self._released.discard(thread)
