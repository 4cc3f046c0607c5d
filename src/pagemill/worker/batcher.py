"""Turn the requests of many lanes into calls of an engine, one at a time, with full batches."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn

from pagemill.engine.core import Engine
from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import Shape
from pagemill.engine.types import UnsupportedModelError
from pagemill.profiles import ModelSpec
from pagemill.worker.protocol import ModelOutputs, RunModel

# A batch that will not fill runs after this long, even if the device has fuller ones to do.
_MAX_WAIT_SECONDS = 0.5


@dataclass
class _Request:
    answer: ModelOutputs
    missing: int
    since: float = field(default_factory=time.monotonic)
    done: threading.Event = field(default_factory=threading.Event)
    refusal: UnsupportedModelError | None = None


@dataclass(frozen=True, slots=True)
class _Item:
    request: _Request
    position: int
    pixels: Pixels


@dataclass(frozen=True)
class _Queue:
    """The waiting inputs of one model and shape."""

    model: ModelSpec
    rows: int
    items: deque[_Item] = field(default_factory=deque)


class Batcher:
    """Lanes' threads call `run`; each engine has a thread in `drive`."""

    def __init__(self, batch_size: Callable[[ModelSpec, Shape], int], engines: int = 1) -> None:
        self._batch_size = batch_size
        self._engines = engines
        self._queues: dict[tuple[ModelSpec, Shape], _Queue] = {}
        self._changed = threading.Condition()
        self._call_numbers = itertools.count()
        self._in_flight: set[int] = set()

    def run(self, call: RunModel) -> ModelOutputs:
        """Wait for the outputs. Raises what `batch_size` raises, with nothing queued, or a refusal."""
        request = _Request(ModelOutputs([None] * len(call.inputs)), len(call.inputs))
        queues = {shape: self._queue(call.model, shape) for shape in {pixels.shape for pixels in call.inputs}}
        if queues:
            with self._changed:
                for position, pixels in enumerate(call.inputs):
                    queues[pixels.shape].items.append(_Item(request, position, pixels))
                self._changed.notify_all()
            request.done.wait()
        if request.refusal:
            raise request.refusal
        return request.answer

    def waiting(self) -> int:
        """The number of inputs that no call has taken yet."""
        with self._changed:
            return sum(len(queue.items) for queue in self._queues.values())

    def oldest_call(self) -> int | None:
        with self._changed:
            return min(self._in_flight, default=None)

    def drive(self, engine: Engine, take_cpu_seconds: Callable[[], float]) -> NoReturn:
        """Raises the engine's DeviceFault."""
        while True:
            call, queue, items = self._take()
            began = time.perf_counter()
            try:
                outputs, refusal = engine.run_batch(queue.model, [item.pixels for item in items]), None
            except UnsupportedModelError as error:
                outputs, refusal = [None] * len(items), error
            busy, cpu = (time.perf_counter() - began) / self._engines, take_cpu_seconds()
            with self._changed:
                self._in_flight.remove(call)
                for item, output in zip(items, outputs, strict=True):
                    answer = item.request.answer
                    answer.outputs[item.position] = output
                    answer.busy_seconds += busy / len(items)
                    answer.cpu_seconds += cpu / len(items)
                    answer.batch_rows += queue.rows / len(items)
                    item.request.refusal = item.request.refusal or refusal
                    item.request.missing -= 1
                    if not item.request.missing:
                        item.request.done.set()

    def _queue(self, model: ModelSpec, shape: Shape) -> _Queue:
        rows = self._batch_size(model, shape)
        with self._changed:
            return self._queues.setdefault((model, shape), _Queue(model, rows))

    def _take(self) -> tuple[int, _Queue, list[_Item]]:
        with self._changed:
            self._changed.wait_for(self.waiting)
            overdue = time.monotonic() - _MAX_WAIT_SECONDS

            def urgency(queue: _Queue) -> tuple[bool, float]:
                since = queue.items[0].request.since
                return len(queue.items) < queue.rows and since > overdue, since

            # The oldest full batch; a part-filled one only when the device would otherwise stand idle.
            queue = min((queue for queue in self._queues.values() if queue.items), key=urgency)
            items = [queue.items.popleft() for _ in range(min(len(queue.items), queue.rows))]
            call = next(self._call_numbers)
            self._in_flight.add(call)
            return call, queue, items
