"""A job's checked pages as the truth for what the machine read on them."""

from pagemill.db import revisions
from pagemill.db.database import Store
from pagemill.evaluation.evaluator import Evaluator


def evaluate_job(store: Store, job_id: str, evaluator: Evaluator) -> None:
    for page in revisions.checked_pages(store, job_id):
        evaluator.add(page.path, page.current.number, page.reading.text, page.current.text, page.document_id)
