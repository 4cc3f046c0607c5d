"""Where a webhook may go, and how it is signed (standardwebhooks.com)."""

import base64
import hmac
import re
from collections.abc import Iterable

from pagemill.errors import UsageError
from pagemill.settings import Settings
from pagemill.storage import NotAllowedError

# Narrower than any URL parser, so that none can find another host in a URL than this does.
_AUTHORITY = r"(?P<host>[a-z0-9_-]+(?:\.[a-z0-9_-]+)*|\[[0-9a-f:]+\])(?::(?P<port>[0-9]{1,5}))?"
_URL = re.compile(rf"(?P<scheme>https?)://{_AUTHORITY}(?:[/?][!-\[\]-~]*)?", re.IGNORECASE | re.ASCII)
_RULE = re.compile(rf"(?P<below>\*\.)?{_AUTHORITY}")


def is_allowed(url: str, hosts: Iterable[str]) -> bool:
    """`hosts` are like hooks.example.org, *.example.org or 10.0.0.5:8080. Without a port, any will do."""
    target = _URL.fullmatch(url)
    if target is None:
        return False
    host = target["host"].lower()
    port = int(target["port"] or (443 if target["scheme"].lower() == "https" else 80))
    return 0 < port < 65536 and any(
        (host.endswith(f".{rule['host']}") if rule["below"] else host == rule["host"])
        and int(rule["port"] or port) == port
        for rule in (_RULE.fullmatch(text.lower()) for text in hosts)
        if rule
    )


def check(url: str, settings: Settings) -> None:
    target = _URL.fullmatch(url)
    if target is None:
        raise UsageError(
            "The webhook must be an http:// or https:// URL in ASCII, without spaces or a user's name."
        )
    if not is_allowed(url, settings.webhook_hosts):
        raise NotAllowedError(
            f"Webhooks to {host_of(url)} are not allowed. The operator lists hosts in PAGEMILL_WEBHOOK_HOSTS."
        )
    if settings.webhook_secret is None:
        raise NotAllowedError("Webhooks are off until the operator sets PAGEMILL_WEBHOOK_SECRET.")


def host_of(url: str) -> str:
    """All of a URL that may be shown: its path may hold a token."""
    return re.split("[/?#]", url.partition("://")[2], maxsplit=1)[0].rpartition("@")[2]


def signed_headers(key: bytes, event_id: str, now: float, body: bytes) -> dict[str, str]:
    signature = hmac.digest(key, f"{event_id}.{int(now)}.".encode() + body, "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": event_id,
        "webhook-timestamp": str(int(now)),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
