"""What `status` says of a live `pagemill up` whose worker lacks models, or is killed."""

import json
import shutil

import psutil
import pytest

from pagemill.jobs.status import job_status
from pagemill.profiles import PROFILES
from tests.support.servers import free_port, wait_for
from tests.support.system import write_scan


@pytest.mark.slow
def test_status_of_a_live_system(make_system, model_dir, tmp_path):
    system = make_system(offline=True, lease_seconds=4)
    for model in PROFILES["fast"].models:
        shutil.copytree(model_dir / model.name, tmp_path / "models" / model.name)
    system.values["model_dir"] = tmp_path / "models"
    write_scan(system.inbox / "a.tif", *(f"Page {n}" for n in range(200)))

    def status(job_id):
        return job_status(system.store, 4, system.job(job_id))

    system.cli("worker", "--profile", "accurate", code=3)
    assert "could not start: models_unavailable" in system.cli("status").stdout

    system.steer("delay", 0.2)
    port = free_port()
    system.start("up", "--api-port", port, "--dashboard-port", 0)
    unserved = system.submit(profile="accurate")
    wait_for(lambda: "cannot load the profile accurate" in str(status(unserved).problems), "the refusal")
    told = system.cli("status", unserved).stdout
    assert "models pull --profile accurate" in told and "no finish time" in told
    system.cli("cancel", unserved)

    job = system.submit()
    wait_for(lambda: status(job).seconds_left, "a finish time")
    for arguments in ([], [job], ["--url", f"http://127.0.0.1:{port}"]):
        assert "done in" in system.cli("status", *arguments).stdout
    system.cli("pause", job)
    wait_for(lambda: json.loads(system.cli("status", "--json").stdout)["pages_per_second"] == 0, "a rest")


@pytest.mark.slow
def test_a_restarted_worker_keeps_the_reasons_for_its_device(make_system):
    system = make_system(provider="auto", lanes=1)
    up = system.start("up", "--api-port", 0, "--dashboard-port", 0)
    wait_for(lambda: "Worker ready" in up.log.read_text(), "the worker")
    first = system.roles("worker")[0]
    assert first.provider != "cpu" or first.passed_over
    before = {role.id for role in system.roles("worker")}
    psutil.Process(first.pid).kill()
    second = wait_for(
        lambda: next((r for r in system.roles("worker") if r.id not in before), None), "a restart"
    )
    assert (second.trace, second.passed_over) == (first.trace, first.passed_over)
    assert system.rows("SELECT kind FROM device_events") == [("restarted",)]
