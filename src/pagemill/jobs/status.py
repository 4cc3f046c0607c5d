"""What `status` reports, and why nothing is moving."""

import time
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pagemill.db import backlog, clock, documents, fleet, jobs, queue, rewrites
from pagemill.db.database import Store
from pagemill.db.jobs import Job
from pagemill.jobs import forecast
from pagemill.reports import JobStatus

# For so long a role that has gone silent, and a start that failed, may explain what is missing.
_SILENCE_SECONDS = 86400
_FAILED_START_SECONDS = 900
_JOBS_ASKED = 20


def poll_seconds(began: float) -> float:
    """The rest between polls of a job, followed since `began`: asking often costs a percent of a core."""
    return min(max(0.1, (time.monotonic() - began) / 100), 0.5)


def job_json(job: Job, problems: list[str]) -> dict[str, Any]:
    return job.status(problems).model_dump()


def job_status(store: Store, lease_seconds: float, job: Job) -> JobStatus:
    job = jobs.with_fresh_accuracy(store, job)
    status = job.status(problems(store, lease_seconds, job))
    expected = forecast.of_job(store, lease_seconds, job)
    if expected.seconds_left is None:
        return status
    figures = {
        "pages_per_second": round(expected.pages_per_second, 4),
        "seconds_left": round(expected.seconds_left, 1),
    }
    return status.model_copy(update=figures)


def problems(store: Store, lease_seconds: float, job: Job | None = None) -> list[str]:
    """Plain sentences on what holds one job up, or any job. For a final job, its error and what holds up
    the writing of its corrections.
    """
    if job and job.is_final:
        waiting = rewrites.pending(store, job.id)[1] if job.pages.corrected else []
        return ([job.error] if job.error and job.state in ("partial", "failed") else []) + waiting
    if job and job.state == "paused":
        return [f"The job is paused. `pagemill resume {job.id}` continues it."]
    heartbeats = fleet.seen(store, _SILENCE_SECONDS)
    roles = [b.role for b in heartbeats if b.silent_seconds < lease_seconds and b.role.state != "stopped"]
    coordinators = [role for role in roles if role.kind == "coordinator"]
    refusal = write_refusal(store, lease_seconds, heartbeats)
    found = [refusal] if refusal else []
    # While no heartbeat can be written, nobody knows who is missing.
    if not coordinators and not refusal:
        found.append("There is no coordinator. Start one with `pagemill coordinator` or `pagemill up`.")
    if coordinators and all(role.state == "broker_down" for role in coordinators):
        found.append(f"The broker is down. {coordinators[0].detail}")
    if behind := clock.read(store).behind_seconds:
        found.append(
            f"The database's clock went back by at least {behind / 60:.1f} min. "
            "Work may wait until a coordinator has corrected the deadlines."
        )

    wanted = set(queue.wanted_profiles(store, job.id if job else None))
    if job and (job.state == "queued" or not job.walked):
        wanted.add(job.request.profile)
    if not job and not coordinators:
        wanted |= {j.profile for j in backlog.open_jobs(store, _JOBS_ASKED) if not j.paused and not j.counted}
    for role in roles:
        if role.state == "quarantined" and (job is None or wanted & set(role.profiles)):
            found.append(f"The device {role.device_id} ({role.device}) is quarantined: {role.detail}")
    if not refusal:
        workers = [role for role in roles if role.kind == "worker"]
        failed = [
            b.role
            for b in heartbeats
            if b.role.state == "stopped" and b.silent_seconds < _FAILED_START_SECONDS
        ]
        found += _missing_workers(wanted, workers, failed)
        if not job and not wanted and not workers:
            found += [_failed_start(role) for role in failed if role.refused_profiles] or [
                "No worker is running. Start one with `pagemill worker` or `pagemill up`."
            ]
    found += [f"Waiting to try again: {reason}" for reason in blockages(store, coordinators, job)]
    return list(dict.fromkeys(found))


def write_refusal(
    store: Store, lease_seconds: float, heartbeats: Sequence[fleet.RoleHeartbeat]
) -> str | None:
    """A sentence if the store answers but takes no writes, which makes every role look dead."""
    running = [beat for beat in heartbeats if beat.role.state != "stopped"]
    live = [beat.role for beat in running if beat.silent_seconds < lease_seconds]
    # PostgreSQL's disk is out of sight, and may have room for a heartbeat but not for a page.
    if store.is_disk_full() if store.is_sqlite else any(role.disk_full for role in live):
        return f"The disk of the store {store.name} is full. Free some space, and work goes on."
    if running and not live and (error := fleet.try_heartbeat(store, running[0])):
        return f"The store {store.name} cannot be written: {error}. Work goes on once it can."
    return None


def _missing_workers(
    wanted: set[str], workers: Sequence[fleet.Role], stopped: Sequence[fleet.Role]
) -> Iterator[str]:
    for profile in sorted(wanted.difference(*(role.profiles for role in workers))):
        if refusing := [role for role in workers if profile in role.refused_profiles]:
            yield (
                f"The worker on {refusing[0].device_id} cannot load the profile {profile}, and tries again "
                f"every five minutes: {refusing[0].refused_profiles[profile]}"
            )
        elif failed := [role for role in stopped if profile in role.refused_profiles]:
            yield _failed_start(failed[0])
        else:
            yield (
                f"There is no worker for the profile {profile}. "
                f"Start one with `pagemill worker --profile {profile}`."
            )


def _failed_start(role: fleet.Role) -> str:
    return f"A worker on {role.host} could not start: {next(iter(role.refused_profiles.values()))}"


def blockages(store: Store, coordinators: Iterable[fleet.Role], job: Job | None = None) -> list[str]:
    """Sources and outputs that are out of reach: one job's, or any job's and any watched folder's."""
    job_id = job.id if job else None
    found = [queue.blockage(store, job_id), *documents.blockages(store, job_id, 1)]
    found += [job.error] if job else [role.detail for role in coordinators if role.state == "ready"]
    return [reason for reason in dict.fromkeys(found) if reason]
