"""What `status` reports, and why nothing is moving."""

import time
from collections.abc import Iterable
from typing import Any

from pagemill.db import clock, documents, fleet, jobs, queue, rewrites
from pagemill.db.database import Store
from pagemill.db.jobs import Job
from pagemill.reports import JobStatus


def poll_seconds(began: float) -> float:
    """The rest between polls of a job, followed since `began`: asking often costs a percent of a core."""
    return min(max(0.1, (time.monotonic() - began) / 100), 0.5)


def job_json(job: Job, problems: list[str]) -> dict[str, Any]:
    return job.status(problems).model_dump()


def job_status(store: Store, lease_seconds: float, job: Job) -> JobStatus:
    job = jobs.with_fresh_accuracy(store, job)
    return job.status(problems(store, lease_seconds, job))


def problems(store: Store, lease_seconds: float, job: Job | None = None) -> list[str]:
    """Plain sentences on what holds one job up, or any job. For a final job, its error and what holds up
    the writing of its corrections.
    """
    if job and job.is_final:
        waiting = rewrites.pending(store, job.id)[1] if job.pages.corrected else []
        return ([job.error] if job.error and job.state in ("partial", "failed") else []) + waiting
    if job and job.state == "paused":
        return [f"The job is paused. `pagemill resume {job.id}` continues it."]
    roles = fleet.alive(store, lease_seconds)
    coordinators = [role for role in roles if role.kind == "coordinator"]
    found = []
    if not coordinators:
        found.append("There is no coordinator. Start one with `pagemill coordinator` or `pagemill up`.")
    elif all(role.state == "broker_down" for role in coordinators):
        found.append(f"The broker is down. {coordinators[0].detail}")
    if behind := clock.read(store).behind_seconds:
        found.append(
            f"The database's clock went back by at least {behind / 60:.1f} min. "
            "Work may wait until a coordinator has corrected the deadlines."
        )

    job_id = job.id if job else None
    wanted = set(queue.wanted_profiles(store, job_id))
    if job and (job.state == "queued" or not job.walked):
        wanted.add(job.request.profile)
    for role in roles:
        if role.state == "quarantined" and (job is None or wanted & set(role.profiles)):
            found.append(f"The device {role.device_id} ({role.device}) is quarantined: {role.detail}")
    found += [
        f"There is no worker for the profile {profile}. Start one with `pagemill worker --profile {profile}`."
        for profile in sorted(wanted)
        if not any(profile in role.profiles for role in roles)
    ]
    return found + [f"Waiting to try again: {reason}" for reason in blockages(store, coordinators, job)]


def blockages(store: Store, coordinators: Iterable[fleet.Role], job: Job | None = None) -> list[str]:
    """Sources and outputs that are out of reach: one job's, or any job's and any watched folder's."""
    job_id = job.id if job else None
    found = [queue.blockage(store, job_id), *documents.blockages(store, job_id, 1)]
    found += [job.error] if job else [role.detail for role in coordinators if role.state == "ready"]
    return [reason for reason in dict.fromkeys(found) if reason]
