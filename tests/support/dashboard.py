"""Talking to a dashboard on loopback: plain requests, its metrics, and a browser."""

import base64
import http.client
import re
import shutil
from contextlib import closing, contextmanager
from dataclasses import dataclass

from playwright.sync_api import sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from tests.support.needs import require
from tests.support.servers import wait_for


@dataclass
class Dashboard:
    port: int
    login: str | None = None

    @classmethod
    def start(cls, system, login=None):
        process = system.start("dashboard", "--port", 0)

        def announced():
            assert process.poll() is None, process.log.read_text()
            return re.search(r"Dashboard at http://\S+:(\d+)/", process.log.read_text())

        dashboard = cls(int(wait_for(announced, "the dashboard")[1]), login)
        dashboard.process = process
        return dashboard

    def url(self, path):
        return f"http://127.0.0.1:{self.port}{path}"

    def request(self, path, headers=None, method="GET"):
        """The response, with its body as `text`."""
        login = (
            {"Authorization": f"Basic {base64.b64encode(self.login.encode()).decode()}"} if self.login else {}
        )
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, path, headers=login | (headers or {}))
            response = connection.getresponse()
            response.text = response.read().decode(errors="replace")
        return response

    def metrics(self):
        families = text_string_to_metric_families(self.request("/metrics").text)
        return Samples(sample for family in families for sample in family.samples)


class Samples(list):
    def total(self, name, **labels):
        found = [s.value for s in self if s.name == f"pagemill_{name}" and labels.items() <= s.labels.items()]
        assert found, f"no sample of {name} with {labels}"
        return sum(found)


@contextmanager
def browser_page(**options):
    program = require(shutil.which("chromium"), "chromium")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=program)) as browser,
    ):
        page = browser.new_page(**{"viewport": {"width": 1360, "height": 760}} | options)
        page.set_default_timeout(90_000)
        yield page
