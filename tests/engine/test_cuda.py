"""What the CUDA session decides for itself. Its graphs are tested on the processor, elsewhere."""

import numpy as np
import pytest

from pagemill.engine.providers import cuda


class Graphs:
    def detector(self):
        return "detector"

    def recogniser(self, variant):
        return variant


class Overflowing:
    """Answers with the precision as the class. In half precision, a white row overflows."""

    def __init__(self, graph, index, shapes, settings):
        self.bits, self.shapes = 16 if graph == "cuda-fp16" else 32, shapes

    def run(self, tensor):
        assert tensor.shape in self.shapes
        probabilities = np.ones((len(tensor), 12), np.float32)
        probabilities[tensor.all(axis=(1, 2, 3)) & (self.bits == 16), 5] = np.nan
        return [np.full(probabilities.shape, self.bits, np.int32), probabilities]


@pytest.mark.parametrize(("half", "expected"), [(True, [16, 32, 16]), (False, [32, 32, 32])])
def test_only_a_line_that_overflows_is_read_again_in_single_precision(monkeypatch, half, expected):
    monkeypatch.setattr(cuda, "_Model", Overflowing)
    tensor = np.zeros((3, 1, 48, 96), np.uint8)
    tensor[1] = 255
    read = cuda._CudaSession(0, Graphs(), 3 * 96, half=half).recognise(tensor)
    assert read.classes[:, 0].tolist() == expected
    assert np.isfinite(read.probabilities).all()
