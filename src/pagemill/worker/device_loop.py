"""One thread that takes every lane's calls. Several would mostly wait for the interpreter's lock."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Pipe, wait
from typing import Any, NoReturn

from pagemill.engine.core import Engine
from pagemill.engine.types import EngineError, UnsupportedModelError
from pagemill.worker.batcher import Answer, Batcher
from pagemill.worker.packed_outputs import pack
from pagemill.worker.protocol import ModelOutputs, RunModel
from pagemill.worker.shared_tensors import SharedTensors

# The device has the others to go on with while the oldest is answered and the next is prepared.
_CALLS_QUEUED = 3


class DeviceLoop:
    """Messages are small, since tensors are in shared memory, so a frozen lane cannot hold it up."""

    def __init__(self, batcher: Batcher) -> None:
        self._batcher = batcher
        self._lanes: dict[Any, SharedTensors] = {}
        self._joining = threading.Lock()
        self._joined, self._announce = Pipe(duplex=False)

    def add(self, lane: Any, shared: SharedTensors) -> None:
        """From any thread."""
        with self._joining:
            self._lanes[lane] = shared
            self._announce.send_bytes(b"")

    def serve(self) -> NoReturn:
        """While other threads drive the engines."""
        while True:
            self._receive(None)

    def serve_and_drive(self, engine: Engine, take_cpu_seconds: Callable[[], float]) -> NoReturn:
        """For an engine that queues calls. Raises its DeviceFault."""
        queued: deque[Callable[[], None]] = deque()
        while True:
            self._receive(0 if queued or self._batcher.waiting() else None)
            while len(queued) < _CALLS_QUEUED and (call := self._batcher.take(wait=False)):
                queued.append(self._batcher.start(call, engine, take_cpu_seconds))
            if queued:
                queued.popleft()()

    def _receive(self, timeout: float | None) -> None:
        lane: Any
        for lane in wait([self._joined, *self._lanes], timeout):
            if lane is self._joined:
                lane.recv_bytes()
                continue
            try:
                call: RunModel = lane.recv()
            except (OSError, EOFError):
                # A call of its own that is still to be answered keeps it open till then.
                del self._lanes[lane]
                continue
            shared = self._lanes[lane]
            reply = partial(_reply, lane, call, shared)
            try:
                self._batcher.submit(call.model, shared.images(call.shapes), reply)
            except (EngineError, UnsupportedModelError) as error:
                reply(error)


def _reply(lane: Any, call: RunModel, shared: SharedTensors, answer: Answer | EngineError) -> None:
    if isinstance(answer, ModelOutputs):
        answer.outputs = pack(call.model.task, answer.outputs, shared)
    with suppress(OSError):
        lane.send(answer)
