"""The worker role: one device, its lanes, and the Celery consumer that brings them pages."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from pagemill.engine.registry import ensure_models, model_folder
from pagemill.engine.types import EngineError, TraceEntry
from pagemill.errors import StartError, StoreUnavailableError
from pagemill.jobs.broker import Broker, check_broker, page_queue
from pagemill.nouns import plural
from pagemill.processes.priority import yield_to_others
from pagemill.processes.sandbox import Sandbox
from pagemill.profiles import PROFILES
from pagemill.settings import Settings
from pagemill.store import fleet, queue
from pagemill.store.database import Store
from pagemill.workers.consumer import PageConsumer
from pagemill.workers.device_lock import DeviceBusyError, DeviceLock, Holder, device_id
from pagemill.workers.engine_process import EngineProcess, StoppedError
from pagemill.workers.keeper import Keeper
from pagemill.workers.lifeline import Lifeline, Loop
from pagemill.workers.messages import ClaimDevice
from pagemill.workers.reader import Reader

log = logging.getLogger(__name__)

LANE = "pagemill.workers.lane:serve"
_MAX_LANES = 32
# While its own profile has work, a worker keeps it this long before it serves another of equal priority.
_DWELL_SECONDS = 300


@dataclass(frozen=True)
class WorkerPlan:
    """`profiles[0]` is loaded first. With `stand_by`, a device that already serves this store is no
    error: the worker waits to take over. `host_share` is the part of the cores that its lanes may use."""

    profiles: tuple[str, ...]
    stand_by: bool = False
    host_share: float = 1


def serve(lifeline: Lifeline, settings: Settings, broker: Broker, plan: WorkerPlan) -> None:
    with ExitStack() as stack, suppress(StoppedError):
        store = stack.enter_context(Store.open(settings))
        check_broker(broker)
        ensure_profile(settings, plan.profiles[0])
        seat = _Seat(lifeline, settings, plan, store.id)
        stack.callback(seat.close)
        engine = EngineProcess(settings, plan.profiles[0], seat.claim, lifeline.stop)
        stack.callback(engine.kill)
        _Worker(settings, store, plan, engine, seat.lanes).run(lifeline, broker)


def ensure_profile(settings: Settings, profile: str) -> None:
    try:
        ensure_models(PROFILES[profile], model_folder(settings.model_dir), offline=settings.offline)
    except EngineError as error:
        entry = TraceEntry(settings.provider, None, "fatal", error.reason, "no device was tried")
        raise EngineError(error.reason, error.detail, [entry]) from None


class _Seat:
    """The lock on the device that selection is trying, and lanes to suit it, started meanwhile."""

    def __init__(self, lifeline: Lifeline, settings: Settings, plan: WorkerPlan, store_id: str) -> None:
        if settings.low_impact:
            yield_to_others()
        # This one loads its libraries while the device process loads its own.
        self.lanes = [Sandbox(LANE, settings, own_session=settings.low_impact)]
        self.lanes[0].start()
        self._lifeline = lifeline
        self._settings = settings
        self._plan = plan
        self._holder = Holder(os.getpid(), str(settings.home), store_id, list(plan.profiles))
        self._lock: DeviceLock | None = None

    def claim(self, claim: ClaimDevice) -> None:
        self._release()
        self._lock = self._take_lock(claim)
        # A GPU's lanes spend part of their time waiting for it, so there are more of them than cores.
        per_core = 1.5 * self._plan.host_share if claim.device.hardware_gpu else 1
        usual = 1 if self._settings.low_impact else min(max(2, int(per_core * claim.cores)), _MAX_LANES)
        count = self._settings.lanes or usual
        for lane in self.lanes[count:]:
            lane.close()
        self.lanes = self.lanes[:count] + [
            Sandbox(LANE, self._settings, own_session=self._settings.low_impact)
            for _ in range(len(self.lanes), count)
        ]
        for lane in self.lanes:
            lane.start()

    def close(self) -> None:
        for lane in self.lanes:
            lane.close()
        self._release()

    def _release(self) -> None:
        if self._lock:
            self._lock.release()

    def _take_lock(self, claim: ClaimDevice) -> DeviceLock:
        waiting = False
        while True:
            try:
                return DeviceLock(claim.device, self._holder)
            except DeviceBusyError as busy:
                other, profile = busy.holder, self._plan.profiles[0]
                if not self._plan.stand_by or (other and other.store_id != self._holder.store_id):
                    raise
                if other and not waiting:
                    if profile not in other.profiles:
                        raise StartError(f"{busy} That worker does not take the profile {profile}.") from None
                    self._lifeline.started(f"Using the running worker on {claim.device.name}")
                    waiting = True
            if self._lifeline.stop.wait(0.25):
                raise StoppedError("Stopped while standing by.")


class _Worker:
    def __init__(
        self, settings: Settings, store: Store, plan: WorkerPlan, engine: EngineProcess, lanes: list[Sandbox]
    ) -> None:
        device = engine.ready.device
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
            trace="\n".join(map(str, engine.ready.trace)),
        )
        self._heart = Loop("heartbeat", self._beat)
        self._keeper = Keeper(settings, engine, self._heart.wake)
        self._reader = Reader(settings, store, self._keeper, lanes, self._role.id)
        self._ending: str | None = None
        self._switched_at = time.monotonic()
        self._wanted_at = 0.0

    def run(self, lifeline: Lifeline, broker: Broker) -> None:
        role, store_id = self._role, self._store.id

        def wanted_queue() -> str | None:
            is_open = self._keeper.accepting and not lifeline.stop.is_set()
            return page_queue(store_id, self._keeper.profile) if is_open else None

        fleet.retire_predecessors(self._store, role)
        self._beat()
        name = f"{self._keeper.device.key}@{role.host}"
        first_queue = page_queue(store_id, self._keeper.profile)
        consumer = PageConsumer(broker, name, role.lanes, first_queue, wanted_queue, self._reader.process)
        steering = Loop("profile choice", self._steer)
        keeping = _vital(self._keeper.run, lifeline)
        _vital(consumer.run, lifeline)
        self._heart.start()
        if len(self._plan.profiles) > 1:
            steering.start()
        note = f"Worker ready: {role.provider} on {role.device}, {plural(role.lanes, 'lane')}"
        lifeline.started(note, (self._keeper.settings, broker, self._plan))
        for entry in role.trace.splitlines():
            log.debug("Selection: %s", entry)
        lifeline.wait()

        steering.stop()
        self._drain()
        consumer.stop(2)
        keeping.join(5)

    def _drain(self) -> None:
        """Let the pages in flight finish. Those that do not in time go back at no cost to them."""
        self._ending = "draining"
        self._heart.wake()
        self._reader.wait_until_idle(self._settings.drain_seconds)
        self._reader.give_up()
        for lane in self._lanes:
            lane.close()
        self._keeper.close()
        self._reader.wait_until_idle(2)
        self._ending = "stopped"
        self._heart.stop(1)
        with suppress(StoreUnavailableError):
            self._beat()

    def _profiles(self) -> tuple[str, ...]:
        """Those of the plan, but for any that failed to load a short while ago."""
        recent = time.monotonic() - _DWELL_SECONDS
        refused = self._keeper.refused_profiles
        return tuple(profile for profile in self._plan.profiles if refused.get(profile, recent) <= recent)

    def _beat(self) -> float:
        keeper = self._keeper
        self._reader.renew_leases()
        if events := list(keeper.events):
            fleet.record_events(self._store, events)
            for _ in events:
                keeper.events.popleft()
        now = replace(self._role, state=self._ending or keeper.state, detail=keeper.detail)
        fleet.heartbeat(self._store, replace(now, profile=keeper.profile, profiles=self._profiles()))
        return self._settings.lease_seconds / 3

    def _steer(self) -> float:
        """Change profile when this one has run dry, or another is more urgent or has waited long."""
        keeper, now = self._keeper, time.monotonic()
        wanted = {p: rank for p, rank in queue.wanted_profiles(self._store).items() if p in self._profiles()}
        own = wanted.pop(keeper.profile, None)
        if own is not None:
            self._wanted_at = now
        if not wanted or not keeper.accepting:
            return 1
        # In turn, starting after the present one, so that none of three profiles is passed over.
        order = self._plan.profiles
        start = order.index(keeper.profile)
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
                ensure_profile(self._settings, other)
            except EngineError as error:
                log.warning("Cannot take the profile %s: %s", other, error)
                keeper.refused_profiles[other] = now
            else:
                self._switched_at = now
                keeper.switch(other)
        return 1


def _vital(function: Callable[[], None], lifeline: Lifeline) -> threading.Thread:
    """Start a thread without which the worker is no use: when it ends, so does the worker."""

    def run() -> None:
        try:
            function()
        finally:
            lifeline.stop.set()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread
