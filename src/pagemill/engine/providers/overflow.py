"""A recogniser in half precision, with a second try in single for a line that passes its range."""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from pagemill.engine.inference import Pixels
from pagemill.engine.provider import LoadedModel, Outputs, Pending, QueuedModel
from pagemill.engine.shapes import Shape

# In half precision, their error rate against the truth is that of single. A detector's is not: on a worn
# page, the least change to its map can cut and order the lines differently.
GOOD_IN_HALF = ("PP-OCRv6_small_rec_onnx",)


class HalfPrecision(QueuedModel):
    """Dithering can overflow. Only the rows that did take the outputs of single precision.

    An overflow ends as a probability of NaN, which WebGPU's softmax makes zero. A faulty device gives that
    a second time.
    """

    def __init__(self, half: LoadedModel, load_single: Callable[[], LoadedModel]) -> None:
        self._half = half
        self._load_single = load_single
        self._single: LoadedModel | None = None
        self._using_single = threading.Lock()

    def start(self, tensor: Pixels) -> Pending:
        pending = self._half.start(tensor)

        def finish() -> tuple[Outputs, float]:
            outputs, seconds = pending()
            is_sound = (np.isfinite(outputs[1]) & (outputs[1] > 0)).all(axis=1, keepdims=True)
            if is_sound.all():
                return outputs, seconds
            with self._using_single:
                self._single = self._single or self._load_single()
                again, more = self._single.start(tensor)()
            return [np.where(is_sound, *both) for both in zip(outputs, again, strict=True)], seconds + more

        return finish

    def warm_up(self, shapes: Sequence[Shape]) -> None:
        self._half.warm_up(shapes)

    def close(self) -> None:
        for loaded in filter(None, (self._half, self._single)):
            loaded.close()
