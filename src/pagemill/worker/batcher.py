"""Turn the requests of many lanes into calls of an engine, with full batches."""

import itertools
import threading
import time
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

from pagemill.engine.batches import Batch, leading
from pagemill.engine.core import Called, Engine
from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import Shape
from pagemill.engine.types import UnsupportedModelError
from pagemill.profiles import ModelSpec
from pagemill.worker.protocol import ModelOutputs

# A batch that will not fill runs after this long, even if the device has fuller ones to do.
_MAX_WAIT_SECONDS = 0.5
# With less room than this, a batch counts as full.
_FULL_SHARE = 0.9
# For each call that a request fills, it lets smaller ones pass for this long. Their lanes then go back to
# work, where they would all have waited behind one newspaper page.
_YIELD_SECONDS = 0.03

Answer = ModelOutputs | UnsupportedModelError


@dataclass
class _Request:
    answer: ModelOutputs
    missing: int
    reply: Callable[[Answer], None]
    due: float
    refusal: UnsupportedModelError | None = None


@dataclass(slots=True)
class _Item:
    request: _Request
    position: int
    pixels: Pixels
    share: float


@dataclass(eq=False)
class _Queue:
    """The waiting inputs of one model and batch, in their turn, and the calls that they would fill."""

    model: ModelSpec
    batch: Batch
    items: list[_Item] = field(default_factory=list)
    calls: float = 0

    @property
    def is_full(self) -> bool:
        return self.calls >= _FULL_SHARE or len(self.items) >= self.batch.rows

    @property
    def due(self) -> float:
        return self.items[0].request.due

    def add(self, items: Sequence[_Item]) -> None:
        """Of one request."""
        place = bisect_right(self.items, items[0].request.due, key=lambda item: item.request.due)
        self.items[place:place] = items
        self.calls += sum(item.share for item in items)

    def take(self) -> list[_Item]:
        """What fits into one call."""
        count = leading(self.batch, (item.pixels for item in self.items))
        taken, self.items = self.items[:count], self.items[count:]
        self.calls = self.calls - sum(item.share for item in taken) if self.items else 0
        return taken


@dataclass(frozen=True)
class Call:
    number: int
    model: ModelSpec
    items: list[_Item]


class Batcher:
    """Lanes' requests come by `submit`. Each engine has a thread in `drive`, or one that uses `take`."""

    def __init__(self, batch: Callable[[ModelSpec, Shape], Batch], engines: int = 1) -> None:
        self._batch = batch
        self._engines = engines
        self._queues: dict[tuple[ModelSpec, Batch], _Queue] = {}
        self._changed = threading.Condition()
        self._call_numbers = itertools.count()
        self._in_flight: set[int] = set()

    def submit(self, model: ModelSpec, inputs: Sequence[Pixels], reply: Callable[[Answer], None]) -> None:
        """Queue at least one input. Raises what `batch` raises, with nothing queued."""
        queues = {shape: self._queue(model, shape) for shape in {pixels.shape for pixels in inputs}}
        shares = [queues[pixels.shape].batch.share(pixels.shape) for pixels in inputs]
        due = time.monotonic() + _YIELD_SECONDS * sum(shares)
        request = _Request(ModelOutputs([None] * len(inputs)), len(inputs), reply, due)
        items: dict[_Queue, list[_Item]] = {}
        for position, (pixels, share) in enumerate(zip(inputs, shares, strict=True)):
            items.setdefault(queues[pixels.shape], []).append(_Item(request, position, pixels, share))
        with self._changed:
            for queue, own in items.items():
                queue.add(own)
            self._wake_one()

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
            if call := self.take(wait=True):
                self.start(call, engine, take_cpu_seconds)()

    def take(self, *, wait: bool) -> Call | None:
        """The next call to make. Without `wait`, None if none is due."""
        with self._changed:
            if (queue := self._changed.wait_for(self._most_urgent, None if wait else 0)) is None:
                return None
            call = Call(next(self._call_numbers), queue.model, queue.take())
            self._in_flight.add(call.number)
            self._wake_one()
            return call

    def start(self, call: Call, engine: Engine, take_cpu_seconds: Callable[[], float]) -> Callable[[], None]:
        """Gives what waits for the call's end, and then answers the requests that are complete."""
        try:
            pending = engine.start_batch(call.model, [item.pixels for item in call.items])
        except UnsupportedModelError as error:
            for item in call.items:
                item.request.refusal = error
            return lambda: self._finish(call, Called([None] * len(call.items), 0), 0)
        return lambda: self._finish(call, pending(), take_cpu_seconds())

    def _finish(self, call: Call, called: Called, cpu_seconds: float) -> None:
        filled, complete = sum(item.share for item in call.items), []
        with self._changed:
            self._in_flight.remove(call.number)
            for item, output in zip(call.items, called.outputs, strict=True):
                answer, part = item.request.answer, item.share / filled
                answer.outputs[item.position] = output
                answer.busy_seconds += part * called.busy_seconds / self._engines
                answer.cpu_seconds += part * cpu_seconds
                answer.batch_rows += 1 / filled
                item.request.missing -= 1
                if not item.request.missing:
                    complete.append(item.request)
        for request in complete:
            request.reply(request.refusal or request.answer)

    def _queue(self, model: ModelSpec, shape: Shape) -> _Queue:
        batch = self._batch(model, shape)
        with self._changed:
            return self._queues.setdefault((model, batch), _Queue(model, batch))

    def _wake_one(self) -> None:
        if self._most_urgent():
            self._changed.notify()

    def _most_urgent(self) -> _Queue | None:
        """The full batch that is due first; a part-filled one only when an engine would stand idle."""
        overdue = time.monotonic() - _MAX_WAIT_SECONDS
        waiting = [queue for queue in self._queues.values() if queue.items]
        due = [queue for queue in waiting if queue.is_full or queue.due < overdue]
        if not due and len(self._in_flight) < self._engines:
            due = waiting
        return min(due, key=lambda queue: queue.due, default=None)
