"""The TLS options of a Redis URL, read in one place: Kombu, Flower and redis-py each read them otherwise."""

import inspect
import ssl
from typing import Any
from urllib.parse import parse_qsl, urlencode

from redis.connection import SSLConnection, parse_url

from pagemill.errors import UsageError

_CERT_REQS = {"required": ssl.CERT_REQUIRED, "optional": ssl.CERT_OPTIONAL, "none": ssl.CERT_NONE}


def split_tls(url: str) -> tuple[str, dict[str, Any]]:
    """The URL without its `ssl_` options, and those as redis-py's arguments, which are empty without TLS.

    The certificate and its host name are verified unless the URL says otherwise.
    """
    scheme, _, rest = url.partition("://")
    address, _, query = rest.partition("?")
    pairs = parse_qsl(query)
    given = {name: value for name, value in pairs if name.startswith("ssl_")}
    if scheme != "rediss" and not (scheme == "redis" and given):
        return url, {}
    if unknown := sorted(given.keys() - inspect.signature(SSLConnection).parameters.keys()):
        raise UsageError(
            f"The Redis URL has an unknown option {unknown[0]}. The usual ones are ssl_ca_certs, "
            "ssl_certfile, ssl_keyfile, ssl_check_hostname and ssl_cert_reqs."
        )
    cert_reqs = _CERT_REQS.get(given.pop("ssl_cert_reqs", "required").lower().removeprefix("cert_"))
    if cert_reqs is None:
        raise UsageError("In the Redis URL, ssl_cert_reqs must be required, optional or none.")
    try:
        parsed = parse_url(f"rediss://?{urlencode(given)}")  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise UsageError(f"Cannot use the Redis URL: {error}") from None
    others = urlencode([pair for pair in pairs if not pair[0].startswith("ssl_")])
    options = {name: parsed[name] for name in given} | {"ssl_cert_reqs": cert_reqs}
    return f"rediss://{address}?{others}".removesuffix("?"), options
