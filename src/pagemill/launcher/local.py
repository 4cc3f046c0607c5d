"""Every role on one machine: for a single job, or until told to stop."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from pagemill.broker.app import Broker
from pagemill.broker.embedded import open_broker
from pagemill.coordinator.role import Coordinator
from pagemill.db import control
from pagemill.db.database import Store
from pagemill.engine.options import EngineOptions
from pagemill.engine.registry import require_models
from pagemill.errors import ConflictError, NotFoundError
from pagemill.launcher.devices import worker_settings
from pagemill.launcher.supervisor import RoleSpec, Supervisor
from pagemill.processes import targets
from pagemill.processes.collector import collect_in_own_thread
from pagemill.processes.priority import yield_to_others
from pagemill.profiles import PROFILES, Structure
from pagemill.settings import Settings
from pagemill.worker.resources import WorkerPlan


def coordinator_spec(settings: Settings, broker: Broker) -> RoleSpec:
    return RoleSpec(targets.COORDINATOR, (settings, broker))


def worker_specs(settings: Settings, broker: Broker, *, stand_by: bool = False) -> list[RoleSpec]:
    """A worker for each GPU, or one for the processor. Each takes every profile, `settings.profile` first."""
    each = worker_settings(settings)
    plan = WorkerPlan(tuple(dict.fromkeys([settings.profile, *PROFILES])), stand_by, 1 / len(each))
    return [RoleSpec(targets.WORKER, (one, broker, plan)) for one in each]


def prepare(settings: Settings, structure: Structure = "geometry") -> None:
    """What comes before any role starts. A download's progress bar has the terminal to itself here."""
    if settings.low_impact:
        yield_to_others()
    require_models(PROFILES[settings.profile], EngineOptions.of(settings), structure)


@dataclass(frozen=True)
class LocalSystem:
    store: Store
    supervisor: Supervisor


@contextmanager
def local_system(
    settings: Settings, stop: threading.Event, structure: Structure = "geometry"
) -> Iterator[LocalSystem]:
    """Store, broker, coordinator and ready workers. A worker that already serves this home is used."""
    prepare(settings, structure)
    collect_in_own_thread()
    with ExitStack() as stack:
        store = stack.enter_context(Store.open(settings))
        _cancel_abandoned(store, settings)
        broker = stack.enter_context(open_broker(settings))
        supervisor = Supervisor(worker_specs(settings, broker, stand_by=True), settings.drain_seconds)
        stack.callback(supervisor.stop)
        stack.enter_context(Coordinator(settings, store, broker, serving=False))
        # Again, so that workers drain while the coordinator can still export what they finish.
        stack.callback(supervisor.stop)
        supervisor.await_start(stop)
        yield LocalSystem(store, supervisor)


@contextmanager
def attached(store: Store, settings: Settings, job_id: str) -> Iterator[None]:
    """Tie a job to this process. If the process dies, the next `run` on the home cancels the job.

    Its finished pages stay in the store, so the same command then goes on where this one stopped.
    """
    lock = FileLock(_runs(settings) / f"{job_id}.lock", thread_local=False)
    with FileLock(_runs(settings) / "guard"):
        lock.acquire()
    try:
        yield
        _cancel(store, Path(lock.lock_file), lock)
    finally:
        lock.release()


def _runs(settings: Settings) -> Path:
    folder = settings.home / "runs"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _cancel_abandoned(store: Store, settings: Settings) -> None:
    with FileLock(_runs(settings) / "guard"):
        for path in _runs(settings).glob("*.lock"):
            lock = FileLock(path)
            with suppress(Timeout):
                lock.acquire(blocking=False)
                _cancel(store, path, lock)


def _cancel(store: Store, path: Path, lock: FileLock) -> None:
    with suppress(ConflictError, NotFoundError):
        control.cancel(store, path.stem)
    lock.release()
    path.unlink(missing_ok=True)
