"""Providers for tests, which register by entry point when this folder is on PYTHONPATH.

`standin` needs no inference: it finds ink, and reads each line as letters that follow from its pixels.
Its second device queues calls, as CUDA does.
`faulty` is the real CPU provider. Both obey the files in the folder that STANDIN_CONTROL names:

    fault       "KIND [COUNT]": the next COUNT calls fail so, or every call if there is no count
    page_fault  the same, but the self-test's image is spared
    poison      "KIND": every page with a large black patch fails so
    delay       seconds that each page's detection takes

KIND is lost, crash, out_of_memory, hang, non_finite or wrong_output.
"""

import hashlib
import os
import signal
import time
from pathlib import Path

import cv2
import numpy as np

from pagemill.engine import self_test
from pagemill.engine.adapter import as_model_session
from pagemill.engine.provider import Detection, ModelSession, Provider, Recognition, Session
from pagemill.engine.providers.cpu import CpuProvider
from pagemill.engine.shapes import PIXELS_PER_STEP
from pagemill.engine.types import Device


class StandIn(Provider):
    def devices(self):
        count = int(os.environ.get("STANDIN_DEVICES", "1"))
        return [
            Device("standin", n, f"Stand-in {n}", f"standin-{n}", hardware_gpu=False) for n in range(count)
        ]

    def open(self, device, models, limits):
        session = _Controlled(_InkSession(models.config.alphabet))
        return _Queueing(as_model_session(session, models, device)) if device.index % 2 else session


class Faulty(Provider):
    def devices(self):
        return [Device("faulty", 0, "Faulty processor", "faulty-0", hardware_gpu=False)]

    def open(self, device, models, limits):
        cpu = CpuProvider()
        return _Controlled(cpu.open(cpu.devices()[0], models, limits))


class _Queueing(ModelSession):
    """Computes a call, or fails, only when it is waited for."""

    queues_calls = True

    def __init__(self, inner):
        self._inner = inner
        super().__init__(inner.models)

    def load(self, model):
        return self._inner.load(model)

    def rows(self, model, shape):
        return self._inner.rows(model, shape)

    def start(self, model, tensor):
        return lambda: self._inner.start(model, tensor)()


class _InkSession(Session):
    def __init__(self, alphabet):
        self._class_of = {character: index for index, character in enumerate(alphabet)}

    def batch_size(self, width):
        return 4

    def detect(self, tensor):
        ink = (tensor[0, 0] < 128).view(np.uint8) * np.uint8(255)
        lines = cv2.morphologyEx(ink, cv2.MORPH_CLOSE, np.ones((1, 41), np.uint8))
        return Detection(lines, np.ones(1, np.float32))

    def recognise(self, tensor):
        classes = np.zeros((len(tensor), tensor.shape[-1] // PIXELS_PER_STEP), np.int32)
        for row, line in zip(classes, tensor[:, 0], strict=True):
            digest = hashlib.sha256(line.tobytes()).digest()
            text = "".join(chr(ord("a") + byte % 26) for byte in digest)
            text = self_test.TEXT if np.array_equal(line, self_test.line()) else text[: len(row) // 3]
            row[: len(row) // len(text) * len(text) : len(row) // len(text)] = [
                self._class_of[c] for c in text
            ]
        return Recognition(classes, np.full(classes.shape, 0.99, np.float32))


class _Controlled(Session):
    def __init__(self, inner):
        self._inner = inner
        self._folder = Path(os.environ.get("STANDIN_CONTROL", os.devnull))

    def batch_size(self, width):
        return self._inner.batch_size(width)

    def detect(self, tensor):
        is_page = not np.array_equal(tensor[0, 0], self_test.page())
        kind = self._take("fault")
        if is_page:
            time.sleep(float(self._read("delay") or 0))
            kind = kind or self._take("page_fault") or ((tensor < 64).mean() > 0.1 and self._read("poison"))
        found, witness = self._inner.detect(tensor)
        if kind == "lost":
            raise RuntimeError("the device was removed")
        if kind == "out_of_memory":
            raise MemoryError
        if kind == "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        if kind == "hang":
            time.sleep(3600)
        return Detection(
            found.ravel()[1:] if kind == "wrong_output" else found,
            witness * np.nan if kind == "non_finite" else witness,
        )

    def recognise(self, tensor):
        return self._inner.recognise(tensor)

    def _read(self, name):
        try:
            return (self._folder / name).read_text().strip()
        except OSError:
            return ""

    def _take(self, name):
        kind, _, count = self._read(name).partition(" ")
        if count:
            (self._folder / name).write_text(f"{kind} {int(count) - 1}" if int(count) > 1 else "")
        return kind
