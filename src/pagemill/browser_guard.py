"""Keep other web sites from using a browser to reach the API or the dashboard."""

import ipaddress
import re
from typing import Protocol
from urllib.parse import urlsplit

_HOST_HEADER = re.compile(r"(\[[^\]]+\]|[^:]+)(?::[0-9]+)?")


class Headers(Protocol):
    """Those of a request, by names in any case."""

    def get(self, name: str, /) -> str | None: ...


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def names_loopback(headers: Headers) -> bool:
    """A site can point its own name at 127.0.0.1, but the browser then sends that name as `Host`."""
    named = _HOST_HEADER.fullmatch(headers.get("host") or "")
    return named is not None and is_loopback(named[1])


def is_from_another_site(method: str, headers: Headers, *, allow_links: bool) -> bool:
    """Following a link shows the page to the user, and nothing to the site that held the link."""
    if site := headers.get("sec-fetch-site"):
        is_link = allow_links and method == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not is_link
    origin = headers.get("origin")
    try:
        return origin is not None and urlsplit(origin).netloc != headers.get("host")
    except ValueError:
        return True
