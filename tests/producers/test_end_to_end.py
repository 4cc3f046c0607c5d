"""Every producer against one running `pagemill up`."""

import json
import os
import shutil
import subprocess
from contextlib import closing
from typing import get_args

import httpx2
import pikepdf
import pytest
from celery import Celery
from standardwebhooks import Webhook

from pagemill import Client
from pagemill.client import RefusedError, UnavailableError
from pagemill.errors import UsageError
from pagemill.export.formats import FORMATS
from pagemill.request import Format
from tests.support.api import Receiver, api_url
from tests.support.needs import require
from tests.support.servers import RedisServer, wait_for
from tests.support.system import ROOT, System, write_scan

KEY = "sesame-api"
EXAMPLES = ROOT / "api" / "examples"


@pytest.fixture(scope="module")
def system(tmp_path_factory, model_dir):
    require(shutil.which("redis-server"), "redis-server")
    folder = tmp_path_factory.mktemp("producers")
    with closing(RedisServer()) as server, closing(Receiver()) as receiver:
        values = {"broker_url": server.url, "api_key": KEY, "allowed_roots": f"{folder}/in,{folder}/out"}
        values |= {"webhook_hosts": receiver.host, "webhook_secret": receiver.secret, "profile": "standard"}
        with closing(System(folder, model_dir, lease_seconds=6, **values)) as system:
            system.up = system.start("up", "--api-port", 0, "--dashboard-port", 0)
            system.url, system.redis, system.receiver = api_url(system.up), server, receiver
            wait_for(lambda: system.roles("worker"), "the worker")
            yield system


@pytest.fixture
def http(system):
    with httpx2.Client(base_url=system.url, headers={"Authorization": f"Bearer {KEY}"}, timeout=200) as http:
        yield http


@pytest.fixture
def client(system):
    with Client(system.url, KEY) as client:
        yield client


def test_an_upload_comes_back_in_every_format(http, tmp_path):
    scan = write_scan(tmp_path / "Müller; 1954.tif", "One", "Two", "Three")
    job = http.post("/v1/jobs?wait=120", files={"files": (scan.name, scan.read_bytes())}).json()
    assert (job["state"], job["pages"]["done"]) == ("done", 3)
    (document,) = http.get(f"/v1/jobs/{job['id']}/documents").json()["items"]
    assert (document["path"], document["state"], document["pages"]) == (scan.name, "done", 3)

    url = f"/v1/documents/{document['id']}"
    first = http.get(f"{url}/pages?limit=2").json()
    last = http.get(f"{url}/pages", params={"cursor": first["next"]}).json()
    pages = [page["result"] for page in first["items"] + last["items"]]
    assert last["next"] is None and pages == http.get(f"{url}/result").json()["pages"]
    assert http.get(f"{url}/result?format=txt").text == "\f".join(page["text"] + "\n" for page in pages)
    assert http.get(f"{url}/result?format=csv").json()["code"] == "no_tables"
    for name in set(get_args(Format)) - {"csv"}:
        result = http.get(
            f"{url}/result", params={"format": name} | ({"page": 2} if name in ("page", "overlay") else {})
        )
        media_type = "application/zip" if name == "mets" else FORMATS[name].media_type
        assert (result.status_code, result.headers["content-type"]) == (200, media_type), name
        assert result.content and result.headers["content-disposition"].startswith("attachment")
    assert http.get(f"{url}/result?format=page").status_code == 422
    assert http.get(f"{url}/result?format=page&page=9").status_code == 404


def test_progress_events_and_the_webhook(system, http):
    scan = write_scan(system.inbox / "events" / "a.tif", "Four", "Five")
    request = {"sources": [str(scan)], "webhook": system.receiver.url, "labels": {"box": "7"}}
    job = http.post("/v1/jobs", json=request).json()["id"]
    *_, last = http.get(f"/v1/jobs/{job}/events").text.strip().split("\n\n")
    kind, data = last.split("\n")
    assert kind == "event: finished"
    ((_, headers, body),) = wait_for(lambda: system.receiver.received, "the webhook")
    told = Webhook(system.receiver.secret).verify(body, headers)["data"]
    assert told == json.loads(data.removeprefix("data: ")) == http.get(f"/v1/jobs/{job}").json()
    assert (told["state"], told["labels"]) == ("done", {"box": "7"})


