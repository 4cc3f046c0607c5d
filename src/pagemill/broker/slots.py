"""How many pages a worker takes from its queue at once."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# So that no lane waits for the broker or the store, a worker takes ahead what it reads in this time,
# up to a page for each lane.
_AHEAD_SECONDS = 0.25
# If its lanes get through those sooner, it takes this long a run, of so many pages at most.
_RUN_SECONDS = 0.08
_LONGEST_RUN = 32
_TOP_UP_SECONDS = 0.03
# Its speed is that of so many pages.
_RECENT_PAGES = 32


class Slots:
    """One for each lane, and more while pages go by quickly.

    A page that is taken ahead can be neither paused nor passed, so it is not to wait long.
    """

    def __init__(self, lanes: int) -> None:
        self.most = lanes + max(lanes, _LONGEST_RUN)
        self.freed = threading.Event()
        self._lanes = lanes
        self._released: set[int] = set()
        self._released_at = deque([float("-inf")], _RECENT_PAGES)

    def room(self, unacknowledged: int) -> int:
        """For how many more pages. Those that are taken ahead are topped up several at a time."""
        rate = _RECENT_PAGES / max(time.monotonic() - self._released_at[0], _RUN_SECONDS)
        ahead = int(max(min(rate * _AHEAD_SECONDS, self._lanes), min(rate * _RUN_SECONDS, _LONGEST_RUN)))
        free = self._lanes + ahead - unacknowledged + len(self._released)
        return free if free >= int(rate * _TOP_UP_SECONDS) else 0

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
