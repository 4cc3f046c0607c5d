"""Keep a small window of pages on the broker. Always commit first, then publish."""

import logging
import time
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from pagemill.broker.publisher import Publisher
from pagemill.db import fleet, queue
from pagemill.db.database import Store

log = logging.getLogger(__name__)

_MIN_WINDOW = 8
_MAX_WINDOW = 4096
# The window also holds this long a run of pages at the present speed, for pages that take no time.
_WINDOW_SECONDS = 0.5
_MAX_HELD = 256
_DATA_SECONDS = 0.5


@dataclass
class FeedCounts:
    """`shortcuts` counts pages that needed no worker, behind which more may be waiting."""

    published: int = 0
    shortcuts: int = 0


class Dispatcher:
    """Several may run at once: each step locks the rows that it takes."""

    def __init__(self, store: Store, publisher: Publisher, lease_seconds: float) -> None:
        self._store = store
        self._publisher = publisher
        self._lease_seconds = lease_seconds
        self._windows: dict[str, int] = {}
        # By profile: the window's pages after the last feed, and those that have left it since it was sized.
        self._offered: Counter[str] = Counter()
        self._taken: Counter[str] = Counter()
        self._measured_at = time.monotonic()
        self._data: str | None = None
        self._data_due = 0.0

    def feed(self) -> FeedCounts:
        """Top up every window once."""
        fed = FeedCounts()
        demand = queue.demand(self._store)
        if not demand:
            self._offered.clear()
            return fed
        load = queue.load(self._store)
        self._count_taken(load)
        language_data = self._language_data()
        ordered = sorted(demand, key=lambda job: (job.profile, job.priority))
        for (profile, priority), group in groupby(ordered, key=lambda job: (job.profile, job.priority)):
            # Lower priorities do not count, so an urgent page never waits for room.
            ahead = sum(load["dispatched", profile, rank] for rank in range(priority + 1))
            room = self._window(profile) - ahead
            if load["held", profile, priority] >= _MAX_HELD:
                continue
            jobs = list(group)
            for index, job in enumerate(jobs):
                if room <= 0:
                    break
                share = max(1, room // (len(jobs) - index))
                taken, pages = queue.dispatch(self._store, job, share, self._lease_seconds, language_data)
                self._publisher.publish(pages)
                self._offered[profile] += len(pages)
                # Room that reused pages leave is still this priority's, not a lower one's.
                load["dispatched", profile, priority] += taken
                room -= len(pages)
                fed.published += len(pages)
                fed.shortcuts += taken - len(pages)
        return fed

    def _count_taken(self, load: Counter[tuple[str, str, int]]) -> None:
        """Sized by what is published instead, a window that shrinks would publish less, and run dry."""
        left: Counter[str] = Counter()
        for (state, profile, _), count in load.items():
            if state == "dispatched":
                left[profile] += count
        self._taken += self._offered - left
        self._offered = left

    def _window(self, profile: str) -> int:
        """It grows between measurements too, so that it soon keeps up with a job that starts fast."""
        if profile not in self._windows:
            return _MIN_WINDOW
        return min(max(self._windows[profile], self._taken[profile] * 3 // 4), _MAX_WINDOW)

    def _language_data(self) -> str | None:
        """That of the worker with the most. Asked for twice a second at most, while pages wait."""
        if time.monotonic() > self._data_due or self._data is None:
            roles = fleet.alive(self._store, self._lease_seconds)
            self._data = max((r.language_data for r in roles if r.kind == "worker"), key=len, default=None)
            self._data_due = time.monotonic() + _DATA_SECONDS
        return self._data

    def sweep(self, *, reclaim: bool) -> None:
        """Act on deadlines. Without `reclaim`, pages whose lease has run out are left to their workers."""
        self._resize_windows()
        queue.return_to_backlog(self._store)
        if reclaim and (orphans := queue.reclaim_orphans(self._store, self._lease_seconds)):
            log.warning("Taking back %d pages from a worker that stopped answering", len(orphans))
            self._publisher.publish(orphans)
        for profile in queue.unclaimed_profiles(self._store):
            self.republish(profile)

    def republish(self, profile: str) -> None:
        """Replace a queue with the store's window. That restores what was lost, and cannot pile up."""
        self._publisher.purge(profile)
        self._publisher.publish(queue.redispatch(self._store, profile, self._lease_seconds))

    def _resize_windows(self) -> None:
        lanes: Counter[str] = Counter()
        for role in fleet.alive(self._store, self._lease_seconds):
            lanes[role.profile] += role.lanes
        now = time.monotonic()
        share = _WINDOW_SECONDS / max(now - self._measured_at, _WINDOW_SECONDS)
        self._windows = {
            profile: min(max(_MIN_WINDOW, 2 * count + int(self._taken[profile] * share)), _MAX_WINDOW)
            for profile, count in lanes.items()
        }
        self._taken.clear()
        self._measured_at = now
