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

    def has_room(self, unacknowledged: int) -> bool:
        seconds = max(time.monotonic() - self._released_at[0], _AHEAD_SECONDS)
        ahead = int(_AHEAD_SECONDS * _RECENT_PAGES / seconds)
        return unacknowledged - len(self._released) < min(self._lanes + ahead, self.most)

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
