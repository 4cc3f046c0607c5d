"""The worker role: one device, its lanes, and the Celery consumer that brings them pages."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace

from pagemill.broker.app import Broker, page_queue
from pagemill.broker.consumer import PageConsumer
from pagemill.broker.publisher import check_broker
from pagemill.db import fleet, queue
from pagemill.db.database import Store
from pagemill.engine.options import EngineOptions
from pagemill.engine.registry import require_models
from pagemill.engine.types import EngineError, TraceEntry
from pagemill.errors import StoreUnavailableError
from pagemill.language_data import LanguageData
from pagemill.nouns import plural
from pagemill.processes.periodic import PeriodicTask
from pagemill.processes.role_context import RoleContext
from pagemill.processes.sandbox import Sandbox
from pagemill.profiles import PROFILES
from pagemill.settings import Settings
from pagemill.worker.device_lock import device_id
from pagemill.worker.engine_process import EngineProcess, StartCancelledError
from pagemill.worker.engine_supervisor import EngineSupervisor, refusal_reason
from pagemill.worker.page_executor import PageExecutor
from pagemill.worker.rate_sampler import RateSampler
from pagemill.worker.resources import WorkerPlan, WorkerResources

log = logging.getLogger(__name__)

# While its own profile has work, a worker keeps it this long before it serves another of equal priority.
_DWELL_SECONDS = 300


def serve(
    context: RoleContext,
    settings: Settings,
    broker: Broker,
    plan: WorkerPlan,
    selection: tuple[TraceEntry, ...] = (),
) -> None:
    """`selection` is the trace of an earlier start, whose choice `settings` now name."""
    with ExitStack() as stack, suppress(StartCancelledError):
        store = stack.enter_context(Store.open(settings))
        check_broker(broker)
        try:
            require_models(PROFILES[plan.profiles[0]], EngineOptions.of(settings))
            resources = WorkerResources(context, settings, plan, store.id)
            stack.callback(resources.close)
            engine = EngineProcess(settings, plan.profiles[0], resources.claim, context.stop)
        except EngineError as error:
            with suppress(StoreUnavailableError):
                fleet.record_failed_start(store, dict.fromkeys(plan.profiles, refusal_reason(error)))
            raise
        stack.callback(engine.kill)
        selection = selection or tuple(engine.ready.trace)
        _Worker(settings, store, plan, engine, resources.lanes, selection).run(context, broker)


class _Worker:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        plan: WorkerPlan,
        engine: EngineProcess,
        lanes: list[Sandbox],
        selection: tuple[TraceEntry, ...],
    ) -> None:
        device = engine.ready.device
        self._selection = selection
        self._settings = settings
        self._store = store
        self._plan = plan
        self._lanes = lanes
        self._role = fleet.Role(
            "worker",
            device_id=device_id(device),
            provider=device.provider,
            device=device.name,
            lanes=len(lanes),
            trace="\n".join(map(str, selection)),
            passed_over="; ".join(f"{e.candidate}: {e.reason}" for e in selection if e.outcome == "skipped"),
        )
        self._heartbeat = PeriodicTask("heartbeat", self._send_heartbeat)
        self._supervisor = EngineSupervisor(settings, engine, self._heartbeat.wake)
        self._executor = PageExecutor(settings, store, self._supervisor, lanes, self._role.id)
        self._sampler = RateSampler(
            store, self._role, settings.lease_seconds, self._open_profiles, self._heartbeat.wake
        )
        self._ending: str | None = None
        self._switched_at = time.monotonic()
        self._wanted_at = 0.0

    def run(self, context: RoleContext, broker: Broker) -> None:
        role, store_id = self._role, self._store.id

        def wanted_queue() -> str | None:
            is_open = self._supervisor.accepting and not context.stop.is_set()
            return page_queue(store_id, self._supervisor.profile) if is_open else None

        fleet.retire_predecessors(self._store, role)
        self._send_heartbeat()
        name = f"{self._supervisor.device.key}@{role.host}"
        first_queue = page_queue(store_id, self._supervisor.profile)
        consumer = PageConsumer(broker, name, role.lanes, first_queue, wanted_queue, self._executor.process)
        choosing = PeriodicTask("profile choice", self._choose_profile)
        sampling = PeriodicTask("rate", self._sampler.step)
        sampling.start()
        supervising = _start_essential(self._supervisor.run, context)
        _start_essential(consumer.run, context)
        self._heartbeat.start()
        if len(self._plan.profiles) > 1:
            choosing.start()
        note = f"Worker ready: {role.provider} on {role.device}, {plural(role.lanes, 'lane')}"
        context.started(note, (self._supervisor.settings, broker, self._plan, self._selection))
        for entry in role.trace.splitlines():
            log.debug("Selection: %s", entry)
        context.wait()

        choosing.stop()
        sampling.stop()
        self._drain()
        consumer.stop(2)
        supervising.join(5)

    def _drain(self) -> None:
        """Let the pages in flight finish. Those that do not in time go back at no cost to them."""
        self._ending = "draining"
        self._heartbeat.wake()
        self._executor.wait_until_idle(self._settings.drain_seconds)
        self._executor.give_up()
        for lane in self._lanes:
            lane.close()
        self._supervisor.close()
        self._executor.wait_until_idle(2)
        self._ending = "stopped"
        self._heartbeat.stop(1)
        with suppress(StoreUnavailableError):
            self._send_heartbeat()

    def _profiles(self) -> tuple[str, ...]:
        """Those of the plan, but for any that failed to load a short while ago."""
        recent = time.monotonic() - _DWELL_SECONDS
        refused = dict(self._supervisor.refused_profiles)
        return tuple(p for p in self._plan.profiles if p not in refused or refused[p].at <= recent)

    def _open_profiles(self) -> tuple[str, ...]:
        return () if self._supervisor.state == "quarantined" else self._profiles()

    def _send_heartbeat(self) -> float:
        supervisor = self._supervisor
        self._executor.renew_leases()
        if events := list(supervisor.events):
            fleet.record_events(self._store, events)
            for _ in events:
                supervisor.events.popleft()
        profiles, rate = self._profiles(), self._sampler.rate
        refused = dict(supervisor.refused_profiles)
        now = replace(
            self._role,
            state=self._ending or supervisor.state,
            detail=supervisor.detail,
            language_data=LanguageData.find(self._settings.tessdata_dir).names(),
            profile=supervisor.profile,
            profiles=profiles,
            refused_profiles={
                p: refused[p].reason for p in refused if p not in profiles and not self._ending
            },
            pages_per_second=rate.pages_per_second,
            busy_share=rate.busy_share,
            working_seconds=rate.working_seconds,
            stalled_seconds=self._sampler.stalled_seconds,
        )
        fleet.heartbeat(self._store, now)
        return min(self._settings.lease_seconds / 3, fleet.HEARTBEAT_SECONDS)

    def _choose_profile(self) -> float:
        """Change profile when this one has run dry, or another is more urgent or has waited long."""
        supervisor, now = self._supervisor, time.monotonic()
        wanted = {p: rank for p, rank in queue.wanted_profiles(self._store).items() if p in self._profiles()}
        own = wanted.pop(supervisor.profile, None)
        if own is not None:
            self._wanted_at = now
        if not wanted or not supervisor.accepting:
            return 1
        # In turn, starting after the present one, so that none of three profiles is passed over.
        order = self._plan.profiles
        start = order.index(supervisor.profile)
        other = min(wanted, key=lambda p: (wanted[p], (order.index(p) - start) % len(order)))
        dwelt = now - self._switched_at > _DWELL_SECONDS
        if own is None:
            change = now - self._wanted_at > 1.5
        else:
            # If a worker already serves the other profile, the rest of the fleet need not follow it.
            roles = fleet.alive(self._store, self._settings.lease_seconds)
            served = any(role.profile == other and role.state != "quarantined" for role in roles)
            change = not served and (wanted[other] < own or (wanted[other] == own and dwelt))
        if change:
            try:
                require_models(PROFILES[other], EngineOptions.of(self._settings))
            except EngineError as error:
                supervisor.refuse(other, error)
            else:
                self._switched_at = now
                supervisor.switch(other)
        return 1


def _start_essential(function: Callable[[], None], context: RoleContext) -> threading.Thread:
    """Start a thread without which the worker is no use: when it ends, so does the worker."""

    def run() -> None:
        try:
            function()
        finally:
            context.stop.set()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
