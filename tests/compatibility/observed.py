"""The promises that only a running system shows: fields of JSON, and names in Redis and in metrics."""

import json
import re
from contextlib import closing
from pathlib import Path

import httpx2
from celery import Celery

from tests.support.servers import free_port, wait_for
from tests.support.system import System, write_scan

FORMATS = "txt,json,jsonl,pdf,pdfa,hocr,alto,page,overlay"
PLUGINS = Path(__file__).parent / "plugins"
# Objects whose keys are data.
_MAPS = ("labels", "models", "failed_formats")


def archive(folder, model_dir, **settings):
    """A system with a scan, a damaged file and litter, read by a provider that is not pagemill's."""
    system = System(folder, model_dir, provider="acme", lanes=1, **settings)
    system.extra_env = {"PYTHONPATH": str(PLUGINS)}
    write_scan(system.inbox / "box" / "ledger.tif", "Harbour ledger\nLamp oil 320", "North pier closed")
    (system.inbox / "torn.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (system.inbox / "Thumbs.db").write_bytes(b"litter")
    return system


def fields(name, value):
    """A line for each path through a JSON value."""
    if isinstance(value, list):
        for item in value:
            yield from fields(f"{name}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"field {name}.{key}"
            if key not in _MAPS:
                yield from fields(f"{name}.{key}", item)


def observed(folder, model_dir, redis_server):
    with closing(
        archive(folder, model_dir, broker_url=redis_server.url, allowed_roots=str(folder))
    ) as system:
        coordinator = system.start("coordinator")
        request = {"sources": [str(system.inbox)], "output": str(system.out), "profile": "fast"}
        found = {*_submit(redis_server, request | {"formats": FORMATS.split(",")})}
        port = free_port()
        dashboard = system.start("dashboard", "--port", port)
        system.wait_ready(coordinator, system.start("worker"))
        finished = wait_for(lambda: _events(redis_server.client).get("job.finished"), "the job's end")
        for kind, event in _events(redis_server.client).items():
            found |= {*fields(kind, event), *fields(f"{kind}.json", json.loads(event["json"]))}
        found |= {*_files(system.out), *_commands(system, finished["job"])}
        wait_for(lambda: "Dashboard at" in dashboard.log.read_text(), "the dashboard")
        return found | {*_dashboard(f"http://127.0.0.1:{port}")}


def _submit(redis_server, request):
    """No worker runs yet, so the pages stay on their queue."""
    client = redis_server.client
    client.xadd("pagemill:submit", {"job": json.dumps(request), "idempotency_key": "night-42"})
    with Celery(broker=redis_server.url, set_as_current=False) as producer:
        producer.send_task("pagemill.submit", args=[{"sources": []}], queue="pagemill.submit")
    accepted = wait_for(lambda: _events(client).get("job.accepted"), "an answer on pagemill:events")
    wait_for(lambda: _events(client).get("job.rejected"), "an answer to the task pagemill.submit")
    client.xadd("pagemill:submit", {"status": accepted["job"]})
    wait_for(lambda: _events(client).get("job.status"), "an answer to a status request")
    yield from ("stream pagemill:submit", "stream pagemill:events", "task pagemill.submit")
    yield from (
        f"consumer group {group['name'].decode()}" for group in client.xinfo_groups("pagemill:submit")
    )

    def message():
        lists = client.scan_iter("pagemill.*", _type="list")
        return next(filter(None, (client.lindex(key, 0) for key in lists)), None)

    page = json.loads(wait_for(message, "a page on its queue"))
    yield f"task {page['headers']['task']}"
    yield "queue " + re.sub("[0-9a-f]+$", "STORE_ID", page["properties"]["delivery_info"]["routing_key"])


def _events(client):
    entries = ({k.decode(): v.decode() for k, v in e.items()} for _, e in client.xrange("pagemill:events"))
    return {entry["type"]: entry for entry in entries}


def _files(out):
    yield from (f"file {path.relative_to(out).as_posix()}" for path in out.glob("box/*"))
    yield from fields("json", json.loads((out / "box" / "ledger.json").read_bytes()))
    for name, path in (("jsonl", out / "box" / "ledger.jsonl"), ("manifest", out / "manifest.jsonl")):
        yield from fields(name, [json.loads(line) for line in path.read_bytes().splitlines()])


def _commands(system, job):
    for name, args in (("status", ()), ("status JOB", (job,)), ("search", ("pier",))):
        yield from fields(name, json.loads(system.cli(name.split()[0], *args, "--json").stdout))


def _dashboard(url):
    with httpx2.Client(base_url=url, trust_env=False, timeout=60) as client:
        for path in ("/ocr", "/metrics", "/healthcheck", "/workers", "/tasks"):
            if client.get(path).status_code == 200:
                yield f"dashboard {path}"
        metrics = client.get("/metrics").text
    yield from (f"metric {name}" for name in re.findall(r"^# TYPE (pagemill_\w+)", metrics, re.MULTILINE))
    for name, labels in re.findall(r"^(pagemill_\w+)\{(.*)\}", metrics, re.MULTILINE):
        yield from (f"metric {name}: {label}" for label in re.findall(r'(\w+)="', labels))
