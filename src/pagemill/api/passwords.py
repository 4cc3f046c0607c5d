"""A job forgets its password when it ends, so later requests for an encrypted original bring it along."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header

from pagemill.api.dependencies import READ, Deps
from pagemill.api.problems import documented
from pagemill.db import review
from pagemill.errors import UsageError
from pagemill.export.password_check import require_password
from pagemill.request import MAX_PASSWORD_CHARACTERS

router = APIRouter(prefix="/v1", tags=["console"], dependencies=[READ])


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
    require_password(deps.store, deps.renderer, job_id, password, files)
