"""Kill, freeze and stop the processes in the middle of a job."""

import signal

import psutil
import pytest

from tests.support.audit import audit, charged_attempts
from tests.support.servers import wait_for
from tests.support.system import write_scan


def finished_whole(fleet, job):
    fleet.hurry()
    assert fleet.finish(job).state == "done", fleet.manifest()
    texts = audit(fleet, job)
    assert len({page for pages in texts.values() for page in pages}) == 12
    return texts


@pytest.mark.parametrize("role", ["worker", "coordinator"])
@pytest.mark.slow
def test_a_killed_role_leaves_no_child_and_its_successor_ends_the_job(fleet, role):
    job = fleet.begin_slowly()
    victim = getattr(fleet, role)
    children = {child.pid for child in psutil.Process(victim.pid).children(recursive=True)}
    assert children
    victim.kill()
    victim.wait()
    wait_for(lambda: not children & {process.pid for process in fleet.processes()}, "the children to end")
    setattr(fleet, role, fleet.start(role))
    finished_whole(fleet, job)
    assert charged_attempts(fleet, job) == []


@pytest.mark.parametrize("child", ["lane", "device", "clerk"])
def test_a_killed_child_is_replaced(fleet, child):
    job = fleet.begin_slowly()
    for process in fleet.processes(child):
        process.kill()
    finished_whole(fleet, job)
    assert child == "lane" or charged_attempts(fleet, job) == []


@pytest.mark.slow
def test_a_frozen_worker_wakes_to_find_its_pages_taken(fleet):
    job = fleet.begin_slowly()
    lost = "SELECT id FROM pages WHERE lost_leases > 0 AND job_id = :job"
    fleet.worker.send_signal(signal.SIGSTOP)
    try:
        wait_for(lambda: fleet.rows(lost, job=job), "the leases to run out")
    finally:
        fleet.worker.send_signal(signal.SIGCONT)
    finished_whole(fleet, job)
    assert "taken_back" in fleet.worker.log.read_text()
    assert charged_attempts(fleet, job) == []


@pytest.mark.slow
def test_sigterm_finishes_the_pages_in_flight(fleet):
    job = fleet.begin_slowly()
    fleet.worker.terminate()
    assert fleet.worker.wait() == 0
    counts = fleet.job(job).pages
    assert counts.running == 0 and 2 <= counts.done < 12
    assert fleet.processes("lane") == fleet.processes("device") == []
    assert "no worker for the profile fast" in fleet.cli("status", job).stdout
    fleet.worker = fleet.start("worker")
    finished_whole(fleet, job)


@pytest.mark.slow
def test_two_coordinators_whose_clocks_differ_do_each_thing_once(fleet, monkeypatch):
    monkeypatch.setitem(fleet.extra_env, "CLOCK_SKEW", "86400")
    second = fleet.start("coordinator")
    fleet.wait_ready(second)
    job = fleet.begin_slowly()
    finished_whole(fleet, job)
    assert fleet.rows("SELECT id FROM pages WHERE attempt <> 1 AND job_id = :job", job=job) == []
    second.terminate()
    assert second.wait() == 0


@pytest.mark.slow
def test_a_page_that_breaks_its_decoder_is_set_aside_alone(fleet):
    kinds = ("crash", "hang", "out_of_memory")
    for kind in kinds:
        write_scan(fleet.inbox / f"{kind}.tif", f"Before {kind}", kind, f"After {kind}")
    events = fleet.device_events()
    job = fleet.submit()
    assert fleet.finish(job).state == "partial"
    audit(fleet, job)
    for kind in kinds:
        pages = fleet.manifest()[f"{kind}.tif"]["pages"]
        assert [page["status"] for page in pages] == ["read", "failed", "read"]
        assert pages[1]["error"].startswith("set aside after 3 attempts") and f"{kind}:" in pages[1]["error"]
    assert len(charged_attempts(fleet, job)) == 9
    assert fleet.device_events() == events
