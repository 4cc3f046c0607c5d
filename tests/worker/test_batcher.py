from types import SimpleNamespace

import numpy as np
import pytest

from pagemill.engine.batches import Rows, Strip
from pagemill.engine.core import Called
from pagemill.engine.shapes import LINE_SHAPES
from pagemill.engine.types import UnsupportedModelError
from pagemill.profiles import PROFILES
from pagemill.worker.batcher import Batcher

TINY, SMALL = PROFILES["fast"].recogniser, PROFILES["standard"].recogniser
NARROW, WIDE = LINE_SHAPES[:2]


class Echo:
    def __init__(self):
        self.batches = []

    def start_batch(self, model, inputs):
        marks = [int(pixels[0, 0]) for pixels in inputs]
        self.batches.append((sorted(marks), model))
        return lambda: Called(marks, 0.5)


def lines(shape, *marks):
    return [np.full(shape, mark, np.uint8) for mark in marks]


def answers(batcher, engine, *calls):
    found = {}
    for number, call in enumerate(calls):
        batcher.submit(*call, lambda answer, number=number: found.setdefault(number, answer))
    while call := batcher.take(wait=False):
        batcher.start(call, engine, lambda: 1.0)()
    return [found[number] for number in range(len(calls))]


def test_calls_share_batches_of_one_model_and_shape_and_each_gets_its_own_outputs():
    first, second, third = answers(
        Batcher(lambda model, shape: Rows(4, shape)),
        engine := Echo(),
        (TINY, lines(NARROW, 1, 2) + lines(WIDE, 3)),
        (TINY, lines(WIDE, 4) + lines(NARROW, 5, 6)),
        (SMALL, lines(WIDE, 7)),
    )
    assert sorted(engine.batches) == [([1, 2, 5, 6], TINY), ([3, 4], TINY), ([7], SMALL)]
    assert (first.outputs, second.outputs, third.outputs) == ([1, 2, 3], [4, 5, 6], [7])
    assert (first.cpu_seconds, first.busy_seconds) == (second.cpu_seconds, second.busy_seconds) == (1, 0.5)
    assert first.batch_rows + second.batch_rows == 8


def test_a_refused_model_fails_its_own_call_and_no_other():
    class Refusing(Echo):
        def start_batch(self, model, inputs):
            if model is SMALL:
                raise UnsupportedModelError("not this one")
            return super().start_batch(model, inputs)

    batcher = Batcher(lambda model, shape: Rows(1, shape))
    refused, read = answers(batcher, Refusing(), (SMALL, lines(NARROW, 1, 2)), (TINY, lines(NARROW, 3)))
    assert (str(refused), read.outputs, batcher.oldest_call()) == ("not this one", [3], None)


def test_lines_of_any_width_share_a_strip_and_its_cost_by_their_widths():
    first, second = answers(
        Batcher(lambda model, shape: Strip(8, 480)),
        engine := Echo(),
        (TINY, lines(NARROW, 1) + lines(WIDE, 2)),
        (TINY, lines(NARROW, 3) + lines(WIDE, 4)),
    )
    assert (first.outputs, second.outputs) == ([1, 2], [3, 4])
    assert engine.batches == [([1, 2, 3], TINY), ([4], TINY)]
    assert first.cpu_seconds == pytest.approx((128 + 224) / 480)


def test_a_full_batch_is_queued_behind_a_call_and_a_part_filled_one_is_left_to_fill():
    batcher, taken = Batcher(lambda model, shape: Rows(2, shape)), []
    for mark in 1, 2, 3:
        batcher.submit(TINY, lines(NARROW, mark), print)
        call = batcher.take(wait=False)
        taken.append(call and len(call.items))
    assert (taken, batcher.oldest_call()) == ([1, None, 2], 0)


@pytest.mark.parametrize(("later", "first_call"), [(0.01, [1, 9]), (1, [1, 2])])
def test_a_small_request_passes_a_large_one_unless_that_has_waited_long(monkeypatch, later, first_call):
    batcher, engine, now = Batcher(lambda model, shape: Rows(2, shape)), Echo(), 0
    monkeypatch.setattr("pagemill.worker.batcher.time", SimpleNamespace(monotonic=lambda: now))
    batcher.submit(TINY, lines(NARROW, *range(1, 9)), print)
    now = later
    (small,) = answers(batcher, engine, (TINY, lines(NARROW, 9)))
    assert (engine.batches[0][0], small.outputs) == (first_call, [9])
