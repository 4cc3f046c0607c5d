"""The life of a page in a worker: claim it, have a lane read it, and commit it or give it back."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from pagemill.broker.task_outcome import TaskOutcome, TaskState
from pagemill.db import page_states, pages, recognisers
from pagemill.db.database import Store, retry_while_unavailable
from pagemill.db.grouping import GroupCommit
from pagemill.db.pages import AttemptError
from pagemill.db.records import PackedPage, PageLease, PageMetrics
from pagemill.engine.types import DeviceFault
from pagemill.errors import DocumentError, StoreUnavailableError
from pagemill.processes.sandbox import ChildFailedError, Sandbox, SandboxClosedError
from pagemill.results import EngineInfo
from pagemill.settings import Settings
from pagemill.storage import retries
from pagemill.worker.cpu_meter import CpuMeter
from pagemill.worker.device_lock import device_id
from pagemill.worker.engine_process import EngineProcess
from pagemill.worker.engine_supervisor import DeviceUnavailableError, EngineSupervisor, EngineUse
from pagemill.worker.lane_pool import LanePool, LanesBusyError
from pagemill.worker.protocol import DeviceGoneError, LaneCall, PageRead, ReadPage, RecogniserNeededError

log = logging.getLogger(__name__)

# A busy worker claims and commits this often. Its lanes meanwhile read the pages that it took ahead.
_CLAIM_SECONDS = 0.03
_LARGE_CLAIM = 12
_COMMIT_SECONDS = 0.1
_LARGE_COMMIT = 40

_NOT_CLAIMED = "not_claimed: its job is paused or cancelled, or another task has had the page"
_PUT_BACK = "put_back: it was taken ahead, and no lane came free in time"
_TAKEN_BACK = "taken_back: its lease ran out, or its job was cancelled"


class _EngineFailedError(Exception):
    def __init__(self, turn: EngineUse, fault: DeviceFault) -> None:
        self.turn = turn
        self.fault = fault


class PageExecutor:
    """`process` runs in Celery's threads, one for each page."""

    def __init__(
        self, settings: Settings, store: Store, supervisor: EngineSupervisor, lanes: list[Sandbox], name: str
    ) -> None:
        self._settings = settings
        self._store = store
        self._supervisor = supervisor
        self._worker_id = name
        self._device_id = device_id(supervisor.device)
        self._lanes = LanePool(lanes)
        self._give_up = threading.Event()
        self._changed = threading.Condition()
        self._held: set[PageLease] = set()
        self._meter = CpuMeter()
        self._last_good: ReadPage | None = None
        self._claims: GroupCommit[str, int, pages.Claim] = GroupCommit(
            lambda profile, ids: pages.claim_group(store, ids, profile, name, settings.lease_seconds),
            _CLAIM_SECONDS,
            _LARGE_CLAIM,
        )
        self._commits: GroupCommit[str, pages.PageResult, bool] = GroupCommit(
            lambda job_id, readings: pages.commit_group(store, readings), _COMMIT_SECONDS, _LARGE_COMMIT
        )

    def process(self, page_id: int, free_slot: Callable[[], None]) -> TaskOutcome:
        """Claim, read, commit. The outcome is what Flower shows of the task."""
        store, profile = self._store, self._supervisor.profile
        held = self._claim(page_id, profile)
        if held is None:
            return TaskOutcome("IGNORED", {"page": page_id, "outcome": "not_claimed", "cause": _NOT_CLAIMED})
        with self._holding(held):
            try:
                outcome = self._attempt(held)
            except LanesBusyError:
                retry_while_unavailable(partial(pages.put_back, store, held), self._give_up)
                return self._outcome(held, "RETRY", "put_back", cause=_PUT_BACK)
            metrics = outcome.metrics if isinstance(outcome, PageRead) else PageMetrics()
            cpu_seconds = round(metrics.cpu_seconds + self._meter.take(), 4)
            metrics = replace(metrics, device_id=self._device_id, cpu_seconds=cpu_seconds)
            if isinstance(outcome, PageRead):
                engine = EngineInfo(self._supervisor.device.provider, self._supervisor.device.name, profile)
                free_slot()
                kept = self._commit(held, outcome.page, engine, metrics)
            else:
                kept = retry_while_unavailable(
                    lambda: pages.give_back(store, held, outcome, metrics), self._give_up
                )
        return self._report(held, outcome, kept, metrics)

    def renew_leases(self) -> None:
        with self._changed:
            held = list(self._held)
        pages.renew(self._store, held, self._settings.lease_seconds)

    def wait_until_idle(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._held, seconds)

    def give_up(self) -> None:
        """Stop waiting for a store that is away. The leases will run out."""
        self._give_up.set()

    def _claim(self, page_id: int, profile: str) -> PageLease | None:
        if (claim := self._claims.join(profile, page_id)) is not None:
            return pages.lease_of(claim)
        seconds = self._settings.lease_seconds
        alone = partial(pages.claim, self._store, page_id, profile, self._worker_id, seconds)
        return retry_while_unavailable(alone, self._give_up)

    def _commit(self, held: PageLease, page: PackedPage, engine: EngineInfo, metrics: PageMetrics) -> bool:
        with suppress(StoreUnavailableError):
            if self._commits.join(held.job_id, pages.reading_of(self._store, held, page, engine, metrics)):
                return True
        alone = partial(pages.commit, self._store, held, page, engine, metrics)
        return retry_while_unavailable(alone, self._give_up)

    @contextmanager
    def _holding(self, held: PageLease) -> Iterator[None]:
        with self._changed:
            if not self._held:
                # What the worker spent while idle is no page's cost.
                self._meter.take()
            self._held.add(held)
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(held)
                self._changed.notify_all()

    def _attempt(self, held: PageLease) -> PageRead | AttemptError:
        try:
            try:
                return self._read(_request(held))
            except _EngineFailedError as failure:
                with self._supervisor.isolate():
                    return self._try_alone(held, failure.turn.engine)
        except DocumentError as error:
            return AttemptError(error.code, error.message, final=True)
        except ChildFailedError as error:
            return AttemptError(error.code, error.message, charged=True, delay=1)
        except OSError as error:
            final = held.blocked_seconds >= retries.patience(held.location, error, self._settings)
            message = f"cannot read {held.location}: {error.strerror or error}"
            delay = retries.retry_delay(held.blocked_seconds)
            return AttemptError("source_unreadable", message, final=final, blocked=True, delay=delay)
        except (DeviceUnavailableError, SandboxClosedError):
            return AttemptError("interrupted", f"the worker on {self._device_id} gave the page back")

    def _read(self, request: ReadPage, *, alone: bool = False) -> PageRead:
        with self._supervisor.turn(request.profile, alone=alone) as turn, self._lanes.lane() as lane:
            try:
                read = self._call(lane, LaneCall(request, turn.engine.ready.address))
            except DeviceGoneError:
                raise _EngineFailedError(turn, self._supervisor.fault_of(turn.engine)) from None
        if read.metrics.lines:
            self._supervisor.page_read()
            if request.password is None:
                self._last_good = request
        return read

    def _call(self, lane: Sandbox, call: LaneCall) -> PageRead:
        pin = call.page.options.recogniser
        while True:
            try:
                read: PageRead = lane.call(call)
                return read
            except RecogniserNeededError:
                assert pin is not None
                file = retry_while_unavailable(partial(recognisers.content, self._store, pin), self._give_up)
                call = replace(call, recogniser_file=file)

    def _read_alone(self, request: ReadPage) -> PageRead | DeviceFault:
        """A fault counts only if the page had a fresh, checked engine to itself."""
        while True:
            try:
                return self._read(request, alone=True)
            except _EngineFailedError as failure:
                if failure.turn.fresh:
                    return failure.fault

    def _try_alone(self, held: PageLease, broken: EngineProcess) -> PageRead | AttemptError:
        outcome = self._read_alone(_request(held))
        if isinstance(outcome, PageRead):
            return outcome
        refunds = self._supervisor.blame(held, broken, outcome, self._control_fails)
        if refunds is None:
            return AttemptError(f"engine_{outcome.kind}", outcome.message, charged=True, delay=1)
        with suppress(StoreUnavailableError):
            retry_while_unavailable(lambda: pages.refund_attempts(self._store, refunds), self._give_up)
        raise DeviceUnavailableError

    def _control_fails(self) -> bool | None:
        """A page that it has read before tells a run of bad pages from a device that has gone bad."""
        with suppress(DocumentError, ChildFailedError, OSError):
            if self._last_good is not None:
                return isinstance(self._read_alone(self._last_good), DeviceFault)
        return None

    def _report(
        self, held: PageLease, attempt: PageRead | AttemptError, kept: bool, metrics: PageMetrics
    ) -> TaskOutcome:
        cpu_seconds = metrics.cpu_seconds
        if not kept:
            outcome = self._outcome(held, "RETRY", "taken_back", cpu_seconds=cpu_seconds, cause=_TAKEN_BACK)
        elif isinstance(attempt, PageRead):
            outcome = self._outcome(held, "SUCCESS", attempt.page.status, cpu_seconds=cpu_seconds)
        else:
            state, cause = self._state_after(held, attempt)
            outcome = self._outcome(held, state, attempt.code, cpu_seconds=cpu_seconds, cause=cause)
        level = logging.DEBUG if kept and isinstance(attempt, PageRead) else logging.INFO
        if log.isEnabledFor(level):
            ids = {name: outcome.summary[name] for name in ("job", "document", "page", "device")}
            log.log(
                level, "Page %d of %s: %s", held.number, held.location, outcome.summary["outcome"], extra=ids
            )
        return outcome

    def _state_after(self, held: PageLease, error: AttemptError) -> tuple[TaskState, str]:
        """And its cause. Only the store knows whether that was the page's last attempt."""
        cause = f"{error.code}: {error.message}"
        page = None
        if error.final or error.charged:
            with suppress(StoreUnavailableError):
                page = page_states.look_up(self._store, [held.id]).get(held.id)
        if page is not None and page.state == "done":
            return "SUCCESS", f"it keeps its earlier text after {cause}"
        if page is not None and page.state == "failed":
            return "FAILURE", page.error or cause
        return "FAILURE" if error.final else "RETRY", cause

    def _outcome(self, held: PageLease, state: TaskState, ending: str, **more: object) -> TaskOutcome:
        summary = {
            "job": held.job_id,
            "document": held.document_id,
            "page": held.id,
            "device": self._device_id,
            "number": held.number,
            "file": held.location,
            "outcome": ending,
            **more,
        }
        return TaskOutcome(state, summary)


def _request(held: PageLease) -> ReadPage:
    return ReadPage(
        held.location,
        held.fingerprint,
        held.page_in_file,
        held.profile,
        held.options,
        held.roots,
        held.password,
    )
