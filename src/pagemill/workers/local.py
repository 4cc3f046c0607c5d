"""Every role on one machine: for a single job, or until told to stop."""

import logging
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from pagemill.engine.types import Device
from pagemill.errors import ConflictError, NotFoundError
from pagemill.jobs.broker import Broker
from pagemill.processes.child import Child, ChildDiedError, Failed
from pagemill.profiles import PROFILES
from pagemill.settings import Settings
from pagemill.store import control
from pagemill.store.database import Store
from pagemill.workers.coordinator import Coordinator
from pagemill.workers.home_broker import open_broker
from pagemill.workers.supervisor import RoleSpec, Supervisor
from pagemill.workers.worker import WorkerPlan, ensure_profile

log = logging.getLogger(__name__)


def coordinator_spec(settings: Settings, broker: Broker) -> RoleSpec:
    return RoleSpec("coordinator", "pagemill.workers.coordinator:serve", (settings, broker))


def worker_specs(settings: Settings, broker: Broker, *, stand_by: bool = False) -> list[RoleSpec]:
    """A worker for each GPU, or one for the processor. Each takes every profile, `settings.profile` first."""
    # Here rather than in a child, so that a download's progress bar has the terminal to itself.
    ensure_profile(settings, settings.profile)
    devices = _devices(settings.provider) if settings.device is None and settings.provider != "cpu" else []
    each = [settings.model_copy(update={"provider": d.provider, "device": d.index}) for d in devices]
    # With one device, selection stays with the worker, which may still find it wrong or too slow.
    each = each if len(each) > 1 else [settings]
    plan = WorkerPlan(tuple(dict.fromkeys([settings.profile, *PROFILES])), stand_by, 1 / len(each))
    return [RoleSpec("worker", "pagemill.workers.worker:serve", (one, broker, plan)) for one in each]


def _devices(provider: str) -> list[Device]:
    """Empty if they cannot be listed: the worker then meets the same error, and reports it with a trace."""
    child = Child("pagemill.workers.device:report_devices", provider)
    try:
        answer: list[Device] | Failed = child.receive(60)
    except (TimeoutError, ChildDiedError):
        return []
    finally:
        child.kill()
    return [] if isinstance(answer, Failed) else answer


@dataclass(frozen=True)
class LocalSystem:
    store: Store
    supervisor: Supervisor


@contextmanager
def local_system(settings: Settings, stop: threading.Event) -> Iterator[LocalSystem]:
    """Store, broker, coordinator and ready workers. A worker that already serves this home is used."""
    with ExitStack() as stack:
        store = stack.enter_context(Store.open(settings))
        _cancel_abandoned(store, settings)
        broker = stack.enter_context(open_broker(settings))
        specs = worker_specs(settings, broker, stand_by=True)
        supervisor = Supervisor(specs, settings.drain_seconds)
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
