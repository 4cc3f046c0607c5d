"""Feed a worker's rate meter from the store."""

import math
import time
from collections.abc import Callable

from pagemill.db import fleet, history, queue
from pagemill.db.database import Store
from pagemill.db.history import Work
from pagemill.worker.rate_meter import Rate, RateMeter, WorkSample

_SAMPLE_SECONDS = 1
# A greater change of the rate does not wait for the next heartbeat.
_NOTABLE_CHANGE = 0.1


class RateSampler:
    """`step` is a periodic task's. `open_profiles` gives those of which the worker would take pages now."""

    def __init__(
        self,
        store: Store,
        role: fleet.Role,
        lease_seconds: float,
        open_profiles: Callable[[], tuple[str, ...]],
        on_change: Callable[[], None],
    ) -> None:
        self.rate = self._announced = Rate()
        self._store = store
        self._role = role
        self._lease_seconds = lease_seconds
        self._open_profiles = open_profiles
        self._on_change = on_change
        self._meter = RateMeter(time.monotonic())
        self._minutes = history.latest_work(store, role.device_id)

    @property
    def stalled_seconds(self) -> float:
        return self._meter.stalled_seconds

    def step(self) -> float:
        jobs = queue.jobs_held_by(self._store, self._role.id)
        minutes = history.latest_work(self._store, self._role.device_id)
        pairs = [(work, self._minutes.get(minute, Work())) for minute, work in minutes.items()]
        pages = sum(max(work.pages_worked - before.pages_worked, 0) for work, before in pairs)
        busy_seconds = sum(max(work.busy_seconds - before.busy_seconds, 0) for work, before in pairs)
        is_offered_pages = not pages and not jobs and self._is_offered_pages()
        self._minutes = minutes
        self._meter.add(time.monotonic(), WorkSample(pages, busy_seconds, jobs, is_offered_pages))
        self.rate = rate = self._meter.rate()
        if not math.isclose(rate.pages_per_second, self._announced.pages_per_second, rel_tol=_NOTABLE_CHANGE):
            self._announced = rate
            self._on_change()
        return _SAMPLE_SECONDS

    def _is_offered_pages(self) -> bool:
        if queue.wanted_profiles(self._store).keys().isdisjoint(self._open_profiles()):
            return False
        roles = fleet.alive(self._store, self._lease_seconds)
        return any(role.kind == "coordinator" and role.state == "ready" for role in roles)
