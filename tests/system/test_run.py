"""`pagemill run`, `up` and the other commands, as a user types them."""

import json
import os
import shutil
import signal
import urllib.request

import pikepdf
import pytest
from PIL import Image

from pagemill.profiles import PROFILES
from tests.ocr.sheets import RUSSIAN, SANS, Sheet, wrap
from tests.support.audit import audit
from tests.support.needs import require
from tests.support.servers import free_port, wait_for
from tests.support.system import ROOT, write_scan


def job_ids(system):
    return [job for (job,) in system.rows("SELECT id FROM jobs ORDER BY created_at")]


def test_the_samples_are_read_once_on_a_private_redis(make_system):
    require(shutil.which("redis-server"), "redis-server")
    system = make_system(provider=None, profile=None, lanes=None)
    shutil.copytree(ROOT / "samples", system.inbox / "box 1")
    shutil.copy(ROOT / "samples" / "card.tif", system.inbox / "-copy.TIF")
    (system.inbox / "broken.pdf").write_bytes(b"%PDF-1.7 and nothing more")
    (system.inbox / "Thumbs.db").write_bytes(b"litter")

    first = system.cli("run", "in", "-o", "out", code=1)
    assert system.processes() == []
    assert json.loads((system.settings.home / "broker" / "address.json").read_text())["port"]
    assert "Pages: 5 read (1 reused), 0 failed" in first.stdout and "CPU-seconds" in first.stdout
    assert "broken.pdf: damaged" in first.stderr
    statuses = {path: entry["status"] for path, entry in system.manifest().items()}
    assert (statuses["broken.pdf"], statuses["Thumbs.db"], statuses["-copy.TIF"]) == (
        "failed",
        "skipped",
        "done",
    )
    one, two = (system.out / "box 1" / "letter.txt").read_text().split("\f")
    assert "The winter storms have moved the sand bar" in one and two.startswith("Notice of Repairs\n")
    before = (system.out / "box 1" / "letter.json").read_bytes()
    document = json.loads(before)
    assert (document["schema"], document["source"]["path"]) == (1, "box 1/letter.pdf")
    page = document["pages"][0]
    assert page["engine"]["profile"] == "standard" and page["cpu_seconds"] > 0
    assert set(page["stage_seconds"]) == {"decode", "detect", "recognise", "process"}
    assert page["lines"][0]["words"][0]["text"] == "Harbour"

    second = system.cli("run", "in", "-o", "out", code=1)
    assert "(5 reused)" in second.stdout and "CPU-seconds: 0.0" in second.stdout
    assert (system.out / "box 1" / "letter.json").read_bytes() == before
    audit(system, job_ids(system)[1])


@pytest.mark.slow
def test_the_summary_counts_flags_and_retry_reads_just_those_pages_again(make_system, tmp_path):
    system = make_system(provider="cpu", tessdata_dir=tmp_path / "none")
    write_scan(system.inbox / "plain.png", "Harbour Office")
    foreign = Sheet(760, 220).write(30, 30, wrap(RUSSIAN, 32, 4), face=SANS).page()
    Image.fromarray(foreign.pixels).save(system.inbox / "foreign.png")
    summary = system.cli("run", "in", "-o", "out").stdout
    assert "Flagged for review: 1 page" in summary and "1 unsupported_script" in summary

    system.cli("retry", *job_ids(system), "--flagged", "--profile", "accurate")
    profiles = {path: entry["engines"][0]["profile"] for path, entry in system.manifest().items()}
    assert profiles == {"plain.png": "fast", "foreign.png": "accurate"}
    audit(system, *job_ids(system))


@pytest.mark.slow
def test_without_redis_a_password_is_checked_before_any_reuse(make_system):
    system = make_system()
    system.extra_env["PATH"] = os.devnull
    with pikepdf.open(ROOT / "samples" / "letter.pdf") as pdf:
        pdf.save(system.inbox / "secret.pdf", encryption=pikepdf.Encryption(user="open sesame", owner="x"))
    opened = system.cli("run", "in", "-o", "out", "--password", "open sesame", "--pages", "2", "-f", "TXT")
    assert json.loads((system.settings.home / "broker" / "address.json").read_text())["port"] is None
    assert [page["number"] for page in system.manifest()["secret.pdf"]["pages"]] == [2]

    refused = system.cli("run", "in", "-o", "other", code=1)
    assert "password_required" in refused.stderr
    assert [path.name for path in (system.folder / "other").iterdir()] == ["manifest.jsonl"]
    retried = system.cli("retry", job_ids(system)[1], "--password", "open sesame")
    assert "2 read (1 reused)" in retried.stdout
    system.store.close()
    kept = [path.read_bytes() for path in system.folder.rglob("*") if path.is_file()]
    assert not any(b"open sesame" in data for data in [*kept, (opened.stdout + opened.stderr).encode()])


