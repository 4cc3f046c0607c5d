"""A job forgets its password when it ends, so later requests for an encrypted original bring it along."""

import time
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header

from pagemill.api.dependencies import READ, Dependencies, Deps
from pagemill.api.problems import documented
from pagemill.db import jobs, review
from pagemill.errors import DocumentError, UsageError
from pagemill.request import MAX_PASSWORD_CHARACTERS

router = APIRouter(prefix="/v1", tags=["console"], dependencies=[READ])

PASSWORD_ERRORS = ("password_required", "password_wrong")
_MAX_FILES = 200
_MAX_SECONDS = 5


async def _given_password(
    encoded: Annotated[
        str, Header(alias="Pagemill-Password", description="An encrypted PDF's password, percent-encoded.")
    ] = "",
) -> str | None:
    password = unquote(encoded)
    if "\0" in password or len(password) > MAX_PASSWORD_CHARACTERS:
        raise UsageError(f"A password may have {MAX_PASSWORD_CHARACTERS:,} characters, and no NUL.")
    return password or None


GivenPassword = Annotated[str | None, Depends(_given_password)]


@router.get("/jobs/{job_id}/password-check", status_code=204, responses=documented(404, 409))
def check_password(deps: Deps, job_id: str, password: GivenPassword, files: review.Files = "all") -> None:
    """409 if some of these files are encrypted, and the password is missing or opens none of them.

    Of a large job only the first files are tried. If none of those is encrypted, any password passes.
    """
    job = jobs.get(deps.store, job_id)
    if not (job.is_final and job.request.had_password):
        return
    untried = review.opened_documents(deps.store, job_id, files, _MAX_FILES + 1)
    deadline, refusal = time.monotonic() + _MAX_SECONDS, None
    for _ in range(_MAX_FILES):
        if not untried or time.monotonic() > deadline:
            break
        document_id = untried.pop(0)
        if _refusal(deps, document_id, None):
            if not (refusal := _refusal(deps, document_id, password)):
                return
            if password is None:
                break
    if refusal:
        raise refusal
    has_unopened = files == "unfinished" and (
        not job.walked or review.has_unopened_documents(deps.store, job_id)
    )
    if password is None and (untried or has_unopened):
        raise DocumentError("password_required", "The job had a password, and some file may need it.")


def _refusal(deps: Dependencies, document_id: int, password: str | None) -> DocumentError | None:
    try:
        deps.renderer.open_original(document_id, password)
    except DocumentError as error:
        # No password helps a file that is away or damaged.
        return error if error.code in PASSWORD_ERRORS else None
    return None