def test_the_client_uploads_a_folder_and_reads_its_results(system, client, tmp_path):
    write_scan(tmp_path / "box" / "a" / "scan.png", "Six")
    write_scan(tmp_path / "box" / "b" / "scan.tif", "Seven", "Eight")
    (tmp_path / "box" / "broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    job = client.submit(tmp_path / "box", output=system.out / "box")
    results = {result.document.path: result for result in client.results(job)}
    assert client.status(job).state == "partial"
    assert results["broken.pdf"].document.error and not results["broken.pdf"].pages
    assert results["b/scan.tif"].text == (system.out / "box" / "b" / "scan.txt").read_text()
    client.download(results["a/scan.png"].document, "txt", tmp_path / "a.txt")
    assert (tmp_path / "a.txt").read_text() == results["a/scan.png"].text != ""
    client.delete(job)
    with pytest.raises(RefusedError) as refusal:
        client.status(job)
    assert refusal.value.code == "not_found"


def test_a_password_can_follow_by_retry(system, client, tmp_path):
    with pikepdf.open(write_scan(tmp_path / "open.pdf", "Nine")) as pdf:
        pdf.save(tmp_path / "locked.pdf", encryption=pikepdf.Encryption(user="hunter2", owner="x"))
    job = client.wait(client.submit(tmp_path / "locked.pdf"))
    assert job.state == "failed"
    assert client.wait(client.retry(job, password="hunter2")).state == "done"
    assert "hunter2" not in system.up.log.read_text() + str(system.redis.client.xrange("pagemill:events"))


def test_waiting_can_time_out_and_a_cancelled_jobs_pages_say_so(system, client, http, tmp_path):
    system.steer("delay", 1)
    try:
        job = client.submit(write_scan(tmp_path / "slow.tif", *(f"Slow {n}" for n in range(30))))
        wait_for(lambda: client.status(job).pages.total, "the pages")
        client.pause(job)
        with pytest.raises(TimeoutError, match="paused"):
            client.wait(job, timeout=0.1)
        (document,) = client.documents(job)
        assert http.get(f"/v1/documents/{document.id}/result").status_code == 409
        assert client.cancel(job).state == next(client.documents(job)).state == "cancelled"
    finally:
        system.steer("delay", 0)
    assert http.get(f"/v1/documents/{document.id}/pages?cursor=29").json()["items"][0]["state"] == "cancelled"


def test_a_link_out_of_the_roots_is_not_read(system, client, tmp_path):
    folder = write_scan(system.inbox / "linked" / os.fsdecode(b"caf\xe9.png"), "Ten").parent
    (folder / "secret.png").symlink_to(write_scan(tmp_path / "secret.png", "Secret"))
    read = {r.document.path: bool(r.pages) for r in client.results(client.submit(folder, upload=False))}
    assert read == {"caf\udce9.png": True, "secret.png": False}


def test_the_client_through_redis_across_a_wipe(system):
    scan = write_scan(system.inbox / "redis" / "a.png", "Eleven")
    with Client(system.redis.url) as client:
        job = client.submit(scan, output=system.out / "redis")
        system.redis.client.flushall()
        assert client.wait(job, timeout=120).state == "done" and (system.out / "redis" / "a.txt").exists()
        with pytest.raises(RefusedError, match="ALLOWED_ROOTS"):
            client.submit(system.control)
        with pytest.raises(UsageError, match="API's URL"):
            client.cancel(job)


def test_a_celery_task_becomes_a_job(system):
    request = {
        "sources": [str(write_scan(system.inbox / "celery" / "a.png", "Twelve"))],
        "idempotency_key": "c",
    }
    with Celery("theirs", broker=system.redis.url, set_as_current=False) as app:
        app.send_task("pagemill.submit", [request])
    wanted = {b"type": b"job.finished", b"idempotency_key": b"c", b"state": b"done"}.items()
    assert wait_for(
        lambda: any(wanted <= e.items() for _, e in system.redis.client.xrange("pagemill:events"))
    )


def test_the_commands_with_a_url(system, tmp_path):
    scan = write_scan(tmp_path / "cli.png", "Thirteen")
    elsewhere = "--url", system.url, "--home", tmp_path / "unused"
    job = system.cli("submit", scan, "--wait", "--label", "box=7", *elsewhere).stdout.strip()
    remote = json.loads(system.cli("status", job, "--json", *elsewhere).stdout)
    assert remote == system.job(job).status().model_dump() and remote["state"] == "done"
    assert "no job" in system.cli("status", "nothing", *elsewhere, code=2).stderr
    assert not (tmp_path / "unused").exists()


def test_a_client_is_told_of_a_wrong_key_or_file_and_outlasts_a_restart(system, client, tmp_path):
    with Client(system.url, "wrong") as stranger, pytest.raises(RefusedError, match="valid key"):
        stranger.status("x")
    with pytest.raises(UsageError, match="Cannot read the source missing"):
        client.submit("missing.pdf")
    job = client.submit(write_scan(tmp_path / "a.png", "Fourteen"))
    (api,) = [process for process in system.processes() if process.cmdline()[-1:] == ["api"]]
    api.kill()
    api.wait()
    with Client(system.url, KEY) as newcomer, pytest.raises(UnavailableError, match="Cannot reach"):
        newcomer.status(job)
    assert client.wait(job).state == "done"


@pytest.mark.parametrize(
    ("needs", "command"),
    [("curl jq", "sh curl.sh"), ("node", "node submit.mjs"), ("dotnet", "dotnet run Submit.cs --")],
)
@pytest.mark.slow
def test_the_http_examples(system, client, tmp_path, needs, command):
    for program in needs.split():
        require(shutil.which(program), program)
    scan = write_scan(tmp_path / "Größe, 1.png", "Example")
    env = os.environ | {"PAGEMILL_URL": system.url, "PAGEMILL_API_KEY": KEY}
    env |= {"DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_NOLOGO": "1", "UseSharedCompilation": "false"}
    env |= {"DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1", "NuGetAudit": "false"}
    env |= {"DOTNET_GENERATE_ASPNET_CERTIFICATE": "false"}
    done = subprocess.run([*command.split(), scan], cwd=EXAMPLES, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    (result,) = client.results(next(client.jobs()))
    assert result.document.path == scan.name and done.stdout == result.text != ""


def test_the_redis_cli_example(system):
    require(shutil.which("redis-cli") and shutil.which("jq"), "redis-cli and jq")
    folder = write_scan(system.inbox / 'say "cli"' / "a.png", "Fifteen").parent
    env = os.environ | {"REDIS_URL": system.redis.url.replace("//:", "//default:")}
    command = ["sh", EXAMPLES / "redis-cli.sh", folder, system.out / "cli", "nightly-1"]
    first, again = (subprocess.check_output(command, env=env, text=True, timeout=120) for _ in range(2))
    assert first == again and system.job(first.split()[0]).state == "done"
    assert (system.out / "cli" / "a.txt").exists()


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(system, tmp_path):
    """A short run. benchmarks/api_fuzz.py makes a long one."""
    from benchmarks.api_fuzz import fuzz

    done = fuzz(system.url, KEY, tmp_path, examples=5, phases="fuzzing", seed=1)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in system.up.log.read_text()


def test_job_control_with_a_url(system, tmp_path):
    elsewhere = "--url", system.url, "--home", tmp_path / "unused"
    job = system.submit(write_scan(tmp_path / "scan.png", "To be deleted"), output=None)
    system.cli("delete", job, *elsewhere)
    assert "There is no job" in system.cli("retry", job, *elsewhere, code=2).stderr
    assert not (tmp_path / "unused").exists()


def test_volumes_by_upload_and_by_reference(system, http, tmp_path):
    folder = system.inbox / "volumes" / "book"
    for name in ("p9", "P10", "p8"):
        write_scan(folder / f"{name}.png", f"Leaf {name}")
    archive = shutil.make_archive(str(tmp_path / "book"), "zip", folder.parent, "book")
    pages = [("files", (f"book/{path.name}", path.read_bytes())) for path in folder.iterdir()]
    with open(archive, "rb") as file:
        answers = [
            http.post("/v1/jobs?wait=60", files=[("files", ("book.zip", file))]),
            http.post("/v1/jobs?wait=60", files=pages, data={"volumes": "true"}),
            http.post("/v1/jobs?wait=60", json={"sources": [str(folder.parent)], "volumes": True}),
        ]
    for answer in answers:
        assert answer.json()["state"] == "done"
        (document,) = http.get(f"/v1/jobs/{answer.json()['id']}/documents").json()["items"]
        address = f"/v1/documents/{document['id']}"
        read = http.get(f"{address}/result?format=json").json()["pages"]
        assert [page["file"]["path"].rpartition("/")[2] for page in read] == ["p8.png", "p9.png", "P10.png"]
        assert http.get(f"{address}/pages/3/image").headers["content-type"] == "image/jpeg"
        assert http.get(f"{address}/pages/4/image").status_code == 404
        assert http.get(f"{address}/result?format=pdfa").content.startswith(b"%PDF")