@pytest.mark.parametrize("ending", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_an_interrupted_run_leaves_nothing_behind_and_resumes(make_system, ending):
    system = make_system()
    write_scan(system.inbox / "book.tif", *(f"Page {n}" for n in range(20)))
    system.steer("delay", 0.4)
    run = system.start("run", "in", "-o", "out")
    wait_for(lambda: len(system.rows("SELECT id FROM results")) >= 2, "two pages")
    run.send_signal(ending)
    assert run.wait() == (130 if ending == signal.SIGINT else -ending)
    wait_for(lambda: not system.processes(), "every process to end")

    system.steer("delay", 0)
    system.cli("run", "in", "-o", "out")
    first, second = map(system.job, job_ids(system))
    assert first.state == "cancelled"
    assert 2 <= second.pages.reused == first.pages.done < 20
    audit(system, second.id)


@pytest.mark.slow
def test_two_runs_share_a_home_and_the_later_takes_over(make_system, database_url):
    system = make_system(database_url=database_url, lease_seconds=4)
    write_scan(system.inbox / "short.tif", *(f"Short {n}" for n in range(30)))
    write_scan(system.inbox / "long.tif", *(f"Long {n}" for n in range(120)))
    system.steer("delay", 0.8)
    first = system.start("run", "in/short.tif", "-o", "out")
    wait_for(lambda: job_ids(system), "the first job")
    second = system.start("run", "in/long.tif", "-o", "out")
    wait_for(lambda: len(job_ids(system)) == 2, "the second job")
    system.steer("delay", 0.02)
    assert (first.wait(), second.wait()) == (0, 0)
    assert "Using the running worker" in second.log.read_text()
    for job in job_ids(system):
        audit(system, job)
    assert system.processes() == []


@pytest.mark.slow
def test_what_cannot_start_exits_3_and_reads_nothing(make_system, model_dir):
    system = make_system(provider="cpu")
    write_scan(system.inbox / "scan.png", "Never read")
    damaged = system.folder / "models"
    for model in PROFILES["fast"].models:
        shutil.copytree(model_dir / model.name, damaged / model.name)
    with (damaged / model.name / "inference.onnx").open("r+b") as file:
        file.write(b"rot")
    run = ("run", "in", "-o", "out")
    assert "artifact_hash_mismatch" in system.cli(*run, "--models", damaged, code=3).stderr
    assert "adapter_unavailable" in system.cli(*run, "--provider", "cuda", "--device", "99", code=3).stderr
    system.values["broker_url"] = f"redis://:hunter2@127.0.0.1:{free_port()}"
    complaint = system.cli(*run, code=3).stderr
    assert "is not available" in complaint and "hunter2" not in complaint
    assert job_ids(system) == [] and not system.out.exists()
    assert system.processes() == []


def test_wrong_usage_exits_2_with_the_cause(make_system):
    system = make_system()
    scan = write_scan(system.inbox / "scan.png", "Never read")
    assert "No such file" in system.cli("run", "missing", "-o", "out", code=2).stderr
    assert "is a file" in system.cli("submit", "in", "-o", scan, code=2).stderr
    assert "formats" in system.cli("submit", "in", "-f", "docx", code=2).stderr
    assert "There is no job" in system.cli("status", "nothing", code=2).stderr


@pytest.mark.slow
def test_up_serves_every_role_and_restarts_them(make_system, redis_server):
    system = make_system(broker_url=redis_server.url)
    system.extra_env = {"STANDIN_DEVICES": "2", "CELERY_BROKER_URL": "memory://"}
    write_scan(system.inbox / "scan.tif", "One", "Two")
    port = free_port()
    up = system.start("up", "--dashboard-port", port, "--api-port", free_port())
    wait_for(lambda: len(system.roles()) == 3 and "Dashboard" in up.log.read_text(), "the roles")
    assert {role.device for role in system.roles("worker")} == {"Stand-in 0", "Stand-in 1"}
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/") as page:
        assert b"Flower" in page.read()
    assert "already has a worker" in system.cli("worker", "--device", "1", code=3).stderr

    # The workers hold `fast`, and have to change.
    job = system.cli("submit", "in", "-o", "out", "--profile", "standard", "--wait").stdout.strip()
    status = json.loads(system.cli("status", job, "--json").stdout)
    assert (status["id"], status["state"], status["pages"]["done"]) == (job, "done", 2)
    assert system.manifest()["scan.tif"]["engines"][0]["profile"] == "standard"

    killed = {role.pid for role in system.roles()}
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    assert system.finish(system.submit(force=True)).state == "done"
    up.terminate()
    assert up.wait() == 0
    assert system.processes() == []
