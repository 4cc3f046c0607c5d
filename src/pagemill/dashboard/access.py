"""Who may use the dashboard. One check before routing, so that no page of Flower's can be forgotten."""

import base64
import hmac
from dataclasses import dataclass

from tornado.httputil import HTTPServerRequest

from pagemill.browser_guard import is_from_another_site, is_loopback, names_loopback
from pagemill.errors import UsageError
from pagemill.settings import Settings


@dataclass(frozen=True)
class Refusal:
    status: int
    reason: str


class AccessControl:
    def __init__(self, settings: Settings) -> None:
        password = settings.dashboard_password.get_secret_value() if settings.dashboard_password else ""
        if not password and not is_loopback(settings.dashboard_host):
            raise UsageError(
                f"The dashboard needs a login to listen on {settings.dashboard_host}. "
                f"Set PAGEMILL_DASHBOARD_PASSWORD; the user name is {settings.dashboard_user}."
            )
        login = f"{settings.dashboard_user}:{password}".encode(errors="surrogateescape")
        self._login = login if password else None

    def refusal(self, request: HTTPServerRequest) -> Refusal | None:
        if is_from_another_site(request.method or "", request.headers, allow_links=True):
            return Refusal(403, "Other web sites may not use this dashboard.")
        if self._login is None:
            if not names_loopback(request.headers):
                return Refusal(403, "Use localhost, or set PAGEMILL_DASHBOARD_PASSWORD to allow other names.")
        elif request.path != "/healthcheck" and not hmac.compare_digest(_credentials(request), self._login):
            return Refusal(401, "Log in with the dashboard's user name and password.")
        return None


def _credentials(request: HTTPServerRequest) -> bytes:
    scheme, _, encoded = request.headers.get("Authorization", "").partition(" ")
    try:
        return base64.b64decode(encoded) if scheme.lower() == "basic" else b""
    except ValueError:
        return b""
