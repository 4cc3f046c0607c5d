"""Keep other web sites from using a browser to reach an API that has no key, and refuse overlong URLs."""

import ipaddress
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pagemill.api.problems import problem

_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::[0-9]+)?")
_MAX_URL_BYTES = 16_384
_ALWAYS = {
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "x-frame-options": "SAMEORIGIN",
    "cache-control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def refusal(path: str, headers: Headers) -> str | None:
    """Why a request is not from this machine's own user, if it is not."""
    host = headers.get("host", "")
    named = _HOST.fullmatch(host)
    # A site can point its own name at 127.0.0.1, but the browser then sends that name.
    if not named or not is_loopback(named[1] or named[2]):
        return "Without a key, the API answers only as localhost. Set PAGEMILL_API_KEY to use another name."
    own = f"http://{host}"
    # Following a link to the console shows the other site nothing.
    is_link = headers.get("sec-fetch-dest") == "document" and not path.startswith("/v1")
    is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not is_link
    if is_foreign or headers.get("origin", own) != own:
        return "Without a key, the API does not answer other web sites."
    return None


class Guard:
    def __init__(self, app: ASGIApp, keyless: bool) -> None:
        self._app = app
        self._keyless = keyless

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _ALWAYS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._refusal(scope) if scope["type"] == "http" else None
        await (answer or self._app)(scope, receive, send_guarded)

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        if len(scope["path"]) + len(scope["query_string"]) > _MAX_URL_BYTES:
            return problem(414, f"A URL may have at most {_MAX_URL_BYTES:,} bytes.", "too_large")
        reason = refusal(scope["path"], Headers(scope=scope)) if self._keyless else None
        return problem(403, reason) if reason else None
