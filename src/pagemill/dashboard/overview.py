"""The fleet and its backlog at one moment: what the OCR page, /metrics and `status` all show."""

from collections import Counter
from dataclasses import dataclass
from itertools import takewhile

from pagemill.db import backlog, device_events, fleet, history
from pagemill.db.backlog import Backlog, OpenJob
from pagemill.db.database import Store
from pagemill.db.device_events import PastEvent
from pagemill.db.history import FAULT_KINDS, Failure, Work
from pagemill.jobs import forecast
from pagemill.jobs.forecast import FinishEstimate
from pagemill.jobs.status import write_refusal

# Means for a page are over this many whole minutes and the present one.
_RECENT_MINUTES = 2
_REMEMBERED_SECONDS = 86400
_JOBS_SHOWN = 20
_EVENTS_SHOWN = 12

STATES = ("ready", "rebuilding", "quarantined", "draining", "stopped", "lost")


@dataclass(frozen=True)
class DeviceView:
    """`state` is the worker's own, or `lost` if its heartbeats ended without a goodbye."""

    role: fleet.Role
    state: str
    started_at: float
    seen_at: float
    total: Work
    recent: Work
    rate: float
    busy_share: float
    events: Counter[str]
    last_failure: Failure | None
    history: list[PastEvent]

    @property
    def alive(self) -> bool:
        return self.state not in ("stopped", "lost")

    @property
    def working(self) -> bool:
        return self.state in ("ready", "rebuilding")

    @property
    def limit(self) -> str | None:
        """Of a GPU that is reading pages."""
        is_measured = self.role.is_gpu and self.rate
        return fleet.limit_of(self.busy_share, self.batch_fill) if is_measured else None

    @property
    def batch_fill(self) -> float | None:
        return self.recent.lines / self.recent.batch_rows if self.recent.batch_rows else None

    @property
    def since_failure(self) -> dict[str, PastEvent]:
        """The events that followed its last failure, by kind."""
        return {event.kind: event for event in takewhile(lambda e: e.kind not in FAULT_KINDS, self.history)}

    @property
    def timeline(self) -> list[PastEvent]:
        """Its latest events, with its worker's start and end. The newest first."""
        own = [PastEvent("started", f"{self.role.provider}, process {self.role.pid}", self.started_at, 1)]
        if not self.alive:
            own.insert(0, PastEvent("last heartbeat", f"process {self.role.pid}", self.seen_at, 1))
        return sorted([*self.history, *own], key=lambda event: -event.at)[:_EVENTS_SHOWN]

    @property
    def is_page_to_blame(self) -> bool:
        """For its last failure."""
        return "cleared" in self.since_failure and "quarantined" not in self.since_failure

    @property
    def failures(self) -> dict[str, int]:
        return {kind: self.events[kind] for kind in FAULT_KINDS if self.events[kind]}


@dataclass(frozen=True)
class JobView:
    job: OpenJob
    forecast: FinishEstimate


@dataclass(frozen=True)
class Overview:
    """`total` and `failures` are since the store was made; `recent` is of the last few minutes."""

    now: float
    is_writable: bool
    total: Work
    recent: Work
    failures: Counter[str]
    coordinators: list[fleet.Role]
    devices: list[DeviceView]
    backlog: Backlog
    jobs: list[JobView]
    forecast: FinishEstimate

    @property
    def rate(self) -> float:
        return self.forecast.pages_per_second

    @property
    def oldest_wait(self) -> float | None:
        return None if self.backlog.oldest is None else max(self.now - self.backlog.oldest, 0)


def take(store: Store, lease_seconds: float, job_id: str | None = None) -> Overview:
    """A job that is named is listed first, if it is open."""
    now = store.now()
    totals = history.work_by_device(store)
    recent = history.work_by_device(store, int(now // 60) - _RECENT_MINUTES)
    events, last_failures = history.event_counts(store), history.last_failures(store)
    heartbeats = fleet.seen(store, _REMEMBERED_SECONDS)

    def state(beat: fleet.RoleHeartbeat) -> str:
        silent = beat.silent_seconds >= lease_seconds
        return "lost" if silent and beat.role.state != "stopped" else beat.role.state

    live = [beat for beat in heartbeats if state(beat) not in ("stopped", "lost")]
    workers = {beat.role.device_id: beat for beat in heartbeats if beat.role.device_id}
    histories = device_events.latest(store, workers)
    devices = [
        DeviceView(
            role=beat.role,
            state=state(beat),
            started_at=beat.started_at,
            seen_at=beat.seen_at,
            total=totals.get(name, Work()),
            recent=recent.get(name, Work()),
            rate=(rate := 0 if state(beat) == "lost" else beat.pages_per_second),
            busy_share=beat.role.busy_share if rate else 0,
            events=events.get(name, Counter()),
            last_failure=last_failures.get(name),
            history=histories[name],
        )
        for name, beat in workers.items()
    ]
    left, jobs = backlog.totals(store), backlog.open_jobs(store, forecast.JOBS_WEIGHED, job_id)
    moving = forecast.moving(live)
    all_events = sum(events.values(), Counter[str]())
    return Overview(
        now=now,
        is_writable=write_refusal(store, lease_seconds, heartbeats) is None,
        total=Work.total(totals.values()),
        recent=Work.total(recent.values()),
        failures=Counter({kind: all_events[kind] for kind in FAULT_KINDS}),
        coordinators=[beat.role for beat in live if beat.role.kind == "coordinator"],
        devices=devices,
        backlog=left,
        jobs=[JobView(job, forecast.among(job, jobs, moving)) for job in jobs[:_JOBS_SHOWN]],
        forecast=forecast.of_backlog(left.pages, jobs, moving),
    )
