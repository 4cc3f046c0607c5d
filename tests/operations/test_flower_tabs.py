"""Flower's own tabs in a browser, on live systems that start with no worker."""

import json
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect

from pagemill.broker.app import Broker, page_queue
from pagemill.broker.publisher import Publisher
from pagemill.db.queue import Dispatch
from pagemill.profiles import PROFILES
from tests.support.dashboard import Dashboard, browser_page
from tests.support.servers import wait_for
from tests.support.system import draw_page, write_scan

pytestmark = pytest.mark.slow

NAME = "<img src=x onerror=alert(1)> & the minutes of the harbour office's general meeting, volume 12.tif"


def lengths(dashboard):
    queues = json.loads(dashboard.request("/api/queues/length").text)["active_queues"]
    return {queue["name"]: queue["messages"] for queue in queues}


def states(dashboard):
    return Counter(task["state"] for task in json.loads(dashboard.request("/api/tasks").text).values())


def test_the_folder_brokers_queues_are_listed(make_system, tmp_path):
    system = make_system()
    system.extra_env = {"PATH": str(tmp_path)}
    dashboard = Dashboard.start(system)
    assert lengths(dashboard) == {page_queue(system.store.id, profile): 0 for profile in PROFILES}
    system.start("coordinator")
    system.submit(write_scan(system.inbox / "a.tif", "One", "Two", "Three"))
    wait_for(lambda: lengths(dashboard)[page_queue(system.store.id, "fast")] == 3, "three messages")
    response = dashboard.request("/broker")
    assert response.status == 200 and str(Path("broker", "messages")) in response.text


def test_the_workers_tab_turns_grey_when_the_dashboard_ends(make_system):
    dashboard = Dashboard.start(make_system())
    with browser_page() as page:
        page.goto(dashboard.url("/workers"))
        expect(page.locator("#workers-refresh-status")).to_contain_text("Updated")
        expect(page.locator(".metric-grid")).to_have_css("filter", "none")
        dashboard.process.kill()
        expect(page.locator(".metric-grid")).to_have_css("filter", "grayscale(1)", timeout=30_000)


def test_the_tabs_follow_a_failed_page_a_pause_and_a_killed_worker(make_system, redis_server):
    system = make_system(broker_url=redis_server.url, lease_seconds=6)
    dashboard = Dashboard.start(system)
    system.start("coordinator")
    poisoned = draw_page("Two")
    poisoned.paste(0, (0, 0, 400, 200))
    draw_page("One").save(system.inbox / NAME, save_all=True, append_images=[poisoned])
    system.steer("poison", "lost")
    failing = system.submit(system.inbox / NAME)
    long_job = system.submit(write_scan(system.inbox / "b.tif", *map(str, range(12))), profile="standard")
    fast, standard = (page_queue(system.store.id, profile) for profile in ("fast", "standard"))
    wait_for(lambda: (lengths(dashboard)[fast], lengths(dashboard)[standard]) == (2, 8), "the windows")

    with browser_page(viewport={"width": 1280, "height": 800}) as page:

        def queue_row(name):
            page.goto(dashboard.url("/broker"))
            return page.locator(f'tr[id="{name}"] td').all_inner_texts()[2:]

        def expect_workers(**tiles):
            page.goto(dashboard.url("/workers"))
            for name, count in tiles.items():
                expect(page.locator(f"#workers-{name}")).to_have_text(str(count), timeout=60_000)

        def results(state, count):
            page.goto(dashboard.url(f"/tasks?state={state}"))
            cells = page.locator("#tasks-table td.overflow-auto")
            expect(cells).to_have_count(count, timeout=60_000)
            for clipped in (*cells.all(), page.locator(".dataTables_scrollBody")):
                assert clipped.evaluate("element => element.scrollWidth <= element.clientWidth")
            heading = page.locator('.dataTables_scrollHead th[data-column="result"]')
            assert heading.bounding_box()["x"] == pytest.approx(cells.first.bounding_box()["x"], abs=2)
            return cells.all_inner_texts()

        wait_for(lambda: queue_row(standard) == ["8", "0"], "the queue's row")
        assert "14 pages in 2 active jobs" in page.inner_text("#store-backlog")
        system.cli("pause", long_job)
        worker = system.start("worker", "--profile", "fast,standard")
        assert system.finish(failing).pages.failed == 1
        expect_workers(succeeded=1, failed=1, active=0)
        (failure,) = results("FAILURE", 1)
        assert failure.startswith(f"Page 2 of {system.inbox / NAME}: set aside after 3 attempts: engine_lost")
        assert all(f"{NAME}: engine_lost" in text for text in results("RETRY", 2))
        with closing(Publisher(Broker(redis_server.url), system.store.id)) as publisher:
            publisher.publish(
                [Dispatch(system.rows("SELECT id FROM pages WHERE state = 'done'")[0][0], "fast", 0)]
            )
        wait_for(lambda: states(dashboard)["IGNORED"], "a second message for a page to be ignored")

        system.steer("delay", 3600)
        system.cli("resume", long_job)
        expect_workers(active=2)
        assert (queue_row(fast)[1], queue_row(standard)[1]) == ("0", "1")
        worker.kill()
        expect_workers(online=0, active=0)
        assert sum("b.tif: lease_lost" in text for text in results("RETRY", 4)) == 2

        system.steer("delay", 0)
        worker = system.start("worker", "--profile", "standard")
        system.finish(long_job)
        # A worker that stops sends the events that it still has.
        worker.terminate()
        expect_workers(online=0, succeeded=13, failed=1)
        assert states(dashboard).keys() == {"SUCCESS", "FAILURE", "RETRY", "IGNORED"}

    redis_server.stop()
    response = dashboard.request("/broker")
    assert response.status == 503 and "is not available" in response.text and "sesame" not in response.text
