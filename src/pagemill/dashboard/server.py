"""Start Flower from code, behind access control and with pagemill's pages."""

import asyncio
import base64
import logging
import secrets
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import prometheus_client
from flower.app import Flower
from flower.options import default_options
from flower.urls import settings as tornado_settings
from tornado import httputil, ioloop, web

from pagemill.broker.app import Broker, make_app
from pagemill.broker.publisher import check_broker
from pagemill.dashboard.access import AccessControl
from pagemill.dashboard.broker_tab import BrokerTab, QueueLengths
from pagemill.dashboard.handlers import FOLDER, MetricsPage, OcrPage, Refused, StoreReader, Templates
from pagemill.dashboard.task_states import TaskStates
from pagemill.dashboard.task_tabs import TasksTab, WorkersTab, format_task
from pagemill.db.database import Store
from pagemill.errors import StartError
from pagemill.settings import Settings

# Flower's default of 100,000 tasks takes about 470 MB.
MAX_TASKS = 5000
_MAX_WORKERS = 1000
_RECONCILE_MS = 1000

_OPTIONS = {
    "max_tasks": MAX_TASKS,
    "max_workers": _MAX_WORKERS,
    "purge_offline_workers": 3600,
    # Growing a pool or revoking a task would go behind the store's back.
    "read_only": True,
    # Workers send events of their own accord.
    "enable_events": False,
    "tasks_columns": "uuid,state,result,received,runtime,worker",
    "format_task": format_task,
}


class _NoFraming(web.OutputTransform):
    def transform_first_chunk(
        self, status_code: int, headers: httputil.HTTPHeaders, chunk: bytes, finishing: bool
    ) -> tuple[int, httputil.HTTPHeaders, bytes]:
        headers["X-Frame-Options"] = "DENY"
        return status_code, headers, chunk


class _Dashboard(Flower):  # type: ignore[misc]
    def __init__(self, access: AccessControl, broker: Broker, source: StoreReader) -> None:
        self._access = access
        # Flower's own login leaves /metrics open and fails on passwords that are not ASCII. So it gets one
        # that only this class knows, with which it also checks requests' origins and allows no CORS.
        login = f"dashboard:{secrets.token_hex()}"
        self._authorization = f"Basic {base64.b64encode(login.encode()).decode()}"
        for name, value in (_OPTIONS | {"basic_auth": [login]}).items():
            setattr(default_options, name, value)
        templates = Templates(tornado_settings["template_path"])
        super().__init__(default_options, make_app(broker), template_loader=templates, **tornado_settings)
        self.events.state = TaskStates(
            source.store,
            source.readers,
            self.workers,
            max_tasks_in_memory=MAX_TASKS,
            max_workers_in_memory=_MAX_WORKERS,
        )
        self.add_transform(_NoFraming)
        self.add_handlers(
            ".*",
            [
                ("/ocr/?", OcrPage, {"source": source}),
                ("/ocr/static/(.*)", web.StaticFileHandler, {"path": str(FOLDER / "static")}),
                ("/metrics", MetricsPage, {"source": source}),
                ("/broker", BrokerTab, {"broker": broker, "source": source}),
                ("/api/queues/length", QueueLengths, {"broker": broker, "source": source}),
                ("/tasks", TasksTab),
                ("/(?:workers)?", WorkersTab),
            ],
        )

    def start(self) -> None:
        ioloop.PeriodicCallback(self.events.state.reconcile, _RECONCILE_MS).start()
        super().start()

    def find_handler(self, request: httputil.HTTPServerRequest, **options: Any) -> Any:
        if refusal := self._access.refusal(request):
            return self.get_handler_delegate(request, Refused, {"refusal": refusal})
        request.headers["Authorization"] = self._authorization
        return super().find_handler(request, **options)


def serve(
    settings: Settings, broker: Broker, port: int, stop: threading.Event, started: Callable[[str], None]
) -> None:
    access, host = AccessControl(settings), settings.dashboard_host
    check_broker(broker)
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    # It warns whenever no worker answers, which the OCR page says better.
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)
    asyncio.set_event_loop(asyncio.new_event_loop())
    with Store.open(settings) as store, ThreadPoolExecutor(2) as readers:
        flower = _Dashboard(access, broker, StoreReader(store, settings.lease_seconds, readers, broker))
        flower.options.address, flower.options.port = host, port
        try:
            port = flower.start_http_server()
        except OSError as error:
            message = f"The dashboard cannot listen on {host}, port {port}: {error.strerror}. Choose another."
            raise StartError(message) from None

        def await_stop() -> None:
            stop.wait()
            flower.io_loop.add_callback(flower.stop)

        threading.Thread(target=await_stop, daemon=True).start()
        started(f"Dashboard at http://{f'[{host}]' if ':' in host else host}:{port}/ocr")
        flower.start()
