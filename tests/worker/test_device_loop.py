"""Lanes' calls through shared memory, with the real recogniser reading strips as it does on a GPU."""

import threading
from multiprocessing.connection import Pipe

import numpy as np
import pytest

from pagemill.engine import self_test
from pagemill.engine.batches import Rows, Strip
from pagemill.engine.core import Engine
from pagemill.engine.graphs.cache import DerivedCache
from pagemill.engine.models import Models
from pagemill.engine.provider import ModelSession, QueuedModel
from pagemill.engine.providers import runtime
from pagemill.engine.types import Device
from pagemill.profiles import PROFILES
from pagemill.worker.batcher import Batcher
from pagemill.worker.device_loop import DeviceLoop
from pagemill.worker.packed_outputs import unpack
from pagemill.worker.protocol import RunModel
from pagemill.worker.shared_tensors import SharedTensors, in_portions
from tests.support import weights

PROFILE, STRIP = PROFILES["standard"], Strip(3, 1216)


class Deferred(QueuedModel):
    """Computes only when it is waited for."""

    def __init__(self, graph):
        self.session = runtime.create(graph, runtime.session_options(), "CPUExecutionProvider", {})

    def start(self, tensor):
        return lambda: (self.session.run(None, {"pixels": tensor}), 0.25)


class Queueing(ModelSession):
    queues_calls = True

    def load(self, model):
        return Deferred(self.models.graph(model, strip=STRIP if model.reads_strips else None))

    def batch(self, model, shape):
        return STRIP if model.reads_strips else Rows(2, shape)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    models = Models(PROFILE, weights.supply(), DerivedCache(tmp_path_factory.mktemp("cache")))
    return Engine(Queueing(models), Device("queueing", 0, "Card", "card", True), models)


@pytest.fixture(scope="module")
def connect(engine):
    loop = DeviceLoop(Batcher(engine.batch))
    threading.Thread(target=loop.serve_and_drive, args=(engine, lambda: 0), daemon=True).start()

    def connect():
        lane, device = Pipe()
        shared = SharedTensors.offer(lane)
        loop.add(device, SharedTensors.accept(device))
        return lane, shared

    return connect


def test_each_lane_gets_what_it_would_get_alone_though_another_has_died(engine, connect):
    line = self_test.line()
    calls = [
        (PROFILE.recogniser, [line, line[:, :96], line[::-1], line[:, 96:288]]),
        (PROFILE.detector, [self_test.page()]),
        (PROFILE.recogniser, [line[:, :192], line]),
    ]
    lanes, (dead, left_behind) = [connect() for _ in calls], connect()
    dead.send(RunModel(PROFILE.recogniser, left_behind.write([255 - line])))
    dead.close()
    for (lane, shared), (model, inputs) in zip(lanes, calls, strict=True):
        lane.send(RunModel(model, shared.write(inputs)))
    answers = [lane.recv() for lane, _ in lanes]
    for answer, (_, shared), (model, inputs) in zip(answers, lanes, calls, strict=True):
        for found, pixels in zip(unpack(model.task, answer.outputs, shared), inputs, strict=True):
            (alone,) = engine.run(model, [pixels])
            np.testing.assert_equal(*(getattr(x, "__dict__", x) for x in (found, alone)))


def test_the_engine_passes_its_self_test_on_a_strip_with_the_shipped_heads(engine):
    engine.check()
    (steps,) = engine.recognise([self_test.line()])
    assert steps.of_heads[0].shape == (len(PROFILE.heads), len(steps.classes))


def test_more_than_the_shared_memory_holds_goes_in_portions():
    tiles = [np.full((1280, 960), mark, np.uint8) for mark in range(7)]
    assert [[tile[0, 0] for tile in portion] for portion in in_portions(tiles)] == [[0, 1, 2], [3, 4, 5], [6]]
