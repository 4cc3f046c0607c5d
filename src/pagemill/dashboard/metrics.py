"""Prometheus metrics, read from the store at each scrape.

No label names a job or a page. `device` covers the workers of the last day, and the fleet's counters do
without it, so that they do not fall when a machine is retired.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from pagemill.broker.app import Broker
from pagemill.dashboard import overview
from pagemill.dashboard.findings import TROUBLES, Finding, diagnose, of_broker
from pagemill.dashboard.overview import STATES, DeviceView, Overview
from pagemill.db import page_totals, queue
from pagemill.db.database import Store
from pagemill.db.history import FAULT_KINDS
from pagemill.db.schema import STAGES
from pagemill.errors import StoreUnavailableError
from pagemill.jobs.status import blockages
from pagemill.profiles import PROFILES
from pagemill.recognisers import GENERAL, SHIPPED
from pagemill.results import Flag

log = logging.getLogger(__name__)


class StoreCollector(Collector):
    def __init__(self, store: Store, lease_seconds: float, broker: Broker | None = None) -> None:
        self._broker = broker
        self._store = store
        self._lease_seconds = lease_seconds

    def collect(self) -> list[Metric]:
        try:
            view = overview.take(self._store, self._lease_seconds)
            findings = diagnose(self._store, self._lease_seconds, view, self._broker)
            found = [*_fleet(view), *_readings(self._store), *_backlog(self._store, view)]
            found += _workers(view.devices, findings)
            states = {role.state for role in view.coordinators}
        except StoreUnavailableError as error:
            log.warning("%s", error)
            found, findings, states = [], of_broker(self._broker), set()
        broker_up = states != {"broker_down"} and all(finding.kind != "broker_down" for finding in findings)
        return [
            _single(
                "broker_up", "Whether a coordinator, or else the dashboard, reaches the broker.", broker_up
            ),
            _single("store_up", "Whether the store answered this scrape.", bool(found)),
            *found,
        ]


def _family(name: str, text: str, labels: Sequence[str] = ()) -> CounterMetricFamily | GaugeMetricFamily:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    return kind(f"pagemill_{name}", text, labels=labels)


def _single(name: str, text: str, value: float) -> Metric:
    family = _family(name, text)
    family.add_metric([], value)
    return family


def _by(label: str, name: str, text: str, values: Mapping[str, float]) -> Metric:
    family = _family(name, text, [label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _fleet(view: Overview) -> Iterator[Metric]:
    total = view.total
    outcomes = {"read": total.pages_read, "reused": total.pages_reused, "failed": total.pages_failed}
    yield _by("outcome", "pages_total", "Finished pages.", outcomes)
    yield _single("cpu_seconds_total", "CPU time that workers spent on finished pages.", total.cpu_seconds)
    yield _by("kind", "device_failures_total", "Failures of engines on any device.", view.failures)
    stages = {stage: total.stage_seconds(stage) for stage in STAGES}
    yield _by("stage", "stage_seconds_total", "Wall time that finished pages spent in each stage.", stages)
    yield _single(
        "structure_seconds_total", "The part of it in the structure models.", total.structure_seconds
    )
    yield _single("pages_per_second", "The workers' present rate, over working time.", view.rate)
    yield _single("store_writable", "Whether the store takes writes.", view.is_writable)
    states = {s: sum(role.state == s for role in view.coordinators) for s in ("ready", "broker_down")}
    yield _by("state", "coordinators", "Live coordinators.", states)


def _readings(store: Store) -> Iterator[Metric]:
    """Known values begin at 0, or Prometheus would miss their first increase."""
    totals = page_totals.read(store)
    recognisers = dict.fromkeys((GENERAL, *SHIPPED), 0) | totals["recogniser"]
    yield _by("recogniser", "recogniser_pages_total", "Pages read, by recogniser.", recognisers)
    flags = dict.fromkeys(get_args(Flag), 0) | totals["flag"]
    yield _by("flag", "flagged_pages_total", "Pages read that got the flag.", flags)


def _backlog(store: Store, view: Overview) -> Iterator[Metric]:
    left = view.backlog
    yield _by("state", "open_jobs", "Jobs not yet final.", {"active": left.jobs, "paused": left.paused_jobs})
    pages = {"active": left.pages, "paused": left.paused_pages}
    yield _by("state", "backlog_pages", "Unfinished pages by the state of their job.", pages)
    yield _single(
        "oldest_wait_seconds", "Age of the oldest active job with unread pages.", view.oldest_wait or 0
    )
    if (seconds := view.forecast.seconds_left if left.pages else 0) is not None:
        yield _single("backlog_seconds", "Time until the active jobs' pages are read.", seconds)
    wanted = queue.wanted_profiles(store)
    yield _by("profile", "profile_wanted", "Whether pages wait for it.", {p: p in wanted for p in PROFILES})
    takers = {p: sum(d.working and p in d.role.profiles for d in view.devices) for p in PROFILES}
    yield _by("profile", "profile_workers", "Workers that can take the profile now.", takers)
    blocked = bool(blockages(store, view.coordinators))
    yield _single("storage_blocked", "Whether work waits for a source or an output folder.", blocked)


def _workers(devices: list[DeviceView], findings: list[Finding]) -> Iterator[Metric]:
    def each(name: str, text: str, value: Callable[[DeviceView], float]) -> Metric:
        return _by("device", f"worker_{name}", text, {d.role.device_id: value(d) for d in devices})

    def each_by(
        label: str, keys: Sequence[str], name: str, text: str, value: Callable[[DeviceView, str], float]
    ) -> Metric:
        family = _family(f"worker_{name}", text, ["device", label])
        for device in devices:
            for key in keys:
                family.add_metric([device.role.device_id, key], value(device, key))
        return family

    info = _family("worker_info", "What each worker runs.", ["device", "provider", "card", "profile"])
    for role in (device.role for device in devices):
        info.add_metric([role.device_id, role.provider, role.device, role.profile], 1)
    yield info
    yield each("pages_total", "Pages that the device finished.", lambda d: d.total.pages)
    yield each("cpu_seconds_total", "CPU time spent on them.", lambda d: d.total.cpu_seconds)
    yield each("busy_seconds_total", "Time in inference calls.", lambda d: d.total.busy_seconds)
    yield each("lines_total", "Lines recognised.", lambda d: d.total.lines)
    yield each(
        "batch_rows_total", "Rows of the recogniser's batches, empty ones too.", lambda d: d.total.batch_rows
    )
    yield each_by("kind", FAULT_KINDS, "failures_total", "Failures of its engine.", lambda d, k: d.events[k])
    yield each_by("state", STATES, "state", "1 for the present state.", lambda d, state: d.state == state)
    raised = {(finding.device_id, finding.kind) for finding in findings}
    text = "1 while the OCR page reports this of the worker."
    yield each_by("kind", TROUBLES, "trouble", text, lambda d, kind: (d.role.device_id, kind) in raised)
