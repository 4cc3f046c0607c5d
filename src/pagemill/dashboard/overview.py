"""The fleet and its backlog at one moment: what the OCR page, /metrics and `status --watch` all show."""

from collections import Counter
from dataclasses import dataclass

from pagemill.db import backlog, fleet, history
from pagemill.db.backlog import Backlog, OpenJob
from pagemill.db.database import Store
from pagemill.db.history import FAULT_KINDS, Failure, Work

# Rates are over this many whole minutes and the present one.
RATE_MINUTES = 2
_REMEMBERED_SECONDS = 86400
_JOBS_WEIGHED = 500
_JOBS_SHOWN = 20
_SHORTEST_SPAN_SECONDS = 3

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

    @property
    def alive(self) -> bool:
        return self.state not in ("stopped", "lost")

    @property
    def working(self) -> bool:
        return self.state in ("ready", "rebuilding")

    @property
    def limit(self) -> str | None:
        """Of a GPU that has read pages lately."""
        is_measured = self.role.is_gpu and self.recent.pages_worked
        return fleet.limit_of(self.busy_share, self.batch_fill) if is_measured else None

    @property
    def batch_fill(self) -> float | None:
        return self.recent.lines / self.recent.batch_rows if self.recent.batch_rows else None

    @property
    def failures(self) -> dict[str, int]:
        return {kind: self.events[kind] for kind in FAULT_KINDS if self.events[kind]}


@dataclass(frozen=True)
class JobView:
    """Unless `certain`, there is work that `seconds_left` does not know of."""

    job: OpenJob
    seconds_left: float | None
    certain: bool


@dataclass(frozen=True)
class Overview:
    """`total` and `failures` are since the store was made; `recent` is over `span_seconds`."""

    now: float
    span_seconds: float
    total: Work
    recent: Work
    failures: Counter[str]
    coordinators: list[fleet.Role]
    devices: list[DeviceView]
    backlog: Backlog
    jobs: list[JobView]
    seconds_left: float | None
    certain: bool

    @property
    def rate(self) -> float:
        return self.recent.pages_worked / self.span_seconds

    @property
    def oldest_wait(self) -> float | None:
        return None if self.backlog.oldest is None else max(self.now - self.backlog.oldest, 0)


def take(store: Store, lease_seconds: float, job_id: str | None = None) -> Overview:
    """A job that is named is listed first, if it is open."""
    now = store.now()
    since = int(now // 60) - RATE_MINUTES
    totals, recent = history.work_by_device(store), history.work_by_device(store, since)
    events, last_failures = history.event_counts(store), history.last_failures(store)
    span = _span(store, now, since)
    heartbeats = fleet.seen(store, _REMEMBERED_SECONDS)

    def state(beat: fleet.RoleHeartbeat) -> str:
        silent = abs(now - beat.seen_at) > lease_seconds
        return "lost" if silent and beat.role.state != "stopped" else beat.role.state

    workers = {s.role.device_id: s for s in heartbeats if s.role.kind == "worker"}
    devices = [
        DeviceView(
            role=beat.role,
            state=state(beat),
            started_at=beat.started_at,
            seen_at=beat.seen_at,
            total=totals.get(name, Work()),
            recent=(work := recent.get(name, Work())),
            rate=work.pages_worked / span,
            busy_share=min(work.busy_seconds / span, 1),
            events=events.get(name, Counter()),
            last_failure=last_failures.get(name),
        )
        for name, beat in workers.items()
    ]
    left, jobs = backlog.totals(store), backlog.open_jobs(store, _JOBS_WEIGHED, job_id)
    active = [job for job in jobs if not job.paused]
    rate = sum(device.rate for device in devices if device.working)
    served = all(_takers(job, devices) for job in active if job.left)
    all_events = sum(events.values(), Counter[str]())
    return Overview(
        now=now,
        span_seconds=span,
        total=Work.total(totals.values()),
        recent=Work.total(recent.values()),
        failures=Counter({kind: all_events[kind] for kind in FAULT_KINDS}),
        coordinators=[
            s.role for s in heartbeats if s.role.kind == "coordinator" and state(s) not in ("stopped", "lost")
        ],
        devices=devices,
        backlog=left,
        jobs=[_forecast(job, active, devices, len(active) >= left.jobs) for job in jobs[:_JOBS_SHOWN]],
        seconds_left=left.pages / rate if rate and served else None,
        certain=all(job.counted for job in active),
    )


def _span(store: Store, now: float, since: int) -> float:
    """The rate's window, less any idle time at its start: a job just begun has its true rate at once."""
    start = 60.0 * (since + min(history.work_by_step(store, since, 1), default=0))
    start = max(start, backlog.first_submission(store, start) or 0)
    return max(now - start, _SHORTEST_SPAN_SECONDS)


def _takers(job: OpenJob, devices: list[DeviceView]) -> set[int]:
    return {n for n, device in enumerate(devices) if device.working and job.profile in device.role.profiles}


def _forecast(job: OpenJob, active: list[OpenJob], devices: list[DeviceView], all_known: bool) -> JobView:
    """Follows the dispatcher: higher priorities go first, and equal ones get page for page."""
    takers = _takers(job, devices)
    rate = sum(devices[n].rate for n in takers)
    if job.paused or not rate:
        return JobView(job, None, job.counted)
    profiles = {profile for n in takers for profile in devices[n].role.profiles}
    rivals = [other for other in active if other.profile in profiles and other.priority <= job.priority]
    pages = sum(o.left if o.priority < job.priority else min(o.left, job.left) for o in rivals)
    return JobView(job, pages / rate if job.left else 0, all_known and all(o.counted for o in rivals))
