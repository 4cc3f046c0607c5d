"""The coordinator role: feed the broker, act on deadlines, and run the leased steps.

It keeps no state of its own, so any number may run and any may be killed.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from pagemill.broker.app import Broker
from pagemill.broker.publisher import Publisher
from pagemill.coordinator import maintenance, watcher
from pagemill.coordinator.clock_monitor import ClockMonitor
from pagemill.coordinator.context import CoordinatorContext
from pagemill.coordinator.dispatcher import Dispatcher
from pagemill.coordinator.document_steps import team
from pagemill.coordinator.intake import services as intake
from pagemill.coordinator.job_steps import JobSteps
from pagemill.cores import usable_cores
from pagemill.db import document_leases, fleet, jobs
from pagemill.db.database import Store
from pagemill.errors import BrokerUnavailableError, StoreUnavailableError
from pagemill.export.calls import FinishFolder
from pagemill.export.rewriter import Rewriter
from pagemill.processes.periodic import PeriodicTask
from pagemill.processes.role_context import RoleContext
from pagemill.processes.targets import EXPORTER, INSPECTOR
from pagemill.profiles import PROFILES
from pagemill.settings import Settings

log = logging.getLogger(__name__)

_BUSY_SECONDS = 0.06
_IDLE_SECONDS = 0.1
# A window that takes so many pages at once is long enough to be topped up less often.
_LARGE_FEED, _LARGE_FEED_SECONDS = 24, 0.15
_SWEEP_SECONDS = 0.5


def serve(context: RoleContext, settings: Settings, broker: Broker) -> None:
    with Store.open(settings) as store, Coordinator(settings, store, broker, serving=True):
        context.started(f"Coordinator ready: store {store.name}, broker {broker}")
        context.wait()


class Coordinator:
    """Runs in threads of this process for as long as the `with` block lasts."""

    def __init__(self, settings: Settings, store: Store, broker: Broker, *, serving: bool) -> None:
        self._settings = settings
        self._store = store
        self._publisher = Publisher(broker, store.id)
        self._dispatcher = Dispatcher(store, self._publisher, settings.lease_seconds)
        self._clock = ClockMonitor(settings, store)
        self._role = fleet.Role("coordinator")
        self._stop = threading.Event()
        self._swept_at = 0.0
        self._store_failed_at = -settings.lease_seconds

        cores = 1 if settings.low_impact else usable_cores()
        count = settings.clerks or min(1 + cores // 8, 4)
        self._inspectors = team(settings, store, INSPECTOR, count)
        self._exporters = team(settings, store, EXPORTER, count)
        # The first exporter's process also finishes manifests, as it has their index at hand.
        self._first_exporter_turn = threading.Lock()
        self._job_steps = JobSteps(settings, store, self._stop, self._finish_folder, self._wake_inspectors)

        self._feeding = PeriodicTask("dispatch", self._feed)
        self._heartbeat = PeriodicTask("heartbeat", self._send_heartbeat)
        self._starting = PeriodicTask("jobs", _polled(lambda: 0 if self._job_steps.start_one() else None))
        self._inspecting = [
            PeriodicTask("inspection", _polled(steps.inspect_some, then=self._feeding.wake))
            for steps in self._inspectors
        ]
        exports = [self._export_first, *(steps.export_some for steps in self._exporters[1:])]
        self._steps = [
            self._starting,
            *self._inspecting,
            *(PeriodicTask("export", _polled(step, then=self._starting.wake)) for step in exports),
        ]
        self._rewriter = Rewriter(settings, store)
        self._context = CoordinatorContext(settings, store, broker, self._stop, serving)
        for service in (intake, watcher, maintenance):
            self._steps += service.tasks(self._context)

    def __enter__(self) -> None:
        self._publisher.check()
        self._send_heartbeat()
        # The first document is not to wait for a process to start.
        for steps in (self._inspectors[0], self._exporters[0]):
            steps.process.start()
        for task in (self._heartbeat, self._feeding, *self._steps):
            task.start()
        self._rewriter.start()

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._rewriter.close()
        tasks = [self._feeding, *self._steps]
        for task in tasks:
            task.stop()
        # Steps are safe to cut short, so a long one is handed back rather than waited for.
        for grace in (1, 2):
            deadline = time.monotonic() + grace
            for task in tasks:
                task.stop(deadline - time.monotonic())
            self._job_steps.join(deadline)
            for steps in (*self._inspectors, *self._exporters):
                steps.process.close()
        self._heartbeat.stop(1)
        self._publisher.close()
        with suppress(StoreUnavailableError):
            fleet.heartbeat(self._store, replace(self._role, state="stopped"))

    def _feed(self) -> float:
        try:
            now = time.monotonic()
            if self._role.state == "broker_down":
                for profile in PROFILES:
                    self._dispatcher.republish(profile)
                log.info("The broker is back")
                self._report("ready")
            if now - self._swept_at >= _SWEEP_SECONDS:
                self._swept_at = now
                if self._clock.check():
                    self._heartbeat.wake()
                self._publisher.check()
                # While the store was away nobody could renew a lease, so workers get time to do so.
                self._dispatcher.sweep(reclaim=now - self._store_failed_at > self._settings.lease_seconds / 2)
            fed = self._dispatcher.feed()
        except BrokerUnavailableError as error:
            if self._role.state != "broker_down":
                log.warning("%s", error)
            self._report("broker_down", str(error))
            return 1
        except StoreUnavailableError:
            self._store_failed_at = time.monotonic()
            raise
        if fed.shortcuts:
            return 0
        if fed.published >= _LARGE_FEED:
            return _LARGE_FEED_SECONDS
        return _BUSY_SECONDS if fed.published else _IDLE_SECONDS

    def _report(self, state: str, detail: str = "") -> None:
        if state != self._role.state:
            self._role = replace(self._role, state=state, detail=detail)
            self._heartbeat.wake()

    def _send_heartbeat(self) -> float:
        seconds = self._settings.lease_seconds
        held = [lease for steps in (*self._inspectors, *self._exporters) for lease in steps.held]
        document_leases.LEASES.renew(self._store, held, seconds)
        jobs.LEASES.renew(self._store, self._job_steps.held, seconds)
        role = self._role
        details = filter(None, (role.detail, *(ask() for ask in self._context.problems)))
        fleet.heartbeat(self._store, replace(role, detail="; ".join(details)))
        return seconds / 3

    def _wake_inspectors(self) -> None:
        for task in self._inspecting:
            task.wake()

    def _export_first(self) -> float | None:
        with self._first_exporter_turn:
            return self._exporters[0].export_some()

    def _finish_folder(self, call: FinishFolder) -> list[int]:
        with self._first_exporter_turn:
            return list(self._exporters[0].process.call(call))


def _polled(step: Callable[[], float | None], then: Callable[[], None] = lambda: None) -> Callable[[], float]:
    """`step` gives the seconds to rest, or None if it found nothing to do."""

    def poll() -> float:
        if (rest := step()) is None:
            return _IDLE_SECONDS
        then()
        # Always a pause, in which a thread that waits for the same lock gets its turn.
        return max(rest, 0.001)

    return poll
