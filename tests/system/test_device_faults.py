"""Faults injected at the provider boundary, and who takes the blame."""

import pytest
from PIL import ImageDraw

from tests.support.audit import audit, charged_attempts
from tests.support.servers import wait_for
from tests.support.system import draw_page


@pytest.fixture
def new_events(fleet):
    """A worker with no failures behind it, and the device events from here on."""
    if fleet.device_events():
        fleet.restart_worker()
    known = len(fleet.device_events())
    return lambda: fleet.device_events()[known:]


def write_poison(fleet, name):
    page = draw_page(name, (640, 400))
    ImageDraw.Draw(page).rectangle((100, 150, 540, 380), fill=0)
    fleet.inbox.mkdir(parents=True, exist_ok=True)
    page.save(fleet.inbox / f"{name}.png")


def providers_used(fleet):
    return {provider for (provider,) in fleet.rows("SELECT provider FROM results")}


def test_each_kind_is_recorded_and_costs_the_pages_nothing(fleet, new_events):
    kinds = ["out_of_memory", "hang", "non_finite", "wrong_output", "lost"]
    fleet.write_scans(files=2, pages=2)
    for kind in kinds:
        fleet.steer("page_fault", f"{kind} 1")
        job = fleet.submit(force=True)
        assert fleet.finish(job).state == "done"
        audit(fleet, job)
        assert charged_attempts(fleet, job) == []
    wait_for(lambda: new_events() == [*kinds[:3], "quarantined", "recovered", *kinds[3:]], "the events")


@pytest.mark.slow
def test_a_dead_device_is_quarantined_and_probed_until_it_works(fleet, new_events):
    fleet.write_scans(files=2)
    fleet.steer("fault", "wrong_output")
    job = fleet.submit(force=True)
    wait_for(lambda: new_events()[3:] == ["quarantined", "wrong_output"], "a probe to fail")
    assert "is quarantined" in fleet.cli("status", job).stdout
    counts = fleet.job(job).pages
    assert (counts.done, counts.failed, counts.running) == (0, 0, 0)

    fleet.steer("fault", "")
    assert fleet.finish(job).state == "done"
    assert charged_attempts(fleet, job) == []
    assert new_events()[-1] == "recovered"
    assert providers_used(fleet) == {"standin"}


@pytest.mark.slow
def test_a_poison_page_takes_the_blame_and_its_batch_mates_finish(fleet, new_events):
    fleet.write_scans(files=3)
    write_poison(fleet, "1-poison")
    fleet.steer("poison", "crash")
    job = fleet.submit(force=True)
    counts = fleet.finish(job).pages
    assert (counts.done, counts.failed) == (9, 1)
    assert "set aside after 3 attempts: engine_lost" in fleet.manifest()["1-poison.png"]["error"]
    assert charged_attempts(fleet, job) == ["engine_lost"] * 3
    assert new_events().count("cleared") == 3 and "quarantined" not in new_events()


@pytest.mark.slow
def test_a_device_that_passes_its_check_but_fails_every_page_is_to_blame(fleet, new_events):
    fleet.write_scans()
    fleet.steer("page_fault", "lost")
    job = fleet.submit(force=True)
    wait_for(lambda: "quarantined" in new_events(), "the quarantine")
    assert "cleared" not in new_events()
    fleet.steer("page_fault", "")
    assert fleet.finish(job).state == "done"
    assert charged_attempts(fleet, job) == []
