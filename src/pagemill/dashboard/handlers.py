"""The pages that pagemill adds to Flower."""

import asyncio
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import prometheus_client
from flower.views import BaseHandler
from tornado import template, web

from pagemill.broker.app import Broker
from pagemill.dashboard import charts, markup, overview, words
from pagemill.dashboard.access import Refusal
from pagemill.dashboard.findings import diagnose, of_broker
from pagemill.dashboard.metrics import StoreCollector
from pagemill.db import fleet, page_totals
from pagemill.db.database import Store
from pagemill.db.schema import PRIORITIES, STAGES
from pagemill.errors import NotFoundError, PagemillError, StoreUnavailableError
from pagemill.logs import printable

FOLDER = Path(__file__).parent
_TAB = """<li class="nav-item"><a class="nav-link{% if active_tab == 'ocr' %} active{% end %}" href="/ocr"
{% if active_tab == 'ocr' %}aria-current="page"{% end %}>OCR</a></li>"""


class Templates(template.Loader):
    """Flower's templates and ours, with one more tab in its navigation bar."""

    def _create_template(self, name: str) -> template.Template:
        own = FOLDER / "templates" / name
        text = (own if own.is_file() else Path(self.root, name)).read_text(encoding="utf-8")
        if name == "navbar.html":
            text = text.replace("<li ", f"{_TAB}<li ", 1)
        return template.Template(text, name=name, loader=self)


@dataclass(frozen=True)
class StoreReader:
    """The store, and the threads that wait for it so that Flower's loop need not."""

    store: Store
    lease_seconds: float
    readers: Executor
    broker: Broker


class OcrPage(BaseHandler):  # type: ignore[misc]
    """With `?part`, only what the page swaps in as it refreshes itself. A POST dismisses a lost worker."""

    def initialize(self, source: StoreReader) -> None:
        self._source = source

    async def get(self) -> None:
        name = self.get_argument("period", "hour")
        if name not in charts.PERIODS:
            raise web.HTTPError(400, f"The period must be one of: {', '.join(charts.PERIODS)}.")
        try:
            values = await asyncio.wrap_future(self._source.readers.submit(self._read, name))
        except StoreUnavailableError as error:
            self.set_status(503)
            others = await asyncio.wrap_future(self._source.readers.submit(of_broker, self._source.broker))
            values = {"error": str(error), "findings": others}
        self.set_header("Cache-Control", "no-store")
        page = "ocr_body.html" if "part" in self.request.arguments else "ocr.html"
        self.render(page, words=words, prose=markup.prose, **values)

    async def post(self) -> None:
        source, device_id = self._source, self.get_body_argument("dismiss")
        try:
            await asyncio.wrap_future(
                source.readers.submit(fleet.dismiss, source.store, device_id, source.lease_seconds)
            )
        except PagemillError as error:
            statuses = {NotFoundError: 404, StoreUnavailableError: 503}
            self.set_status(statuses.get(type(error), 409))
            self.set_header("Content-Type", "text/plain; charset=utf-8")
            self.finish(f"{printable(str(error))}\n")
        else:
            self.redirect("/ocr", status=303)

    def _read(self, name: str) -> dict[str, Any]:
        store, lease_seconds = self._source.store, self._source.lease_seconds
        view = overview.take(store, lease_seconds)
        return {
            "error": None,
            "view": view,
            "findings": diagnose(store, lease_seconds, view, self._source.broker),
            "totals": page_totals.read(store),
            "period": charts.period(store, name, view.now),
            "periods": charts.PERIODS,
            "priorities": PRIORITIES,
            "stages": STAGES,
        }


class MetricsPage(BaseHandler):  # type: ignore[misc]
    """pagemill's metrics, then Flower's own."""

    def initialize(self, source: StoreReader) -> None:
        self._source = source

    async def get(self) -> None:
        collector = StoreCollector(self._source.store, self._source.lease_seconds, self._source.broker)
        ours = await asyncio.wrap_future(
            self._source.readers.submit(prometheus_client.generate_latest, collector)
        )
        self.application.purge_offline_worker_metrics()
        self.set_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.write(ours + prometheus_client.generate_latest())


class Refused(web.RequestHandler):
    def initialize(self, refusal: Refusal) -> None:
        self._refusal = refusal

    def check_xsrf_cookie(self) -> None:
        """Tornado would refuse a POST first, and for the wrong reason."""

    def prepare(self) -> None:
        self.set_status(self._refusal.status)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        # A browser would hold the page's refresh back behind its login dialog.
        if self._refusal.status == 401 and "part" not in self.request.query_arguments:
            self.set_header("WWW-Authenticate", 'Basic realm="pagemill", charset="UTF-8"')
        self.finish(f"{self._refusal.reason}\n")
