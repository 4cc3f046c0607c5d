"""rediss:// against a real Redis, whose self-signed certificate names 127.0.0.1 alone."""

import shutil
import subprocess
from contextlib import closing

import pytest
import redis

from pagemill.broker import streams
from pagemill.broker.app import broker_at
from pagemill.broker.publisher import check_broker
from pagemill.client import Client
from pagemill.errors import BrokerUnavailableError, UsageError
from tests.support.dashboard import Dashboard
from tests.support.needs import require
from tests.support.servers import RedisServer, free_port
from tests.support.system import write_scan


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Gives the server's URL with a query, in which CA stands for the certificate's file."""
    require(shutil.which("redis-server") and shutil.which("openssl"), "redis-server and openssl")
    folder, port = tmp_path_factory.mktemp("tls"), free_port()
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*request.split(), *names], cwd=folder, check=True, capture_output=True)
    files = ["--tls-cert-file", folder / "cert.pem", "--tls-key-file", folder / "key.pem"]
    with closing(RedisServer("--tls-port", port, "--tls-auth-clients", "no", *files)):
        yield (
            lambda query, host="127.0.0.1", scheme="rediss": (
                f"{scheme}://:sesame@{host}:{port}/0?{query.replace('CA', str(folder / 'cert.pem'))}"
            )
        )


@pytest.mark.parametrize(
    ("query", "host"),
    [("", "127.0.0.1"), pytest.param("ssl_ca_certs=CA", "localhost", marks=pytest.mark.slow)],
)
def test_an_unknown_certificate_or_another_hosts_is_refused(url, query, host):
    with pytest.raises(BrokerUnavailableError, match=r"certificate verify failed.*ssl_ca_certs"):
        check_broker(broker_at(url(query, host)))
    with pytest.raises(redis.ConnectionError, match="certificate verify failed"):
        streams.connect(url(query, host)).ping()


@pytest.mark.parametrize(
    "spelling",
    [
        ("ssl_ca_certs=CA",),
        ("ssl_ca_certs=CA", "127.0.0.1", "valkeys"),
        ("ssl_ca_certs=CA&ssl_cert_reqs=required",),
        ("ssl_ca_certs=CA&ssl_cert_reqs=CERT_REQUIRED",),
        ("ssl_ca_certs=CA&ssl_cert_reqs=required", "127.0.0.1", "redis"),
        ("ssl_ca_certs=CA&ssl_check_hostname=false", "localhost"),
        ("ssl_ca_certs=CA&ssl_check_hostname=no", "localhost"),
        ("ssl_cert_reqs=none",),
        ("ssl_cert_reqs=CERT_NONE",),
    ],
)
def test_the_broker_and_the_streams_take_the_same_spellings(url, spelling):
    broker = broker_at(url(*spelling))
    check_broker(broker)
    assert streams.connect(broker.url).ping()


@pytest.mark.parametrize("query", ["ssl_cert_reqs=requried", "ssl_ca_cert=CA", "ssl_min_version=new"])
def test_a_mistyped_option_is_named(url, query):
    for use in (broker_at, Client):
        with pytest.raises(UsageError, match=query.partition("=")[0]):
            use(url(query))


@pytest.mark.slow
def test_every_role_works_over_tls(url, make_system):
    system = make_system(lanes=1, broker_url=url("ssl_ca_certs=CA"))
    system.values["allowed_roots"] = str(system.inbox)
    dashboard = Dashboard.start(system.serve())
    with Client(url("ssl_ca_certs=CA")) as client:
        job = client.submit(sources=[str(write_scan(system.inbox / "a.png", "one"))], profile="fast")
        assert client.wait(job.id).pages.done == 1
    # Flower makes a connection of its own for this page.
    assert dashboard.request("/broker").status == 200
    assert "certificate" not in dashboard.process.log.read_text()
