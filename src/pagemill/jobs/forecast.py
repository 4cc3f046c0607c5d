"""How fast a job moves and when it will end, from the rates that workers report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pagemill.db import backlog, fleet
from pagemill.db.backlog import OpenJob
from pagemill.db.database import Store
from pagemill.db.jobs import Job

JOBS_WEIGHED = 500


@dataclass(frozen=True)
class FinishEstimate:
    """`seconds_left` is None while nothing moves. Unless `certain`, there is work that it leaves out."""

    pages_per_second: float = 0
    seconds_left: float | None = None
    certain: bool = False


def of_job(store: Store, lease_seconds: float, job: Job) -> FinishEstimate:
    if job.state not in ("queued", "running") or not job.pages.waiting + job.pages.running:
        return FinishEstimate()
    workers = moving(fleet.seen(store, lease_seconds))
    open_jobs = backlog.open_jobs(store, JOBS_WEIGHED, job.id) if workers else []
    if not open_jobs or open_jobs[0].id != job.id:
        return FinishEstimate()
    return among(open_jobs[0], open_jobs, workers)


def moving(heartbeats: Iterable[fleet.RoleHeartbeat]) -> list[fleet.Role]:
    return [beat.role for beat in heartbeats if beat.pages_per_second]


def among(job: OpenJob, open_jobs: Sequence[OpenJob], workers: Sequence[fleet.Role]) -> FinishEstimate:
    """Follows the dispatcher: higher priorities go first, and equal ones get page for page."""
    takers = [worker for worker in workers if job.profile in worker.profiles]
    rate = sum(worker.pages_per_second for worker in takers)
    if job.paused or not job.left or not rate:
        return FinishEstimate()
    profiles = {profile for worker in takers for profile in worker.profiles}
    rivals = [o for o in open_jobs if not o.paused and o.profile in profiles and o.priority <= job.priority]
    pages = sum(o.left if o.priority < job.priority else min(o.left, job.left) for o in rivals)
    served = [o for o in rivals if o.left and (o is job or not o.blocked)]
    share = 0 if any(o.priority < job.priority for o in served) else rate / len(served)
    all_known = len(open_jobs) < JOBS_WEIGHED or open_jobs[-1].paused
    return FinishEstimate(
        share, pages / rate, all_known and not job.blocked and all(o.counted for o in rivals)
    )


def of_backlog(pages: int, open_jobs: Sequence[OpenJob], workers: Sequence[fleet.Role]) -> FinishEstimate:
    active = [job for job in open_jobs if not job.paused]
    rate = sum(worker.pages_per_second for worker in workers)
    profiles = {profile for worker in workers for profile in worker.profiles}
    is_moving = pages and rate and all(job.profile in profiles for job in active if job.left)
    certain = all(job.counted and not job.blocked for job in active)
    return FinishEstimate(rate, pages / rate if is_moving else None, certain)
