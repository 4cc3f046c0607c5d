from contextlib import closing

import pytest
import sqlalchemy as sa
from standardwebhooks import Webhook

from pagemill.coordinator.webhooks import MAX_ATTEMPTS, Webhooks, retry_delay
from pagemill.db import control, jobs, outbox
from pagemill.errors import UsageError
from pagemill.jobs.submit import submit
from pagemill.jobs.webhook_rules import check, is_allowed
from pagemill.request import JobRequest
from pagemill.settings import Settings, load_settings
from tests.support.api import Receiver
from tests.support.servers import wait_for

HOSTS = ["Hooks.example.test", "*.apps.test", "192.0.2.5:8080", "[2001:db8::1]", "tls.test:443"]


@pytest.mark.parametrize(
    "url",
    [
        "https://hooks.example.test",
        "HTTP://HOOKS.example.test:8443/a@b?c=d",
        "https://a.b.apps.test/",
        "http://192.0.2.5:8080/x",
        "http://[2001:db8::1]:81/",
        "https://tls.test?x",
    ],
)
def test_allowed(url):
    assert is_allowed(url, HOSTS) and not is_allowed(url, [])


@pytest.mark.parametrize(
    "url",
    [
        "https://example.test/",
        "https://hooks.example.test.other.test/",
        "https://xhooks.example.test/",
        "https://apps.test/",
        "https://otherapps.test/",
        "https://hooks.example.test@other.test/",
        "https://other.test\\@hooks.example.test/",
        "https://other.test#.apps.test/",
        "https://other.test/.apps.test",
        "https://hooks.example.test:99999/",
        "https://hooks.example.test/\r\nHost: other.test",
        "https://hooks.example.test\n",
        "https://hoo\N{KELVIN SIGN}s.example.test/",
        "ftp://hooks.example.test/",
        "http://192.0.2.5/",
        "http://tls.test/",
    ],
)
def test_refused(url):
    assert not is_allowed(url, HOSTS)


def test_a_webhook_needs_a_listed_host_and_a_sound_secret():
    with pytest.raises(UsageError, match="WEBHOOK_HOSTS"):
        check("https://tls.test/", Settings(webhook_secret=Receiver.secret))
    with pytest.raises(UsageError, match="WEBHOOK_SECRET"):
        check("https://tls.test/", Settings(webhook_hosts=HOSTS))
    with pytest.raises(UsageError, match="base64") as refusal:
        load_settings(webhook_secret="hunter2")
    assert "hunter2" not in str(refusal.value)


def test_the_attempts_span_54_hours():
    delays = [retry_delay(attempt, 5) for attempt in range(1, MAX_ATTEMPTS)]
    assert delays[:3] == [5, 15, 45] and round(sum(delays) / 3600) == 54


def hooked(settings, store, root, receiver):
    values = {
        "webhook_hosts": (receiver.host,),
        "webhook_secret": receiver.secret,
        "webhook_retry_seconds": 1e-6,
    }
    settings = Settings(**dict(settings) | values)
    return settings, submit(store, JobRequest(sources=(str(root),), webhook=receiver.url), settings)


def deliver(store, *senders):
    def done():
        for sender in senders:
            sender.step()
        with store.read() as connection:
            return not connection.scalar(sa.text("SELECT count(*) FROM outbox WHERE url IS NOT NULL"))

    wait_for(done, "the outbox to empty")


def test_a_signed_event_is_sent_until_it_is_taken_and_follows_no_redirect(settings, store, root, caplog):
    with closing(Receiver(500, 307, 302, None)) as receiver:
        settings, job = hooked(settings, store, root, receiver)
        control.cancel(store, job)
        # A coordinator dies with the letter in its hand, and the job is deleted meanwhile.
        assert outbox.lease(store, 1, 0.2, webhooks=True)
        control.mark_deleted(store, job)
        deliver(store, Webhooks(settings, store), Webhooks(settings, store))
    assert [path for path, _, _ in receiver.received] == ["/hook?token=t0ken"] * 5
    for _, headers, body in receiver.received:
        event = Webhook(receiver.secret).verify(body, headers)
        assert event["id"] == headers["webhook-id"] == receiver.received[0][1]["webhook-id"]
        assert (event["type"], event["data"]["id"], event["data"]["state"]) == (
            "job.finished",
            job,
            "cancelled",
        )
    assert "answered 307" in caplog.text and "t0ken" not in caplog.text


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_giving_up(settings, store, root, caplog):
    with closing(Receiver(410)) as receiver:
        settings, job = hooked(settings, store, root, receiver)
        control.cancel(store, job)
        deliver(store, Webhooks(settings, store))
        # A second ending, by when the operator has taken the host off the list.
        control.retry(store, job)
        control.cancel(store, job)
        deliver(store, Webhooks(settings.model_copy(update={"webhook_hosts": ()}), store))
    assert len(receiver.received) == 1
    assert "after attempt 1:" in caplog.text and f"after attempt {MAX_ATTEMPTS}:" in caplog.text


def test_a_job_does_not_end_without_its_event(settings, store, root, monkeypatch):
    job = submit(store, JobRequest(sources=(str(root),)), settings)
    monkeypatch.setattr(outbox, "add", lambda *args: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        control.cancel(store, job)
    with pytest.raises(ZeroDivisionError):
        jobs.finish(store, jobs.lease(store, 60))
    assert not jobs.get(store, job).is_final
