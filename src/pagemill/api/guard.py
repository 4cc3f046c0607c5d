"""Keep other web sites from using a browser to reach an API that has no key, and refuse overlong URLs."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from pagemill.api.problems import problem
from pagemill.browser_guard import is_from_another_site, names_loopback

_MAX_URL_BYTES = 16_384
_ALWAYS = {
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "x-frame-options": "SAMEORIGIN",
    "cache-control": "no-store",
}


def _browser_refusal(scope: Scope) -> str | None:
    """Why a request is not from this machine's own user, if it is not."""
    headers = Headers(scope=scope)
    if not names_loopback(headers):
        return "Without a key, the API answers only as localhost. Set PAGEMILL_API_KEY to use another name."
    if is_from_another_site(scope["method"], headers, allow_links=not scope["path"].startswith("/v1")):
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
        reason = _browser_refusal(scope) if self._keyless else None
        return problem(403, reason) if reason else None
