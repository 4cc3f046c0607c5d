"""What a worker takes of its machine: the lock on a device, and lanes to suit it."""

import os
from dataclasses import dataclass

from pagemill.errors import StartError
from pagemill.processes import targets
from pagemill.processes.priority import yield_to_others
from pagemill.processes.role_context import RoleContext
from pagemill.processes.sandbox import Sandbox
from pagemill.settings import Settings
from pagemill.worker.device_lock import DeviceBusyError, DeviceLock, LockHolder
from pagemill.worker.engine_process import StartCancelledError
from pagemill.worker.protocol import ClaimDevice

_MAX_LANES = 32


@dataclass(frozen=True)
class WorkerPlan:
    """`profiles[0]` is loaded first. With `stand_by`, a device that already serves this store is no
    error: the worker waits to take over. `host_share` is the part of the cores that its lanes may use."""

    profiles: tuple[str, ...]
    stand_by: bool = False
    host_share: float = 1


class WorkerResources:
    """The lock on the device that selection is trying, and lanes to suit it, started meanwhile."""

    def __init__(self, context: RoleContext, settings: Settings, plan: WorkerPlan, store_id: str) -> None:
        if settings.low_impact:
            yield_to_others()
        self.lanes: list[Sandbox] = []
        self._context = context
        self._settings = settings
        self._plan = plan
        self._holder = LockHolder(os.getpid(), str(settings.home), store_id, list(plan.profiles))
        self._lock: DeviceLock | None = None

    def claim(self, claim: ClaimDevice) -> None:
        self.close()
        self._lock = self._take_lock(claim)
        # A GPU's lanes spend part of their time waiting for it, so there are more of them than cores.
        per_core = 1.5 * self._plan.host_share if claim.device.hardware_gpu else 1
        usual = 1 if self._settings.low_impact else min(max(2, int(per_core * claim.cores)), _MAX_LANES)
        count = self._settings.lanes or usual
        self.lanes = [
            Sandbox(targets.LANE, self._settings, own_session=self._settings.low_impact) for _ in range(count)
        ]
        for lane in self.lanes:
            lane.start()

    def close(self) -> None:
        for lane in self.lanes:
            lane.close()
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
                    self._context.started(f"Using the running worker on {claim.device.name}")
                    waiting = True
            if self._context.stop.wait(0.25):
                raise StartCancelledError("Stopped while standing by.")
