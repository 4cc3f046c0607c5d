"""Group commit: threads that want the same statement at about the same time share one transaction."""

import logging
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

log = logging.getLogger(__name__)
Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")
Answer = TypeVar("Answer")

# A group that takes longer is probably waiting for a lock, which the next need not want.
_PATIENCE_SECONDS = 0.05


class _Group(Generic[Item, Answer]):
    def __init__(self) -> None:
        self.items: list[Item] = []
        self.answers: Sequence[Answer | None] = ()
        # One for each thread that waits. An event would wake them all to contend for its one lock.
        self.followers: list[threading.Lock] = []
        self.began = float("-inf")
        self.full = threading.Event()
        self.ended = threading.Event()


class GroupCommit(Generic[Key, Item, Answer]):
    """`run` takes items of one key, and gives an answer for each, or None for one that it passed over.

    A group gathers while the one before it runs and, unless it has `enough` items, until `interval` seconds
    after that one began. So an item that comes by itself never waits.
    """

    def __init__(
        self, run: Callable[[Key, Sequence[Item]], Sequence[Answer | None]], interval: float, enough: int
    ) -> None:
        self._run = run
        self._interval = interval
        self._enough = enough
        self._lock = threading.Lock()
        self._gathering: dict[Key, _Group[Item, Answer]] = {}
        self._last: _Group[Item, Answer] = _Group()
        self._last.ended.set()

    def join(self, key: Key, item: Item) -> Answer | None:
        """None if the item was passed over or its group failed. The caller is then to try it alone."""
        with self._lock:
            if (group := self._gathering.get(key)) is None:
                group = self._gathering[key] = _Group()
            place = len(group.items)
            group.items.append(item)
            if place:
                ended = threading.Lock()
                ended.acquire()
                group.followers.append(ended)
        if place + 1 == self._enough:
            group.full.set()
        if place:
            ended.acquire()
        else:
            self._lead(key, group)
        return group.answers[place] if group.answers else None

    def _lead(self, key: Key, group: _Group[Item, Answer]) -> None:
        before = self._last
        group.full.wait(before.began + self._interval - time.monotonic())
        before.ended.wait(before.began + _PATIENCE_SECONDS - time.monotonic())
        with self._lock:
            del self._gathering[key]
            group.began, self._last = time.monotonic(), group
        try:
            group.answers = self._run(key, group.items)
        except Exception as error:
            log.debug("A group of %d failed (%s)", len(group.items), type(error).__name__)
        finally:
            group.ended.set()
            for ended in group.followers:
                ended.release()
