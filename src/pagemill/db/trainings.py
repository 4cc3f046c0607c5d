"""Training that the API runs in the background. A store has one at a time, under a lease."""

import secrets
from typing import Any

import sqlalchemy as sa

from pagemill.db.columns import NOW, among, upsert
from pagemill.db.database import Store
from pagemill.db.jobs import find
from pagemill.db.schema import trainings
from pagemill.errors import ConflictError, NotFoundError
from pagemill.recogniser_reports import TrainingReport, TrainingStatus
from pagemill.recognisers import RecogniserPin

_RUNNING = among(trainings.c.state, "running")
_INTERRUPTED = "The server stopped while it was training. Start the training again."


def start(store: Store, job_id: str, name: str, lease_seconds: float) -> str:
    row = {
        "id": secrets.token_hex(6),
        "job_id": job_id,
        "name": name,
        "state": "running",
        "stage": "Starting",
    }
    abandoned = sa.update(trainings).where(_RUNNING, trainings.c.due < NOW)
    with store.write() as connection:
        job = find(connection, job_id)
        if not job.pages_corrected + job.pages_checked:
            raise ConflictError(f"Job {job_id} has no corrected or checked page to learn from.")
        connection.execute(abandoned.values(state="failed", error=_INTERRUPTED))
        insert = upsert(connection, trainings).values(row | {"due": NOW + lease_seconds, "created_at": NOW})
        if not connection.execute(insert.on_conflict_do_nothing().returning(trainings.c.id)).first():
            raise ConflictError("Another recogniser is being trained. Try again when it is done.")
    return row["id"]


def renew(store: Store, training_id: str, lease_seconds: float) -> None:
    _update(store, training_id, due=NOW + lease_seconds)


def report_progress(store: Store, training_id: str, stage: str, done: int, total: int) -> None:
    _update(store, training_id, stage=stage, done=done, total=total)


def finish(store: Store, training_id: str, pin: RecogniserPin, report: TrainingReport) -> None:
    _update(store, training_id, state="done", recogniser=str(pin), report=report.to_text())


def fail(store: Store, training_id: str, error: str = _INTERRUPTED) -> None:
    _update(store, training_id, state="failed", error=error)


def _update(store: Store, training_id: str, **values: Any) -> None:
    with store.write() as connection:
        connection.execute(sa.update(trainings).where(trainings.c.id == training_id, _RUNNING).values(values))


def latest(store: Store, job_id: str) -> TrainingStatus:
    query = sa.select(trainings, (trainings.c.due < NOW).label("is_overdue")).filter_by(job_id=job_id)
    with store.read() as connection:
        find(connection, job_id)
        row = connection.execute(query.order_by(trainings.c.created_at.desc())).first()
    if row is None:
        raise NotFoundError(f"No recogniser has been trained from job {job_id} on this server.")
    report = TrainingReport.from_text(row.report) if row.report else None
    fields = row._asdict() | {"report": report, "summary": report.summary() if report else []}
    if row.state == "running" and row.is_overdue:
        fields |= {"state": "failed", "error": _INTERRUPTED}
    return TrainingStatus.model_validate(fields)
