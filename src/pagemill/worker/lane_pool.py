"""A worker's lanes, and the pages that wait for one."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from queue import Empty, SimpleQueue

from pagemill.processes.sandbox import Sandbox

_PATIENCE_SECONDS = 0.5


class LanesBusyError(Exception):
    """Pages have become slower since this one was taken ahead."""


class LanePool:
    """Pages get a lane in the order in which they ask. Only one for each lane waits for long."""

    def __init__(self, lanes: Sequence[Sandbox]) -> None:
        self._count = len(lanes)
        self._free = list(lanes)
        self._waiting: deque[SimpleQueue[Sandbox]] = deque()
        self._lock = threading.Lock()

    @contextmanager
    def lane(self) -> Iterator[Sandbox]:
        lane = self._take()
        try:
            yield lane
        finally:
            with self._lock:
                if self._waiting:
                    self._waiting.popleft().put(lane)
                else:
                    self._free.append(lane)

    def _take(self) -> Sandbox:
        turn: SimpleQueue[Sandbox] = SimpleQueue()
        with self._lock:
            if self._free:
                # The lane used last is used next: it may still have the document open.
                return self._free.pop()
            self._waiting.append(turn)
        try:
            return turn.get(timeout=_PATIENCE_SECONDS)
        except Empty:
            with self._lock:
                if turn in self._waiting and self._waiting.index(turn) >= self._count:
                    self._waiting.remove(turn)
                    raise LanesBusyError from None
        return turn.get()
