"""What routes work with: `deps: Deps` as a parameter, and `READ` or `WRITE` among their dependencies."""

import hashlib
import hmac
import threading
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import SecretStr

from pagemill.db.database import Store
from pagemill.export.on_demand import Renderer
from pagemill.reports import Report
from pagemill.settings import Settings


@dataclass(frozen=True)
class Dependencies:
    """`stop` is set when the server drains, which ends every wait and event stream."""

    settings: Settings
    store: Store
    renderer: Renderer
    stop: threading.Event = field(default_factory=threading.Event)


async def _deps(request: Request) -> Dependencies:
    deps: Dependencies = request.app.state.deps
    return deps


Deps = Annotated[Dependencies, Depends(_deps)]
_bearer = HTTPBearer(auto_error=False, scheme_name="key", description="Needed once the operator sets a key.")
_Given = Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]


def has_keys(settings: Settings) -> bool:
    return settings.api_key is not None or bool(settings.api_read_keys)


def _is(given: str, key: SecretStr | None) -> bool:
    if key is None:
        return False
    # Hashes, so that the time taken does not tell the key's length either. Headers arrive as Latin-1.
    pair = given.encode("latin-1"), key.get_secret_value().strip().encode()
    return hmac.compare_digest(*(hashlib.sha256(text).digest() for text in pair))


async def _authenticate(deps: Deps, given: _Given) -> bool:
    """Whether the caller may also write."""
    settings = deps.settings
    key = given.credentials.strip() if given else ""
    if not has_keys(settings) or _is(key, settings.api_key):
        return True
    if sum(_is(key, read_key) for read_key in settings.api_read_keys):
        return False
    raise HTTPException(
        401,
        "Send a valid key as `Authorization: Bearer KEY`. The client takes it from PAGEMILL_API_KEY.",
        {"WWW-Authenticate": "Bearer"},
    )


async def _authorise(may_write: Annotated[bool, Depends(_authenticate)]) -> None:
    if not may_write:
        raise HTTPException(403, "This key is read-only.")


READ = Depends(_authenticate)
WRITE = Depends(_authorise)


def reply(report: Report, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """FastAPI's own encoder fails on a file name with undecodable bytes."""
    return Response(report.to_text(), status, headers, "application/json")
