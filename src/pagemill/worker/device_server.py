"""The device process: it holds the engine, serves the lanes, and ends at the first fault."""

import os
import secrets
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from multiprocessing import AuthenticationError
from multiprocessing.connection import Listener
from typing import Any, NoReturn

from pagemill.cores import usable_cores
from pagemill.engine.core import Engine
from pagemill.engine.options import EngineOptions
from pagemill.engine.selection import open_engine
from pagemill.engine.types import Device, DeviceFault, EngineError, Reason, UnsupportedModelError
from pagemill.processes.child import Parent
from pagemill.processes.priority import yield_session
from pagemill.profiles import PROFILES
from pagemill.settings import Settings
from pagemill.worker.batcher import Batcher
from pagemill.worker.cpu_meter import CpuMeter
from pagemill.worker.device_loop import DeviceLoop
from pagemill.worker.protocol import (
    AddRecogniser,
    ClaimDevice,
    DeviceAddress,
    EngineReady,
    Heartbeat,
    Preparing,
    ShareTensors,
)
from pagemill.worker.shared_tensors import SharedTensors

HEARTBEAT_SECONDS = 0.5
# Engines of one thread each waste the least CPU time, but each needs a lane and working memory.
_MAX_CPU_ENGINES = 16


def serve(parent: Parent, settings: Settings, profile: str) -> NoReturn:
    if settings.low_impact:
        yield_session()
    engines, single_threaded = _open_engines(parent, settings, profile)
    first = engines[0]
    batcher = Batcher(first.batch, len(engines))
    loop, process_meter = DeviceLoop(batcher), CpuMeter()
    if first.queues_calls:
        _in_thread(_until_fault, parent, partial(loop.serve_and_drive, first, process_meter.take))
    else:
        # A thread that feeds the device is not to wait the default 5 ms for another.
        sys.setswitchinterval(0.0005)
        _in_thread(_until_fault, parent, loop.serve)
        # On a GPU, a second thread prepares a full batch while the first is in its call.
        for engine in engines * (2 if first.device.hardware_gpu else 1):
            meter = None if single_threaded else process_meter
            _in_thread(_until_fault, parent, partial(_drive, batcher, engine, meter))

    key = secrets.token_bytes(32)
    # On Linux a socket without a file, which a killed process cannot leave behind.
    name = f"\0pagemill-{secrets.token_hex(8)}" if sys.platform == "linux" else None
    listener = Listener(name, authkey=key, backlog=256)
    _in_thread(_accept, listener, loop, first)
    parent.send(EngineReady(first.device, first.trace, DeviceAddress(os.fsdecode(listener.address), key)))
    while True:
        time.sleep(HEARTBEAT_SECONDS)
        parent.send(Heartbeat(batcher.oldest_call()))


def _open_engines(parent: Parent, settings: Settings, profile: str) -> tuple[list[Engine], bool]:
    """One engine on a GPU; on the CPU, one per core. Also says whether each runs in one thread."""
    cores = 1 if settings.low_impact else usable_cores()
    count = min(cores, settings.lanes or cores, _MAX_CPU_ENGINES)
    threads = cores // count

    def claim(device: Device) -> None:
        parent.send(ClaimDevice(device, cores))
        parent.receive()

    first = open_engine(PROFILES[profile], EngineOptions.of(settings, threads=threads), claim)
    try:
        first.warm_up()
        siblings = [sibling for _ in range(count - 1) if (sibling := first.sibling())]
    except DeviceFault as fault:
        full = fault.kind == "out_of_memory"
        reason: Reason = "device_memory_insufficient" if full else "unrecoverable_load_failed"
        raise EngineError(reason, f"{first.device.name} failed to warm up: {fault}", first.trace) from None
    return [first, *siblings], first.device.provider == "cpu" and threads == 1


def _in_thread(function: Callable[..., object], *args: object) -> None:
    threading.Thread(target=function, args=args, daemon=True).start()


def _drive(batcher: Batcher, engine: Engine, meter: CpuMeter | None) -> None:
    batcher.drive(engine, (meter or CpuMeter(time.thread_time)).take)


def _until_fault(parent: Parent, work: Callable[[], object]) -> None:
    try:
        work()
    except DeviceFault as fault:
        parent.send(fault)
    except Exception as error:
        parent.send(DeviceFault("lost", f"{type(error).__name__}: {error}"))
    finally:
        os._exit(1)


def _accept(listener: Listener, loop: DeviceLoop, engine: Engine) -> None:
    while True:
        with suppress(OSError, EOFError, AuthenticationError):
            _in_thread(_greet, listener.accept(), loop, engine)


def _greet(lane: Any, loop: DeviceLoop, engine: Engine) -> None:
    """A connection's first message says what it is for."""
    with suppress(OSError, EOFError):
        call = lane.recv()
        if isinstance(call, ShareTensors):
            shared = SharedTensors.accept(lane)
            lane.send(engine.config)
            return loop.add(lane, shared)
        with lane:
            try:
                if isinstance(call, AddRecogniser):
                    _prepare(lane, partial(engine.add_recogniser, call.file))
                else:
                    _prepare(lane, partial(engine.prepare, call.model))
            except (EngineError, UnsupportedModelError) as error:
                lane.send(error)


def _prepare(lane: Any, action: Callable[[], object]) -> None:
    """Outside the batcher, so that the device's deadline does not apply, and renewing the page's."""
    with ThreadPoolExecutor(1, "prepare") as thread:
        attempt = thread.submit(action)
        while wait([attempt], HEARTBEAT_SECONDS).not_done:
            lane.send(Preparing())
    lane.send(attempt.result())
