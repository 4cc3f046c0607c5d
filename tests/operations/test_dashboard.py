"""One live system: the real models read a job, and the engine fails once on the way."""

import json
import re
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect

from pagemill.dashboard.access import AccessControl
from pagemill.errors import UsageError
from pagemill.settings import Settings
from tests.support.dashboard import Dashboard, browser_page
from tests.support.history import add_worker
from tests.support.needs import require
from tests.support.servers import RedisServer, wait_for
from tests.support.system import System, write_scan

FOLDER = "<img src=x onerror=alert(1)> & co"
PAGES = 8
PATHS = ("/", "/ocr", "/metrics", "/tasks", "/api/workers", "/static/js/flower.js", "/ocr/static/ocr.js")

# The words and ids, up to the length of a narrow line, that lie on more than one.
BROKEN_WORDS = """() => {
  const texts = document.createTreeWalker(document.getElementById("live"), NodeFilter.SHOW_TEXT);
  const range = new Range(), broken = [];
  while (texts.nextNode()) {
    if (!texts.currentNode.parentElement.checkVisibility()) continue;
    for (const { 0: word, index } of texts.currentNode.data.matchAll(/[\\w-]+/g)) {
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + word.length);
      if (word.length < 25 && range.getClientRects().length > 1) broken.push(word);
    }
  }
  return broken;
}"""


@pytest.fixture(scope="module")
def system(tmp_path_factory, model_dir):
    require(shutil.which("redis-server"), "redis-server")
    with closing(RedisServer()) as redis:
        values = {"provider": "faulty", "broker_url": redis.url, "log_format": "json"}
        with closing(System(tmp_path_factory.mktemp("live"), model_dir, **values)) as system:
            system.dashboard = Dashboard.start(system)
            system.coordinator, system.worker = system.start("coordinator"), system.start("-v", "worker")
            system.wait_ready(system.coordinator, system.worker)
            write_scan(system.inbox / FOLDER / "a.tif", *(f"Confidential memo {n}" for n in range(PAGES)))
            yield system


@pytest.fixture(scope="module")
def job(system):
    """Read after a failure of the engine."""
    system.steer("page_fault", "lost 1")
    job = system.finish(system.submit(system.inbox / FOLDER, force=True))
    wait_for(lambda: system.rows("SELECT 1 FROM device_events"), "the failure's record")
    return job


def test_the_page_follows_the_store(system, job):
    with browser_page() as page:
        expect.set_options(timeout=60_000)
        requests, errors = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(system.dashboard.url("/"))
        page.get_by_role("link", name="OCR").click()

        expect(page.locator("#total-pages")).to_have_text(str(PAGES))
        assert float(page.inner_text("#total-cpu")) == pytest.approx(job.cpu_seconds, abs=0.06)
        assert page.inner_text("#total-failures") == "1"
        assert re.search(r"Faulty processor.* failed .* ago: lost", page.inner_text("#verdict"))
        assert re.search(r"(?s)ready.*faulty.*fast.*1 lost.*was removed", page.inner_text("#devices tbody"))
        for period in ("Day", "Week", "Hour"):
            page.get_by_role("link", name=period).click()
            expect(page.locator("h2").first).to_have_text(f"The last {period.lower()}")
            assert all(page.locator(f"#chart-{name} rect").count() for name in ("rate", "cpu", "failures"))

        # Without a reload, and the trace stays open and the selection stays meanwhile.
        page.get_by_text("Trace").click()
        page.locator("#devices .name strong").select_text()
        unserved = system.submit(system.inbox / FOLDER, profile="accurate")
        expect(page.locator("#verdict")).to_contain_text("no worker for the profile accurate")
        expect(page.locator("#backlog")).to_have_text(str(PAGES))
        assert FOLDER in page.inner_text("#jobs") and not page.locator("#live img").count()
        assert "selected" in page.inner_text("#devices")
        assert page.evaluate("getSelection().toString()") == "Faulty processor"
        page.get_by_text("History").click()
        for width in (900, 420):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate(BROKEN_WORDS) == []
            assert page.evaluate(
                "[...document.querySelectorAll('.sheet')].every(s => s.scrollWidth <= s.clientWidth)"
            )
        system.cli("cancel", unserved)
    assert not errors
    assert all(url.startswith(system.dashboard.url("/")) for url in requests)


def test_figures_that_are_not_refreshed_look_stale_and_say_why(system):
    with browser_page() as page:
        expect.set_options(timeout=60_000)
        page.clock.install()
        page.goto(system.dashboard.url("/ocr"))
        stale, asked = page.locator("#stale"), []
        page.route("**/ocr?part=1", lambda route: asked.append(route))

        def next_request():
            wait_for(lambda: page.clock.run_for(1000) or asked, "a refresh")
            return asked.pop()

        hanging = next_request()
        page.clock.run_for(11_000)
        expect(stale).to_contain_text("Waiting for new figures")
        expect(page.locator("#verdict")).to_be_hidden()
        hanging.abort()
        expect(stale).to_contain_text("does not answer")
        next_request().fulfill(status=401)
        expect(stale).to_contain_text("password has changed")
        next_request().continue_()
        expect(stale).to_be_hidden()


