"""Oversized requests get a short refusal on every route, and whatever was stored before still loads."""

import json

import pytest
from celery import Celery
from pydantic import ValidationError
from typer.testing import CliRunner

from pagemill import page_ranges
from pagemill.broker.streams import SUBMIT_STREAM
from pagemill.cli import app
from pagemill.db import jobs
from pagemill.db.database import Store
from pagemill.errors import UsageError, describe_invalid
from pagemill.request import JobRequest
from pagemill.settings import Settings
from tests.producers.test_intake import Coordinator

MANY = 5000
OVERSIZED = {
    "long source": ({"sources": ["/" + "a" * MANY]}, "4,096 characters"),
    "deep source": ({"sources": ["/a" * 600]}, "512 folders"),
    "long output": ({"output": "/" + "a" * MANY}, "4,096 characters"),
    "wrong formats": ({"formats": ["doc"] * MANY}, "formats"),
    "repeated formats": ({"formats": ["txt"] * MANY}, "at most 100"),
    "wrong sources": ({"sources": [0] * 900}, "sources.0"),
    "many ranges": ({"pages": "1," * 100_000 + "1"}, "200,000 characters"),
    "wrong range": ({"pages": "x" * MANY}, "not a page or a range"),
    "padded range": ({"pages": "9" + " " * MANY + "-1"}, "runs backwards"),
    "many labels": ({"labels": dict.fromkeys(map(str, range(MANY)), 0)}, "at most 50"),
    "long label": ({"labels": {"k" * MANY: ""}}, "100 characters"),
    "many fields": (dict.fromkeys(map(str, range(MANY)), 0), "at most 50 fields"),
    "some fields": (dict.fromkeys(map(str, range(30)), 0), "and 25 more"),
    "long field": ({"k" * MANY: 0}, "no such field"),
    "long password": ({"password": "p" * MANY}, "1,024 characters"),
}


def assert_brief(text, words):
    assert len(text) < 600 and words in text, text[:600]


def test_over_http(make_api, root):
    api = make_api()
    for fields, words in OVERSIZED.values():
        request = json.dumps({"sources": [str(root)]} | fields)
        upload = {"files": {"files": ("a.png", b"x")}, "data": {"job": request}}
        for answer in (api.post("/v1/jobs", content=request), api.post("/v1/jobs", **upload)):
            assert answer.status_code == 422
            assert_brief(answer.json()["detail"], words)
    assert api.get("/v1/jobs").json()["items"] == []


def test_other_parts_of_an_http_request(make_api, root):
    api = make_api()
    for answer, status, words in [
        (api.get("/v1/search", params={"q": "a " * 10_000}), 414, "16,384"),
        (api.get("/v1/jobs/" + "a" * MANY), 404, "There is no job"),
        (api.post("/v1/jobs/a/retry", json=OVERSIZED["many fields"][0]), 422, "at most 50 fields"),
        (api.post("/v1/jobs", files={"f" * 3000: ("a.png", b"x")}), 422, "form field `files`"),
        (api.post("/v1/jobs", files={"files": ("a" * MANY, b"x")}), 422, "header size"),
        (api.post("/v1/jobs", json={"sources": [f"{root}/{'a' * 3000}"]}), 422, "name too long"),
    ]:
        assert answer.status_code == status
        assert len(answer.text) < 1200 and words in answer.text


def test_through_redis_and_celery(redis_server, root, tmp_path):
    settings = Settings(home=tmp_path / "home", allowed_roots=[str(root)])
    with Store.open(settings) as store, Celery(broker=redis_server.url, set_as_current=False) as producer:
        for fields, _ in OVERSIZED.values():
            request = {"sources": [str(root)]} | fields
            redis_server.client.xadd(SUBMIT_STREAM, {"job": json.dumps(request)})
            producer.send_task("pagemill.submit", args=[request], queue="pagemill.submit")
        coordinator = Coordinator(settings, store, redis_server)
        coordinator.drain()
        coordinator.celery.step()
        for event, (_, words) in zip(coordinator.events(), [*OVERSIZED.values()] * 2, strict=True):
            assert event["type"] == "job.rejected"
            assert_brief(event["error"], words)


@pytest.mark.parametrize("case", ["long output", "wrong formats", "many ranges", "many fields", "long field"])
def test_in_an_ingest_entry(case):
    fields, words = OVERSIZED[case]
    with pytest.raises(ValidationError) as refusal:
        Settings(ingest=[{"source": "/in"} | fields])
    assert_brief(describe_invalid(refusal.value), words)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run", "/a" * 600, "-o", "out"], "512 folders"),
        (["submit", ".", "-f", "doc," * MANY], "formats"),
        (["watch", ".", "-o", "out", "--move-to", "/" + "a" * MANY], "4,096 characters"),
    ],
)
def test_on_the_command_line(arguments, words):
    error = CliRunner().invoke(app, arguments).exception
    assert isinstance(error, UsageError)
    assert_brief(str(error), words)


def test_what_real_users_bring_is_within_the_limits():
    sources = [f"/archive/{number}\udcff.tif" for number in range(50_000)]
    odd = ",".join(map(str, range(1, 20_000, 2)))
    request = JobRequest.parse({"sources": [*sources, "/folders" * 512], "pages": odd})
    assert len(request.sources) == 50_001
    assert page_ranges.select(request.pages, 7) == [1, 3, 5, 7]


def test_a_request_that_was_stored_without_limits_loads():
    stored = {"sources": ["/a" * MANY], "output": "/b" * MANY, "pages": "1-," * 100_000 + "1"}
    request = jobs.parse_request(json.dumps(stored))
    assert (request.sources, request.output) == (("/a" * MANY,), "/b" * MANY)
    assert page_ranges.select(request.pages, 3) == [1, 2, 3]
