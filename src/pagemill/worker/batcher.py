"""Turn the requests of many lanes into calls of an engine, with full batches."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from pagemill.engine.batches import Batch, leading
from pagemill.engine.core import Engine
from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import Shape
from pagemill.engine.types import UnsupportedModelError
from pagemill.profiles import ModelSpec
from pagemill.worker.protocol import ModelOutputs

# A batch that will not fill runs after this long, even if the device has fuller ones to do.
_MAX_WAIT_SECONDS = 0.5
# With less room than this, a batch counts as full.
_FULL_SHARE = 0.9


@dataclass
class _Request:
    answer: ModelOutputs
    missing: int
    since: float = field(default_factory=time.monotonic)
    done: threading.Event = field(default_factory=threading.Event)
    refusal: UnsupportedModelError | None = None


@dataclass(slots=True)
class _Item:
    request: _Request
    position: int
    pixels: Pixels
    share: float


@dataclass
class _Queue:
    """The waiting inputs of one model and batch, and the calls that they would fill."""

    model: ModelSpec
    batch: Batch
    items: deque[_Item] = field(default_factory=deque)
    calls: float = 0

    @property
    def is_full(self) -> bool:
        return self.calls >= _FULL_SHARE or len(self.items) >= self.batch.rows


class Batcher:
    """Lanes' threads call `run`, and each engine has a thread in `drive`.

    Further threads for an engine prepare and queue full batches while the first waits for the device.
    """

    def __init__(self, batch: Callable[[ModelSpec, Shape], Batch], engines: int = 1) -> None:
        self._batch = batch
        self._engines = engines
        self._queues: dict[tuple[ModelSpec, Batch], _Queue] = {}
        self._changed = threading.Condition()
        self._call_numbers = itertools.count()
        self._in_flight: set[int] = set()

    def run(self, model: ModelSpec, inputs: Sequence[Pixels]) -> ModelOutputs:
        """Wait for the outputs. Raises what `batch` raises, with nothing queued, or a refusal."""
        request = _Request(ModelOutputs([None] * len(inputs)), len(inputs))
        queues = {shape: self._queue(model, shape) for shape in {pixels.shape for pixels in inputs}}
        if queues:
            with self._changed:
                for position, pixels in enumerate(inputs):
                    queue = queues[pixels.shape]
                    queue.items.append(
                        item := _Item(request, position, pixels, queue.batch.share(pixels.shape))
                    )
                    queue.calls += item.share
                self._wake_one()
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
            try:
                (outputs, busy), refusal = engine.run_batch(queue.model, [i.pixels for i in items]), None
            except UnsupportedModelError as error:
                outputs, busy, refusal = [None] * len(items), 0, error
            cpu, filled = take_cpu_seconds(), sum(item.share for item in items)
            with self._changed:
                self._in_flight.remove(call)
                for item, output in zip(items, outputs, strict=True):
                    answer, part = item.request.answer, item.share / filled
                    answer.outputs[item.position] = output
                    answer.busy_seconds += part * busy / self._engines
                    answer.cpu_seconds += part * cpu
                    answer.batch_rows += 1 / filled
                    item.request.refusal = item.request.refusal or refusal
                    item.request.missing -= 1
                    if not item.request.missing:
                        item.request.done.set()

    def _queue(self, model: ModelSpec, shape: Shape) -> _Queue:
        batch = self._batch(model, shape)
        with self._changed:
            return self._queues.setdefault((model, batch), _Queue(model, batch))

    def _take(self) -> tuple[int, _Queue, list[_Item]]:
        with self._changed:
            while (queue := self._most_urgent()) is None:
                self._changed.wait()
            count = leading(queue.batch, (item.pixels for item in queue.items))
            items = [queue.items.popleft() for _ in range(count)]
            queue.calls = queue.calls - sum(item.share for item in items) if queue.items else 0
            call = next(self._call_numbers)
            self._in_flight.add(call)
            self._wake_one()
            return call, queue, items

    def _wake_one(self) -> None:
        if self._most_urgent():
            self._changed.notify()

    def _most_urgent(self) -> _Queue | None:
        """The oldest full batch; a part-filled one only when an engine would otherwise stand idle."""
        overdue = time.monotonic() - _MAX_WAIT_SECONDS
        waiting = [queue for queue in self._queues.values() if queue.items]
        due = [queue for queue in waiting if queue.is_full or queue.items[0].request.since < overdue]
        if not due and len(self._in_flight) < self._engines:
            due = waiting
        return min(due, key=lambda queue: queue.items[0].request.since, default=None)