def test_a_lost_worker_is_dismissed_with_its_button(system):
    add_worker(system.store, "gone/<gpu> 0", silent=3600)
    with browser_page() as page:
        page.goto(system.dashboard.url("/ocr"))
        assert "gone/<gpu> 0" in page.inner_text("#verdict")
        with page.expect_navigation():
            page.get_by_role("button", name="Dismiss").click()
        assert "gone/" not in page.inner_text("#verdict") and "stopped" in page.inner_text("#devices")
    assert "is running" in system.cli("dismiss", system.roles("worker")[0].device_id, code=2).stderr


def test_metrics_equal_the_store(system, job):
    samples = system.dashboard.metrics()
    assert samples.total("pages_total") == samples.total("worker_pages_total") == job.pages.done == PAGES
    assert samples.total("cpu_seconds_total") == pytest.approx(job.cpu_seconds, abs=0.01)
    assert samples.total("device_failures_total") == samples.total("worker_failures_total", kind="lost") == 1
    assert samples.total("recogniser_pages_total", recogniser="general") == PAGES
    assert job.id not in str(samples)


def test_flowers_tasks_name_page_device_and_cpu_seconds(system, job):
    def results():
        tasks = json.loads(system.dashboard.request("/api/tasks").text).values()
        return [task["result"] for task in tasks if job.id in (task["result"] or "")]

    assert re.search(r"'page': \d+.*'device': '.*faulty-0'.*'cpu_seconds': \d", wait_for(results)[0])


def test_no_page_shows_the_brokers_password(system, job):
    workers = wait_for(lambda: json.loads(system.dashboard.request("/workers?json=1").text)["data"])
    worker = f"/worker/{workers[0]['hostname']}"
    wait_for(lambda: "broker_url" in system.dashboard.request(worker).text, "the worker's configuration")
    for path in (*PATHS, "/broker", worker):
        response = system.dashboard.request(path)
        assert response.status == 200 and "sesame" not in response.text, path


def test_logs_are_json_with_ids_and_no_text_or_secret(system, job):
    assert "Confidential" in (system.out / "a.txt").read_text()
    text = "".join(p.log.read_text() for p in (system.worker, system.coordinator, system.dashboard.process))
    entries = [json.loads(line) for line in text.splitlines()]
    pages = {
        entry["page"] for entry in entries if entry.get("job") == job.id and "faulty-0" in entry["device"]
    }
    assert len(pages) == PAGES
    assert "Confidential" not in text and "sesame" not in text


def test_watching_a_job_ends_with_it(system, job):
    assert f"done, {PAGES} of {PAGES} pages read" in system.cli("status", job.id, "--watch").stdout


def test_watching_the_fleet_ends_on_a_signal(system, job):
    watcher = system.start("status", "--watch")
    wait_for(lambda: "1 lost" in watcher.log.read_text(), "a frame")
    watcher.terminate()
    assert watcher.wait() == 0


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example:5555"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_other_sites_get_nothing(system, headers):
    assert {system.dashboard.request(path, headers).status for path in PATHS} == {403}


def test_links_and_local_names_work(system):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in (link, {"Host": "localhost:9"}, {"Host": "[::1]:9"}):
        response = system.dashboard.request("/ocr", headers)
        assert (response.status, response.headers["X-Frame-Options"]) == (200, "DENY")
    assert system.dashboard.request("/ocr?period=year").status == 400


def test_flower_cannot_control_workers(system):
    for path in ("/api/task/send-task/any", "/api/task/revoke/any"):
        assert system.dashboard.request(path, method="POST").status == 403


def test_a_login_covers_everything_but_the_health_check(system):
    system.extra_env = {"PAGEMILL_DASHBOARD_PASSWORD": "größe:1"}
    dashboard = Dashboard.start(system)
    system.extra_env = {}
    for dashboard.login, status in ((None, 401), ("pagemill:größe", 401), ("pagemill:größe:1", 200)):
        assert {dashboard.request(path, {"Host": "ocr.example"}).status for path in PATHS} == {status}
        assert dashboard.request("/healthcheck").text == "OK"
    assert dashboard.request("/ocr", {"Authorization": "Basic é="}).status == 401
    challenges = [
        dashboard.request(path, {"Authorization": ""}).headers["WWW-Authenticate"]
        for path in ("/ocr", "/ocr?part=1")
    ]
    assert challenges[0] and not challenges[1]
    dashboard.process.terminate()
    assert dashboard.process.wait() == 0


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "ocr.example"])
def test_other_addresses_need_a_login(host):
    with pytest.raises(UsageError, match="PAGEMILL_DASHBOARD_PASSWORD"):
        AccessControl(Settings(dashboard_host=host, dashboard_password=""))
