import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pagemill.engine.shapes import LINE_SHAPES
from pagemill.engine.types import UnsupportedModelError
from pagemill.profiles import PROFILES
from pagemill.worker.batcher import Batcher
from pagemill.worker.protocol import RunModel
from tests.support.servers import wait_for

TINY, SMALL = PROFILES["fast"].recogniser, PROFILES["standard"].recogniser
NARROW, WIDE = LINE_SHAPES[:2]


class Echo:
    def __init__(self):
        self.batches = []

    def run_batch(self, model, inputs):
        marks = [int(pixels[0, 0]) for pixels in inputs]
        self.batches.append((sorted(marks), model))
        return marks


def lines(shape, *marks):
    return [np.full(shape, mark, np.uint8) for mark in marks]


def test_calls_share_batches_of_one_model_and_shape_and_each_gets_its_own_outputs():
    batcher, engine = Batcher(lambda model, shape: 4), Echo()
    calls = [
        RunModel(TINY, lines(NARROW, 1, 2) + lines(WIDE, 3)),
        RunModel(TINY, lines(WIDE, 4) + lines(NARROW, 5, 6)),
        RunModel(SMALL, lines(WIDE, 7)),
    ]
    with ThreadPoolExecutor() as pool:
        answers = [pool.submit(batcher.run, call) for call in calls]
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

    batcher = Batcher(lambda model, shape: 1)
    threading.Thread(target=batcher.drive, args=(Refusing(), lambda: 1.0), daemon=True).start()
    with pytest.raises(UnsupportedModelError, match="not this one"):
        batcher.run(RunModel(SMALL, lines(NARROW, 1, 2)))
    assert batcher.run(RunModel(TINY, lines(NARROW, 3))).outputs == [3]
    assert batcher.oldest_call() is None
