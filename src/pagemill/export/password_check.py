"""Whether a password opens the encrypted originals of a job that has ended, and so forgotten its own."""

import time

from pagemill.db import jobs, review
from pagemill.db.database import Store
from pagemill.errors import DocumentError
from pagemill.export.on_demand import Renderer

PASSWORD_ERRORS = ("password_required", "password_wrong")
_MAX_FILES = 200
_MAX_SECONDS = 5


def require_password(
    store: Store, renderer: Renderer, job_id: str, password: str | None, files: review.Files
) -> None:
    """Raise DocumentError if some of these files are encrypted, and the password opens none of them."""
    job = jobs.get(store, job_id)
    if not (job.is_final and job.request.had_password):
        return
    untried = review.opened_documents(store, job_id, files, _MAX_FILES + 1)
    deadline, refusal = time.monotonic() + _MAX_SECONDS, None
    for _ in range(_MAX_FILES):
        if not untried or time.monotonic() > deadline:
            break
        document_id = untried.pop(0)
        if _refusal(renderer, document_id, None):
            if not (refusal := _refusal(renderer, document_id, password)):
                return
            if password is None:
                break
    if refusal:
        raise refusal
    has_unopened = files == "unfinished" and (not job.walked or review.has_unopened_documents(store, job_id))
    if password is None and (untried or has_unopened):
        raise DocumentError("password_required", "The job had a password, and some file may need it.")


def _refusal(renderer: Renderer, document_id: int, password: str | None) -> DocumentError | None:
    try:
        renderer.open_original(document_id, password)
    except DocumentError as error:
        # No password helps a file that is away or damaged.
        return error if error.code in PASSWORD_ERRORS else None
    return None
