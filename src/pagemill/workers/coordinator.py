"""The coordinator role: feed the broker, act on deadlines, and run the leased chores.

It keeps no state of its own, so any number may run and any may be killed.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from pagemill.cores import usable_cores
from pagemill.errors import BrokerUnavailableError, StoreUnavailableError
from pagemill.jobs.broker import Broker, Publisher
from pagemill.jobs.control import purge
from pagemill.jobs.dispatcher import Dispatcher
from pagemill.profiles import PROFILES
from pagemill.settings import Settings
from pagemill.store import control, documents, fleet, jobs
from pagemill.store.database import Store
from pagemill.workers import indexing, ingestion, intake, statistics
from pagemill.workers.clerk import EXPORTER, INSPECTOR, FinishFolder
from pagemill.workers.clock import ClockMonitor
from pagemill.workers.document_chores import DocumentChores
from pagemill.workers.duties import Office
from pagemill.workers.job_chores import JobChores
from pagemill.workers.lifeline import Lifeline, Loop

log = logging.getLogger(__name__)

_BUSY_SECONDS = 0.03
_IDLE_SECONDS = 0.1
_SWEEP_SECONDS = 0.5


def serve(lifeline: Lifeline, settings: Settings, broker: Broker) -> None:
    with Store.open(settings) as store, Coordinator(settings, store, broker, serving=True):
        lifeline.started(f"Coordinator ready: store {store.name}, broker {broker}")
        lifeline.wait()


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
        self._inspectors = [DocumentChores(settings, store, INSPECTOR) for _ in range(count)]
        self._exporters = [DocumentChores(settings, store, EXPORTER) for _ in range(count)]
        # The first exporter's process also finishes manifests, as it has their index at hand.
        self._first_exporter_turn = threading.Lock()
        self._job_chores = JobChores(settings, store, self._stop, self._finish_folder, self._wake_inspectors)

        self._feeding = Loop("dispatch", self._feed)
        self._heart = Loop("heartbeat", self._beat)
        self._starting = Loop("jobs", _polled(self._job_chores.start_one))
        self._inspecting = [
            Loop("inspection", _polled(chores.inspect_some, then=self._feeding.wake))
            for chores in self._inspectors
        ]
        exports = [self._export_first, *(chores.export_some for chores in self._exporters[1:])]
        self._chores = [
            self._starting,
            *self._inspecting,
            *(Loop("export", _polled(step, then=self._starting.wake)) for step in exports),
            Loop("retention", self._tidy),
        ]
        self._office = Office(settings, store, broker, self._stop, serving)
        for duty in (intake, ingestion, indexing, statistics):
            self._chores += duty.loops(self._office)

    def __enter__(self) -> None:
        self._publisher.check()
        self._beat()
        # Any of them may get the first document, which is not to wait for a process to start.
        for chores in (*self._inspectors, *self._exporters):
            chores.clerk.start()
        for loop in (self._heart, self._feeding, *self._chores):
            loop.start()

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        loops = [self._feeding, *self._chores]
        for loop in loops:
            loop.stop()
        # Chores are safe to cut short, so a long one is handed back rather than waited for.
        for grace in (1, 2):
            deadline = time.monotonic() + grace
            for loop in loops:
                loop.stop(deadline - time.monotonic())
            self._job_chores.join(deadline)
            for chores in (*self._inspectors, *self._exporters):
                chores.clerk.close()
        self._heart.stop(1)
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
                    self._heart.wake()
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
        return 0 if fed.shortcuts else _BUSY_SECONDS if fed.published else _IDLE_SECONDS

    def _report(self, state: str, detail: str = "") -> None:
        if state != self._role.state:
            self._role = replace(self._role, state=state, detail=detail)
            self._heart.wake()

    def _beat(self) -> float:
        seconds = self._settings.lease_seconds
        held = [lease for chores in (*self._inspectors, *self._exporters) for lease in chores.held]
        documents.renew(self._store, held, seconds)
        jobs.renew(self._store, self._job_chores.held, seconds)
        role, troubles = self._role, filter(None, (ask() for ask in self._office.troubles))
        fleet.heartbeat(self._store, replace(role, detail=role.detail or "; ".join(troubles)))
        return seconds / 3

    def _wake_inspectors(self) -> None:
        for loop in self._inspecting:
            loop.wake()

    def _export_first(self) -> bool:
        with self._first_exporter_turn:
            return self._exporters[0].export_some()

    def _finish_folder(self, call: FinishFolder) -> list[int]:
        with self._first_exporter_turn:
            return list(self._exporters[0].clerk.call(call))

    def _tidy(self) -> float:
        if self._settings.retention_days:
            control.mark_expired(self._store, self._settings.retention_days * 86400)
        while not self._stop.is_set() and (job_id := control.next_deleted(self._store)):
            purge(self._store, self._settings, job_id, self._stop)
        return 5


def _polled(step: Callable[[], bool], then: Callable[[], None] = lambda: None) -> Callable[[], float]:
    def poll() -> float:
        if not step():
            return _IDLE_SECONDS
        then()
        # A breath, in which a thread that waits for the same lock gets its turn.
        return 0.001

    return poll
