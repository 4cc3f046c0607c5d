import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pagemill.engine.batches import Rows, Strip
from pagemill.engine.shapes import LINE_SHAPES
from pagemill.engine.types import UnsupportedModelError
from pagemill.profiles import PROFILES
from pagemill.worker.batcher import Batcher
from tests.support.servers import wait_for

TINY, SMALL = PROFILES["fast"].recogniser, PROFILES["standard"].recogniser
NARROW, WIDE = LINE_SHAPES[:2]


class Echo:
    def __init__(self):
        self.batches = []

    def run_batch(self, model, inputs):
        marks = [int(pixels[0, 0]) for pixels in inputs]
        self.batches.append((sorted(marks), model))
        return marks, 0.0


def lines(shape, *marks):
    return [np.full(shape, mark, np.uint8) for mark in marks]


def test_calls_share_batches_of_one_model_and_shape_and_each_gets_its_own_outputs():
    batcher, engine = Batcher(lambda model, shape: Rows(4, shape)), Echo()
    calls = [
        (TINY, lines(NARROW, 1, 2) + lines(WIDE, 3)),
        (TINY, lines(WIDE, 4) + lines(NARROW, 5, 6)),
        (SMALL, lines(WIDE, 7)),
    ]
    with ThreadPoolExecutor() as pool:
        answers = [pool.submit(batcher.run, *call) for call in calls]
        wait_for(lambda: batcher.waiting() == 7)
        threading.Thread(target=batcher.drive, args=(engine, lambda: 1.0), daemon=True).start()
        first, second, third = (answer.result() for answer in answers)
    assert sorted(engine.batches) == [([1, 2, 5, 6], TINY), ([3, 4], TINY), ([7], SMALL)]
    assert (first.outputs, second.outputs, third.outputs) == ([1, 2, 3], [4, 5, 6], [7])
    assert first.cpu_seconds == second.cpu_seconds == 1
    assert first.batch_rows + second.batch_rows == 8


def test_a_refused_model_fails_its_own_call_and_no_other():
    class Refusing(Echo):
        def run_batch(self, model, inputs):
            if model is SMALL:
                raise UnsupportedModelError("not this one")
            return super().run_batch(model, inputs)

    batcher = Batcher(lambda model, shape: Rows(1, shape))
    threading.Thread(target=batcher.drive, args=(Refusing(), lambda: 1.0), daemon=True).start()
    with pytest.raises(UnsupportedModelError, match="not this one"):
        batcher.run(SMALL, lines(NARROW, 1, 2))
    assert batcher.run(TINY, lines(NARROW, 3)).outputs == [3]
    assert batcher.oldest_call() is None


def test_lines_of_any_width_share_a_strip_and_its_cost_by_their_widths():
    batcher, engine = Batcher(lambda model, shape: Strip(8, 480)), Echo()
    with ThreadPoolExecutor() as pool:
        first = pool.submit(batcher.run, TINY, lines(NARROW, 1) + lines(WIDE, 2))
        wait_for(lambda: batcher.waiting() == 2)
        second = pool.submit(batcher.run, TINY, lines(NARROW, 3, 4))
        wait_for(lambda: batcher.waiting() == 4)
        threading.Thread(target=batcher.drive, args=(engine, lambda: 1.0), daemon=True).start()
        assert (first.result().outputs, second.result().outputs) == ([1, 2], [3, 4])
    assert engine.batches == [([1, 2, 3], TINY), ([4], TINY)]
    assert first.result().cpu_seconds == pytest.approx((128 + 224) / 480)


def test_a_second_thread_queues_a_full_batch_behind_a_call_but_leaves_a_part_filled_one_to_fill():
    class Held(Echo):
        released = threading.Event()

        def run_batch(self, model, inputs):
            called = super().run_batch(model, inputs)
            self.released.wait()
            return called

    batcher, engine = Batcher(lambda model, shape: Rows(2, shape)), Held()
    for _ in range(2):
        threading.Thread(target=batcher.drive, args=(engine, lambda: 1.0), daemon=True).start()
    with ThreadPoolExecutor() as pool:
        for mark, calls, waiting in (1, 1, 0), (2, 1, 1), (3, 2, 0):
            pool.submit(batcher.run, TINY, lines(NARROW, mark))
            wait_for(lambda state=(calls, waiting): (len(engine.batches), batcher.waiting()) == state)
        engine.released.set()
    assert engine.batches == [([1], TINY), ([2, 3], TINY)]
