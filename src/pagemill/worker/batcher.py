"""EngineUse the requests of many lanes into calls of an engine, one at a time, with full batches."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from pagemill.engine.core import Engine
from pagemill.engine.inference import Pixels
from pagemill.engine.shapes import LINE_WIDTHS

# Detections queue under this width.
_PAGE = 0
# A batch that will not fill runs after this long, even if the device has fuller ones to do.
_MAX_WAIT_SECONDS = 0.5


@dataclass
class Reply:
    """A request's outputs and its share of the calls that made them, and of the whole device's time."""

    outputs: list[Any]
    cpu_seconds: float = 0
    busy_seconds: float = 0
    batch_rows: float = 0


@dataclass
class _Request:
    answer: Reply
    missing: int
    since: float = field(default_factory=time.monotonic)
    done: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True, slots=True)
class _Item:
    request: _Request
    position: int
    pixels: Pixels


class Batcher:
    """Lanes' threads call `detect` and `recognise`; each engine has a thread in `drive`."""

    def __init__(self, batch_size: Callable[[int], int], engines: int = 1) -> None:
        self._engines = engines
        self._sizes = {_PAGE: 1} | {width: batch_size(width) for width in LINE_WIDTHS}
        self._queues: dict[int, deque[_Item]] = {width: deque() for width in self._sizes}
        self._changed = threading.Condition()
        self._call_numbers = itertools.count()
        self._in_flight: set[int] = set()

    def detect(self, image: Pixels) -> Reply:
        return self._request([(_PAGE, image)])

    def recognise(self, lines: Sequence[Pixels]) -> Reply:
        return self._request([(line.shape[1], line) for line in lines])

    def oldest_call(self) -> int | None:
        with self._changed:
            return min(self._in_flight, default=None)

    def drive(self, engine: Engine, take_cpu_seconds: Callable[[], float]) -> NoReturn:
        """Raises the engine's DeviceFault."""
        while True:
            call, width, items = self._take()
            began = time.perf_counter()
            outputs: Sequence[object]
            if width == _PAGE:
                outputs = [engine.detect(items[0].pixels)]
            else:
                outputs = engine.recognise_batch([item.pixels for item in items])
            busy, cpu = (time.perf_counter() - began) / self._engines, take_cpu_seconds()
            with self._changed:
                self._in_flight.remove(call)
                for item, output in zip(items, outputs, strict=True):
                    answer = item.request.answer
                    answer.outputs[item.position] = output
                    answer.busy_seconds += busy / len(items)
                    answer.cpu_seconds += cpu / len(items)
                    answer.batch_rows += 0 if width == _PAGE else self._sizes[width] / len(items)
                    item.request.missing -= 1
                    if not item.request.missing:
                        item.request.done.set()

    def _request(self, tensors: list[tuple[int, Pixels]]) -> Reply:
        request = _Request(Reply([None] * len(tensors)), len(tensors))
        if tensors:
            with self._changed:
                for position, (width, pixels) in enumerate(tensors):
                    self._queues[width].append(_Item(request, position, pixels))
                self._changed.notify_all()
            request.done.wait()
        return request.answer

    def _take(self) -> tuple[int, int, list[_Item]]:
        with self._changed:
            self._changed.wait_for(lambda: any(self._queues.values()))
            overdue = time.monotonic() - _MAX_WAIT_SECONDS

            def urgency(width: int) -> tuple[bool, float]:
                waiting = self._queues[width]
                since = waiting[0].request.since
                return len(waiting) < self._sizes[width] and since > overdue, since

            # The oldest full batch; a part-filled one only when the device would otherwise stand idle.
            width = min((width for width, waiting in self._queues.items() if waiting), key=urgency)
            waiting = self._queues[width]
            items = [waiting.popleft() for _ in range(min(len(waiting), self._sizes[width]))]
            call = next(self._call_numbers)
            self._in_flight.add(call)
            return call, width, items
